/* A private MPS daemon for the ranks of one job on one host. */
#ifndef GC_RANK_MPS_H
#define GC_RANK_MPS_H

#include <stdbool.h>

#include "runtime/base/error.h"

/*
 * Start the daemon for the GPUs in `visible`, unless a neighbour has, and point this process's environment at it. It
 * runs while any rank holds its `lease`. Call this before gc_become_subreaper().
 */
gpucoll_status_t gc_mps_join(int *lease, const char *job, const char *visible);

/* For the last rank, this returns when the daemon is gone. A rank that dies has left too. */
void gc_mps_leave(int lease);

/* Whether this host has MPS, and no daemon is where CUDA would look for one. */
bool gc_mps_is_unused(void);

#endif
