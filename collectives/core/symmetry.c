#include "collectives/core/symmetry.h"

#include "runtime/memory/buffer_index.h"
#include "runtime/trace/channels.h"

/* What the ranks must have in common in one buffer of a call. */
enum need {
    NOTHING,     /* only a root has it, or NCCL is never given it */
    SAME_BUFFER, /* it is a rank's own block, or one of an uneven call, so its offset may differ */
    SAME_OFFSET,
};

static const struct {
    enum need send, recv;
} needs[GC_KIND_COUNT] = {
    [GC_ALLREDUCE] = {SAME_OFFSET, SAME_OFFSET}, [GC_REDUCE_SCATTER] = {SAME_OFFSET, SAME_BUFFER},
    [GC_ALLGATHER] = {SAME_BUFFER, SAME_OFFSET}, [GC_BROADCAST] = {NOTHING, SAME_OFFSET},
    [GC_REDUCE] = {SAME_OFFSET, NOTHING},        [GC_ALLTOALL] = {SAME_BUFFER, SAME_BUFFER},
    [GC_SCAN] = {SAME_OFFSET, NOTHING},          [GC_EXSCAN] = {SAME_OFFSET, NOTHING},
    [GC_ALLGATHERV] = {NOTHING, SAME_BUFFER},    [GC_REDUCE_SCATTERV] = {SAME_BUFFER, NOTHING},
};

/* 0 if it is in no symmetric buffer, or need not be compared. */
static uint64_t place_of(const struct gc_call *call, enum need need, const void *buffer, size_t bytes)
{
    const struct gc_registered_buffer *region =
        need != NOTHING && bytes ? gc_symmetric_buffer_find(call->regions, buffer, bytes) : NULL;

    if (!region)
        return 0;
    return gc_scramble(gc_scramble(region->id) +
                       (need == SAME_OFFSET ? (uintptr_t)buffer - (uintptr_t)region->base : 0));
}

/* Each rank has the blocks in another order, so this adds them up. */
static uint64_t place_of_list(const struct gc_call *call)
{
    uint64_t sum = 0;

    for (int i = 0; i < call->transfer_count; i++) {
        const struct gc_transfer *block = &call->transfers[i];
        const enum need need = block->sends ? needs[call->kind].send : needs[call->kind].recv;

        sum += place_of(call, need, block->buffer, block->bytes) * (2 * (uint64_t)block->peer + 1);
    }
    return sum;
}

/* An all-to-all is messages, which keep clear of NCCL's registration unless both ends of all are known to have it. */
static uint64_t place_of_even(const struct gc_call *call, int ranks)
{
    const struct gc_flow flow = gc_kinds[call->kind].flow;
    const size_t block = gc_call_block(call), all = block * (size_t)ranks;
    const uint64_t send = place_of(call, needs[call->kind].send, call->send, flow.to == GC_EACH ? all : block);
    const uint64_t recv = place_of(call, needs[call->kind].recv, call->recv, flow.from == GC_EACH ? all : block);

    if (call->kind == GC_ALLTOALL && (!send || !recv || call->in_place))
        return 0;
    return gc_scramble(send) + recv;
}

uint64_t gc_symmetric_extent(const struct gc_call *call, int ranks)
{
    const uint64_t extent = gc_call_extent(call);
    const uint64_t place = gc_call_is_list(call) ? place_of_list(call) : place_of_even(call, ranks);

    return place ? GC_PLACED | gc_scramble(place + extent) >> 32 : extent;
}
