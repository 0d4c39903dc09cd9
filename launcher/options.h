/* gpurun's command line. */
#ifndef GC_OPTIONS_H
#define GC_OPTIONS_H

#include <stdio.h>

#include "launcher/hosts.h"
#include "launcher/words.h"

struct gc_options {
    int ranks; /* 0: one for each slot */
    struct gc_hosts hosts;
    const char *gpus;
    bool isolate;
    bool unbound;
    struct gc_words variables; /* each is NAME=VALUE */
    double timeout;            /* seconds; 0: none */
    bool mps;
    bool accelerate_mpi;
    bool tag_output;
    const char *launcher;
    struct gc_words launcher_args;
    bool dry_run;
    bool json;
    const char *topology;
    bool status;
    int status_of; /* a process id; 0: every job */
    bool help;
    bool version;
    char **program; /* and its arguments, then NULL */
};

/* Read `words`, which ends with NULL and must outlive `options`. Free `options` whatever the result. */
gpucoll_status_t gc_options_parse(struct gc_options *options, char **words);

void gc_options_free(struct gc_options *options);
void gc_options_print_help(FILE *file);

#endif
