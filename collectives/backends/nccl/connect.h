#ifndef GC_NCCL_CONNECT_H
#define GC_NCCL_CONNECT_H

#include "collectives/backends/nccl/comm.h"
#include "runtime/bootstrap/team.h"

/* What a communicator is made for. */
enum { GC_NCCL_FOR_COLLECTIVES = 1, GC_NCCL_FOR_MESSAGES = 2 };

/* Collective, with the same result on every rank. Make a communicator whose `uses` never wait for peers on the host. */
gpucoll_status_t gc_nccl_connect(const struct gc_team *team, unsigned uses, struct gc_nccl_comm **comm);

#endif
