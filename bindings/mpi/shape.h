/* What one rank sends and receives in a call. */
#ifndef GM_SHAPE_H
#define GM_SHAPE_H

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/types.h"

/* Consecutive elements, counted from a side's address. An uneven collective's may lie before it. */
struct gm_run {
    MPI_Count start, count;
};

/* One buffer. With MPI_IN_PLACE, both sides have the same address, and one of them is part of the other. */
struct gm_side {
    char *address;
    MPI_Count elements;             /* in all its blocks; 0 if this rank does not use it */
    struct gm_run bounds;           /* from the lowest of them to the highest */
    struct gm_run own;              /* this rank's block, or the only one */
    const struct gm_blocks *blocks; /* if they are uneven */
    MPI_Datatype handle;
    struct gm_type type;
    int device; /* a CUDA ordinal, or GM_HOST */
};

struct gm_shape {
    struct gm_side send, recv;
    int rank, ranks;
    size_t block; /* the bytes of data in a block, or their mean: the same on every rank. 0 if the size is private. */
    bool in_place;
    bool writes;        /* the recv side is not just a scatter's input, left in place */
    bool self_mismatch; /* it sends itself another amount than it receives: wrong, but MPI libraries put up with less */
};

/* False if an argument is wrong, which is for MPI to report. */
bool gm_shape_of(const struct gm_call *call, int rank, int ranks, struct gm_shape *shape);

/* A hash of those of an uneven call's arrays that count on this rank. */
uint64_t gm_shape_digest(const struct gm_call *call, int rank, int ranks);

/* Block `rank` of a buffer whose block `rank` - 1 is `before`. */
static inline struct gm_run gm_block_after(struct gm_run before, const struct gm_blocks *blocks, int rank)
{
    const MPI_Count count =
        blocks->wide_counts ? ((const MPI_Count *)blocks->counts)[rank] : ((const int *)blocks->counts)[rank];

    if (!blocks->offsets)
        return (struct gm_run){before.start + before.count, count};
    return (struct gm_run){
        blocks->wide_offsets ? ((const MPI_Aint *)blocks->offsets)[rank] : ((const int *)blocks->offsets)[rank], count};
}

/* Visit a side's elements in the order of their blocks, in as few runs as can be. `*next` starts at 0. */
bool gm_side_next_run(const struct gm_side *side, int ranks, int *next, struct gm_run *run);

/* This works from MPI_BOTTOM too, which is NULL. */
static inline char *gm_offset(const void *address, MPI_Count bytes)
{
    return (char *)((size_t)address + (size_t)bytes);
}

static inline char *gm_side_element(const struct gm_side *side, MPI_Count index)
{
    return gm_offset(side->address, index * side->type.extent);
}

/* The GPU of either buffer, or GM_HOST. */
static inline int gm_shape_device(const struct gm_shape *shape)
{
    return shape->send.device != GM_HOST ? shape->send.device : shape->recv.device;
}

static inline bool gm_reduces_floats(const struct gm_call *call, const struct gm_shape *shape)
{
    const enum gm_family family = shape->send.type.family;

    return gm_collectives[call->kind].reduces &&
           (family == GM_REAL || family == GM_COMPLEX || family == GM_INDEXED_REAL);
}

static inline size_t gm_side_bytes(const struct gm_side *side)
{
    return (size_t)(side->elements * side->type.size);
}

static inline size_t gm_side_own_bytes(const struct gm_side *side)
{
    return (size_t)(side->own.count * side->type.size);
}

#endif
