/* The launchers that start ranks for us: which one to use, how to call it, and what it tells a rank. */
#ifndef GC_STARTER_H
#define GC_STARTER_H

#include <stdio.h>

#include "launcher/hosts.h"
#include "launcher/words.h"

enum gc_starter_kind { GC_OPEN_MPI, GC_HYDRA, GC_SRUN };

/* SIGUSR2 would kill Hydra, so it travels as one of the few signals that Hydra passes on. */
#define GC_HYDRA_SIGUSR2 SIGQUIT

struct gc_starter {
    enum gc_starter_kind kind;
    char *path;      /* the caller frees it */
    bool prrte;      /* Open MPI 5 or later */
    const char *pmi; /* for srun's --mpi; NULL leaves that to the site */
};

struct gc_identity {
    int rank, size;
    int local_rank, local_size;
};

/* Use `wanted` if that is not NULL, else srun in an allocation where it can start our MPI, else that MPI's own. */
gpucoll_status_t gc_starter_find(struct gc_starter *starter, const char *wanted);

/* Whether `hosts` cannot go on a command line. Then the command needs a file from gc_starter_write_hosts(). */
bool gc_starter_needs_hostfile(const struct gc_starter *starter, const struct gc_hosts *hosts);
void gc_starter_write_hosts(const struct gc_starter *starter, const struct gc_hosts *hosts, FILE *file);

/* Add the launcher and its options to `command`. `exports` names the variables that must reach every host. */
void gc_starter_command(struct gc_words *command, const struct gc_starter *starter, const struct gc_hosts *hosts,
                        const char *hostfile, const struct gc_words *exports);

/* In a process that such a launcher started. */
gpucoll_status_t gc_starter_identify(struct gc_identity *identity, enum gc_starter_kind kind);

#endif
