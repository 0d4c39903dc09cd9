/* What one rank sends and receives in a call. */
#ifndef GM_SHAPE_H
#define GM_SHAPE_H

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/types.h"

/* One buffer. With MPI_IN_PLACE, the send side is the part of the receive buffer that holds the input. */
struct gm_side {
    char *address;
    MPI_Count elements; /* in all its blocks; 0 if this rank does not use it */
    MPI_Datatype handle;
    struct gm_type type;
    int device; /* a CUDA ordinal, or GM_HOST */
};

struct gm_shape {
    struct gm_side send, recv;
    int rank, ranks;
    size_t block; /* bytes of data, which are the same on every rank */
    bool in_place;
};

/* False if an argument is wrong, which is for MPI to report. */
bool gm_shape_of(const struct gm_call *call, int rank, int ranks, struct gm_shape *shape);

static inline size_t gm_side_bytes(const struct gm_side *side)
{
    return (size_t)(side->elements * side->type.size);
}

/* This works from MPI_BOTTOM too, which is NULL. */
static inline char *gm_offset(const void *address, MPI_Count bytes)
{
    return (char *)((size_t)address + (size_t)bytes);
}

#endif
