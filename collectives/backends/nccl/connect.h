/* Making an NCCL communicator. Both functions are collective, with the same result on every rank. */
#ifndef GC_NCCL_CONNECT_H
#define GC_NCCL_CONNECT_H

#include "collectives/backends/nccl/comm.h"
#include "runtime/bootstrap/team.h"

/* What a communicator is made for. */
enum { GC_NCCL_FOR_COLLECTIVES = 1, GC_NCCL_FOR_MESSAGES = 2 };

/* Make one whose `uses` never wait for peers on the host. It takes the one that a split has left in `team`, if any. */
gpucoll_status_t gc_nccl_connect(const struct gc_team *team, unsigned uses, struct gc_nccl_comm **comm);

/*
 * Split `parent`, which serves `team` and has no call in flight. `part` is this rank's team of that `color`, or NULL.
 * Where NCCL does not suit, the parts get nothing, and make their own. A failure inside NCCL is a fault, since it
 * leaves other ranks stuck in `parent`, and some releases abort that themselves.
 */
gpucoll_status_t gc_nccl_split(const struct gc_team *team, struct gc_nccl_comm *parent, int color,
                               const struct gc_team *part);

#endif
