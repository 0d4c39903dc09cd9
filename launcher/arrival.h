/*
 * Tells gpurun whether a rank's program has reached MPI_Init, which nothing inside that call can. MPI_Init is the first
 * to speak to the launcher: over a descriptor that the program inherits from us (PMI), or over a connection of its own
 * (PMIx). Both can be seen from outside, in any program.
 */
#ifndef GC_ARRIVAL_H
#define GC_ARRIVAL_H

#include "runtime/settings.h"

/* Call it before the program starts, after gc_become_keeper(). `job` must last as long as the process. */
void gc_arrival_watch(const char *job, int rank, const struct gc_settings *settings);

/* The program has ended. */
void gc_arrival_end(void);

#endif
