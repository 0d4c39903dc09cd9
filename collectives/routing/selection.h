/* Which calls of a communicator go to `peer` and not to NCCL. It depends only on a call's collective and its size. */
#ifndef GC_ROUTING_SELECTION_H
#define GC_ROUTING_SELECTION_H

#include "collectives/call/call.h"

enum {
    GC_SELECTION_RANGES = 16,
    GC_SELECTABLE_KINDS = ((1 << GC_SCAN) - 1) | 1 << GC_P2P_BATCH,
};

/* In bytes of one block, with both ends included. */
struct gc_size_range {
    uint64_t from, to;
};

#define GC_EVERY_SIZE ((struct gc_size_range){0, UINT64_MAX})

struct gc_size_ranges {
    uint64_t count;
    struct gc_size_range items[GC_SELECTION_RANGES];
};

/*
 * Zeroed, it leaves every call to NCCL. Messages have every size or none: a batch that was spread over two engines
 * would no longer advance as one, and could deadlock.
 */
struct gc_selection {
    struct gc_size_ranges by_kind[GC_KIND_COUNT];
};

/* For a call of the program's. The uneven collectives whose sizes only two ranks know travel as messages. */
static inline bool gc_selection_has(const struct gc_selection *selection, enum gc_kind kind, uint64_t bytes)
{
    const struct gc_size_ranges *ranges =
        &selection->by_kind[gc_kind_wraps_allreduce(kind)                ? GC_ALLREDUCE
                            : kind >= GC_GATHERV && kind <= GC_ALLTOALLV ? GC_P2P_BATCH
                                                                         : kind];

    for (const struct gc_size_range *range = ranges->items; range < ranges->items + ranges->count; range++)
        if (bytes >= range->from && bytes <= range->to)
            return true;
    return false;
}

static inline bool gc_selection_is_empty(const struct gc_selection *selection)
{
    for (int kind = 0; kind < GC_KIND_COUNT; kind++)
        if (selection->by_kind[kind].count)
            return false;
    return true;
}

#endif
