/*
 * NCCL connects an algorithm at its first use, and a pair of ranks at their first message. Both block the host until
 * the peers do the same, and a pair connects only if both ends group their first messages alike. So set-up uses
 * everything once. It also checks what arrives, while the ranks can still fall back together.
 *
 * Both functions are collective, and give up once comm->cancelled is set.
 */
#ifndef GC_NCCL_WARM_UP_H
#define GC_NCCL_WARM_UP_H

#include "collectives/backends/nccl/comm.h"

gpucoll_status_t gc_nccl_warm_up_collectives(struct gc_nccl_comm *comm);
gpucoll_status_t gc_nccl_warm_up_messages(struct gc_nccl_comm *comm);

#endif
