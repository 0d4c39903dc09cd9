/* Reductions in rank order on an engine that only moves the data, which our own loops or kernels then combine. */
#ifndef GC_ALGORITHMS_RANK_ORDER_REDUCE_H
#define GC_ALGORITHMS_RANK_ORDER_REDUCE_H

#include "collectives/algorithms/workspace.h"

/* The engine under a combinator, and the memory in which the combinator builds calls for it. */
struct gc_layer {
    struct gc_engine *inner;
    struct gc_engine *chain; /* for the messages of a large scan, or NULL to gather every input */
    struct gc_workspace workspace;
    struct gc_transfer *transfers; /* room for two for each rank */
    int rank, ranks;
};

/* Collective. It takes over `inner`, and must be closed whatever this returns. */
gpucoll_status_t gc_layer_open(struct gc_layer *layer, const struct gc_team *team, enum gc_space space,
                               size_t device_bytes, struct gc_engine *inner);
void gc_layer_close(struct gc_layer *layer);

/* The first `count` of the layer's transfers, as a step of `call`. */
static inline struct gc_call gc_layer_p2p_batch(const struct gc_layer *layer, const struct gc_call *call, int count)
{
    struct gc_call step = gc_call_step(call, GC_P2P_BATCH, NULL, NULL, 0, 0);

    step.transfers = layer->transfers;
    step.transfer_count = count;
    return step;
}

/* Any reduction whose blocks are all of one size. */
gpucoll_status_t gc_reduce_in_order(const struct gc_layer *layer, const struct gc_call *call);

#endif
