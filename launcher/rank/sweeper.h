/*
 * When Hydra's mpiexec is killed, its proxies kill every rank's process group outright, and so leave nobody to remove
 * MPI's shared memory. The sweeper is a process outside those groups that does.
 */
#ifndef GC_RANK_SWEEPER_H
#define GC_RANK_SWEEPER_H

#include <time.h>

/* It acts if this process dies before it dismisses what this returns. Call it before gc_become_subreaper(). */
int gc_sweeper_start(time_t since);

/* -1 is no sweeper. */
void gc_sweeper_dismiss(int sweeper);

#endif
