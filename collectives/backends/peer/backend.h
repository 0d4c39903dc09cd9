/* What the peer back end asks of a machine before it takes a program's calls. */
#ifndef GC_PEER_BACKEND_H
#define GC_PEER_BACKEND_H

#include "collectives/backends/engine.h"
#include "runtime/cuda/node.h"

/*
 * Collective, with the same result on every rank. Fill a zeroed `node` with the ranks' GPUs, in order.
 * GPUCOLL_ERR_UNAVAILABLE unless every pair of them is linked as the peer kernels need.
 */
gpucoll_status_t gc_peer_describe(const struct gc_team *team, struct gc_node_gpus *node);

/*
 * Collective, with the same result on every rank. Send checked data between every pair through a new `engine`, under a
 * deadline. GPUCOLL_ERR_MISMATCH if it arrives wrong, or never. After any failure no call is in flight, and the engine
 * is good only for closing.
 */
gpucoll_status_t gc_peer_self_test(const struct gc_team *team, struct gc_engine *engine);

#endif
