/* gpurun's command line. */
#ifndef GC_CLI_OPTIONS_H
#define GC_CLI_OPTIONS_H

#include <stdio.h>

#include "launcher/job/spec.h"

/* Read `words`, which ends with NULL and must outlive `options`. Free `options` whatever the result. */
gpucoll_status_t gc_options_parse(struct gc_options *options, char **words);

void gc_options_free(struct gc_options *options);
void gc_options_print_help(FILE *file);

#endif
