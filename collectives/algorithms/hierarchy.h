/*
 * A hierarchy runs one engine inside each subteam, such as the ranks of a host, and another between the subteams' first
 * ranks, the leaders.
 *
 * Where a collective has a block for each rank, the leaders need equal amounts. So in scratch every subteam gets as
 * many slots as the largest has ranks, and each rank's block lies in its slot.
 */
#ifndef GC_ALGORITHMS_HIERARCHY_H
#define GC_ALGORITHMS_HIERARCHY_H

#include "collectives/algorithms/workspace.h"

struct gc_hierarchy {
    struct gc_engine engine;
    struct gc_engine *inner, *outer; /* only leaders have the outer one */
    struct gc_lanes *lanes;          /* for large calls between hosts that all have several ranks, or NULL */
    struct gc_workspace workspace;
    int rank, ranks, subteams, width;
    int subteam;                  /* this rank's */
    int *slots;                   /* by rank: subteam * width + rank within the subteam */
    bool regular;                 /* every rank's slot is its rank, and none is empty */
    struct gc_transfer *messages; /* room for two for each slot, if the leaders exchange any */
};

struct gc_hierarchy_place {
    int subteam, member;
};

static inline struct gc_hierarchy_place gc_hierarchy_locate(const struct gc_hierarchy *self, int rank)
{
    return (struct gc_hierarchy_place){self->slots[rank] / self->width, self->slots[rank] % self->width};
}

static inline size_t gc_hierarchy_slot_count(const struct gc_hierarchy *self)
{
    return (size_t)self->subteams * (size_t)self->width;
}

/* An all-to-all needs two tables, each with all slots for each member of a subteam. */
static inline size_t gc_hierarchy_alltoall_slots(const struct gc_hierarchy *self)
{
    return 2 * (size_t)self->width * gc_hierarchy_slot_count(self);
}

/* Run one step on `engine`, unless an earlier one failed or this rank has no such engine. */
static inline void gc_hierarchy_step(gpucoll_status_t *status, struct gc_engine *engine, struct gc_call call)
{
    if (!*status && engine)
        *status = engine->run(engine, &call);
}

/* Copy `count` elements of each rank's block in `blocks` to its slot in scratch, or back. */
gpucoll_status_t gc_hierarchy_copy_slots(const struct gc_hierarchy *self, const struct gc_call *call,
                                         const char *blocks, size_t count, bool back);

/* A gather, a scatter or an all-to-all, for which the leaders exchange messages. */
gpucoll_status_t gc_hierarchy_exchange(struct gc_hierarchy *self, const struct gc_call *call);

#endif
