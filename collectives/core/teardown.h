/* Ending communicators. */
#ifndef GC_CORE_TEARDOWN_H
#define GC_CORE_TEARDOWN_H

#include "collectives/core/comm.h"

/*
 * Collective on each communicator of `list`, which is in the order of their ids. Other ranks may end theirs in any
 * order. Afterwards only buffers and requests are left; or, unless `kept` is NULL, all is, and they join that list.
 */
void gc_teardown(gpucoll_comm_t list, gpucoll_comm_t *kept);

/* Free what is left of one that has ended. */
void gc_comm_free(gpucoll_comm_t comm);

#endif
