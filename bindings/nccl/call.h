/* One collective, send or receive, as the program gives it. */
#ifndef GN_CALL_H
#define GN_CALL_H

#include "bindings/nccl/comm.h"

enum gn_kind {
    GN_ALLREDUCE,
    GN_REDUCE_SCATTER,
    GN_REDUCE,
    GN_BROADCAST,
    GN_GATHER,
    GN_SCATTER,
    GN_ALLGATHER,
    GN_ALLTOALL,
    GN_SEND,
    GN_RECV,
    GN_KIND_COUNT
};

enum { GN_TYPE_COUNT = 12 };

/* What a kind has no use for is zero. */
struct gn_call {
    enum gn_kind kind;
    const void *send;
    void *recv;
    size_t count;
    int type, op;
    int root; /* or the rank at the other end */
    ncclComm_t comm;
    gc_CUstream stream;
    gpucoll_site_t site;
    const ncclCollConfig_t *config; /* it lasts only until the program's call returns */

    /* What gn_call_check() copies for a communicator that is served. */
    struct gn_factor factor;
    gc_CUevent launch_event;
    gc_CUdeviceptr copy; /* of its input, times the factor; 0 until serving makes one */
};

extern const gpucoll_type_t gn_types[GN_TYPE_COUNT];

static inline bool gn_is_built_in(int op)
{
    return op >= 0 && op < ncclNumOps;
}

static inline bool gn_is_type(int type)
{
    return type >= 0 && type < GN_TYPE_COUNT;
}

static inline bool gn_call_is_message(const struct gn_call *call)
{
    return call->kind >= GN_SEND;
}

/* NCCL drops these, so only some ranks need make one. */
static inline bool gn_call_is_empty(const struct gn_call *call)
{
    return call->count == 0 && !gn_call_is_message(call);
}

const char *gn_call_name(const struct gn_call *call);

/* In gpucoll's terms. Its type must be one that we know. */
gpucoll_call_t gn_call_describe(const struct gn_call *call);

/* On a communicator that is served: check the call, and copy what it refers to. */
ncclResult_t gn_call_check(struct gn_call *call);

/* Make the call in gpucoll, or in the real NCCL on its communicator `real`. */
ncclResult_t gn_call_serve(const struct gn_call *call, gc_CUstream stream);
ncclResult_t gn_call_forward(const struct gn_call *call, ncclComm_t real);

#endif
