/*
 * Tells gpurun whether a rank's program has reached MPI_Init, which nothing inside that call can. MPI_Init is the first
 * to speak to the launcher: over a descriptor that the program inherits from us (PMI), or over a connection of its own
 * (PMIx). Both can be seen from outside, in any program.
 */
#ifndef GC_RANK_INIT_PROBE_H
#define GC_RANK_INIT_PROBE_H

#include "runtime/base/settings.h"

/* Call it before the program starts, after gc_become_subreaper(). `job` must last as long as the process. */
void gc_init_probe_start(const char *job, int rank, const struct gc_settings *settings);

/* The program has ended. */
void gc_init_probe_stop(void);

#endif
