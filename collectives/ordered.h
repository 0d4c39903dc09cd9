/* Reductions in rank order on an engine that only moves the data, which our own loops or kernels then combine. */
#ifndef GC_ORDERED_H
#define GC_ORDERED_H

#include "collectives/workspace.h"

/* What a combinator builds its calls with. */
struct gc_builder {
    struct gc_engine *inner;
    struct gc_workspace workspace;
    struct gc_transfer *transfers; /* room for two for each rank */
    int rank, ranks;
};

/* Collective. It takes over `inner`, and must be closed whatever this returns. */
gpucoll_status_t gc_builder_open(struct gc_builder *builder, const struct gc_team *team, enum gc_space space,
                                 size_t device_bytes, struct gc_engine *inner);
void gc_builder_close(struct gc_builder *builder);

/* The first `count` of the builder's transfers, as a step of `call`. */
static inline struct gc_call gc_builder_exchange(const struct gc_builder *builder, const struct gc_call *call,
                                                 int count)
{
    struct gc_call step = gc_call_step(call, GC_EXCHANGE, NULL, NULL, 0, 0);

    step.transfers = builder->transfers;
    step.transfer_count = count;
    return step;
}

/* Any reduction that is not a list. */
gpucoll_status_t gc_reduce_in_order(const struct gc_builder *builder, const struct gc_call *call);

#endif
