#ifndef GC_NCCL_CONNECT_H
#define GC_NCCL_CONNECT_H

#include "collectives/backends/nccl/comm.h"
#include "runtime/bootstrap/team.h"

/*
 * Collective, with the same result on every rank. Make a communicator on which no collective will wait for peers on the
 * host, nor any message if it is `for_p2p`.
 */
gpucoll_status_t gc_nccl_connect(const struct gc_team *team, bool for_p2p, struct gc_nccl_comm **comm);

#endif
