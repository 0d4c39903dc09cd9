/* The descriptor of one collective, and the table that says what each kind does. */
#ifndef GC_CALL_H
#define GC_CALL_H

#include <stdbool.h>

#include "collectives/flow.h"
#include "collectives/types.h"

/* X(ID, name, from, to). Those of gpucoll_collective_t come first, in its order; the rest are a hierarchy's steps. */
#define GC_KINDS(X)                                    \
    X(ALLREDUCE, allreduce, GC_ALL, GC_ALL)            \
    X(REDUCE_SCATTER, reduce_scatter, GC_ALL, GC_EACH) \
    X(ALLGATHER, allgather, GC_EACH, GC_ALL)           \
    X(BROADCAST, broadcast, GC_ROOT, GC_ALL)           \
    X(BARRIER, barrier, GC_EACH, GC_ALL)               \
    X(REDUCE, reduce, GC_ALL, GC_ROOT)                 \
    X(GATHER, gather, GC_EACH, GC_ROOT)                \
    X(SCATTER, scatter, GC_ROOT, GC_EACH)

#define X(ID, name, from, to) GC_##ID,
enum gc_kind { GC_KINDS(X) GC_KIND_COUNT };
#undef X

struct gc_kind_info {
    const char *name;
    struct gc_flow flow;
};

extern const struct gc_kind_info gc_kinds[GC_KIND_COUNT];

/* What a kind has no use for is zero. */
struct gc_call {
    enum gc_kind kind;
    gpucoll_type_t type;
    gpucoll_op_t op;
    int root;
    const void *send;
    void *recv;
    size_t count; /* in one rank's block */

    /* The steps of a call inherit the rest. */
    uint64_t signature;              /* of the program's call, for ranks to compare */
    const struct gc_region *regions; /* buffers that peers can reach; NULL on all ranks or on none */
    gpucoll_stream_t stream;
    bool captured; /* the stream is being captured into a graph */
};

static inline bool gc_call_reduces(const struct gc_call *call)
{
    return gc_kinds[call->kind].flow.from == GC_ALL;
}

static inline size_t gc_call_block(const struct gc_call *call)
{
    return call->count * gc_types[call->type].size;
}

/* A call as one rank sees it. */
struct gc_shape {
    struct gc_flow flow;
    size_t block;        /* bytes */
    int blocks;          /* in the larger of the two buffers, on the ranks that use it */
    int sends, receives; /* blocks in this rank's send and recv; 0 if it does not use that buffer */
};

static inline struct gc_shape gc_call_shape(const struct gc_call *call, int rank, int ranks)
{
    struct gc_shape shape = {.flow = gc_kinds[call->kind].flow, .block = gc_call_block(call)};

    if (shape.flow.from == GC_ROOT)
        shape.flow.from = call->root;
    if (shape.flow.to == GC_ROOT)
        shape.flow.to = call->root;
    shape.blocks = shape.flow.from == GC_EACH || shape.flow.to == GC_EACH ? ranks : 1;
    if (shape.flow.from < 0 || shape.flow.from == rank)
        shape.sends = shape.flow.to == GC_EACH ? ranks : 1;
    if (shape.flow.to < 0 || shape.flow.to == rank)
        shape.receives = shape.flow.from == GC_EACH ? ranks : 1;
    return shape;
}

/* One step of `call`. */
static inline struct gc_call gc_call_step(const struct gc_call *call, enum gc_kind kind, const void *send, void *recv,
                                          size_t count, int root)
{
    struct gc_call step = *call;

    step.kind = kind;
    step.send = send;
    step.recv = recv;
    step.count = count;
    step.root = root;
    return step;
}

/* `call` on `count` elements of each block, in place in `buffer`. */
struct gc_call gc_call_in_place(const struct gc_call *call, int rank, char *buffer, size_t count);

/* Exact for counts under 2^38 and roots under 2^13; beyond that, their low bits. Never 0. */
static inline uint64_t gc_call_sign(const struct gc_call *call)
{
    return (uint64_t)call->count << 26 | ((uint64_t)call->root & 0x1fff) << 13 | (uint64_t)call->op << 9 |
           (uint64_t)call->type << 5 | (call->kind + 1);
}

/* Write "allreduce count=1024 float32 sum" or the like. Any 64 bits are safe to pass. */
void gc_call_describe(uint64_t signature, char *text, size_t size);

/* The name of the first field in which two signatures differ. */
const char *gc_call_difference(uint64_t a, uint64_t b);

/* Set this thread's error to say which ranks made which call, and return GPUCOLL_ERR_MISMATCH. */
gpucoll_status_t gc_call_mismatch(const uint64_t *signatures, const int *ranks, int count, const char *communicator);

/* Check everything but the kind of memory. */
gpucoll_status_t gc_call_check(const struct gc_call *call, int rank, int ranks);

/* A buffer that a rank does not use may be null, and stays so. */
static inline char *gc_offset(const void *buffer, size_t bytes)
{
    return buffer ? (char *)buffer + bytes : NULL;
}

static inline size_t gc_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

#endif
