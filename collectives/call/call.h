/* The descriptor of one collective, and the table that says what each kind does. */
#ifndef GC_CALL_H
#define GC_CALL_H

#include <stdbool.h>

#include "collectives/call/flow.h"
#include "collectives/call/transfer.h"
#include "collectives/call/types.h"

/* X(ID, name, from, to). Those of gpucoll_collective_t come first, in its order. From ALLGATHERV on, a call is a list.
 */
#define GC_KINDS(X)                                      \
    X(ALLREDUCE, allreduce, GC_ALL, GC_ALL)              \
    X(REDUCE_SCATTER, reduce_scatter, GC_ALL, GC_EACH)   \
    X(ALLGATHER, allgather, GC_EACH, GC_ALL)             \
    X(BROADCAST, broadcast, GC_ROOT, GC_ALL)             \
    X(BARRIER, barrier, GC_EACH, GC_ALL)                 \
    X(REDUCE, reduce, GC_ALL, GC_ROOT)                   \
    X(GATHER, gather, GC_EACH, GC_ROOT)                  \
    X(SCATTER, scatter, GC_ROOT, GC_EACH)                \
    X(ALLTOALL, alltoall, GC_EACH, GC_EACH)              \
    X(SCAN, scan, GC_ALL, GC_ALL)                        \
    X(EXSCAN, exscan, GC_ALL, GC_ALL)                    \
    X(ALLGATHERV, allgatherv, GC_EACH, GC_ALL)           \
    X(REDUCE_SCATTERV, reduce_scatterv, GC_ALL, GC_EACH) \
    X(GATHERV, gatherv, GC_EACH, GC_ROOT)                \
    X(SCATTERV, scatterv, GC_ROOT, GC_EACH)              \
    X(ALLTOALLV, alltoallv, GC_EACH, GC_EACH)            \
    X(P2P_BATCH, sendrecv, GC_EACH, GC_EACH)             \
    X(FUSED, grouped_allreduce, GC_ALL, GC_ALL)          \
    X(EXACT_SUM, exact_sum, GC_ALL, GC_ALL)              \
    X(EXACT_DOT, exact_dot, GC_ALL, GC_ALL)              \
    X(GROUP, group, GC_EACH, GC_EACH)

#define X(ID, name, from, to) GC_##ID,
enum gc_kind { GC_KINDS(X) GC_KIND_COUNT };
#undef X

/* Sets of kinds. */
enum {
    GC_BASIC_KINDS = (1 << GC_GATHER) - 1, /* every engine runs these */
    GC_EVEN_KINDS = (1 << GC_ALLGATHERV) - 1,
    GC_UNEVEN_KINDS = (1 << GC_P2P_BATCH) - 1 - GC_EVEN_KINDS,
    GC_EXACT_KINDS = 1 << GC_EXACT_SUM | 1 << GC_EXACT_DOT,
    GC_EVERY_KIND = (1 << GC_KIND_COUNT) - 1,
};

struct gc_fault;

/* Marks the count of a list: the rest of it is a hash of the counts that every rank knows, if any. */
#define GC_HASHED ((size_t)1 << 34)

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

    /*
     * A list has these instead of the buffers. Engines mark their progress in them.
     * REDUCE_SCATTERV has each rank's block, and `recv`. FUSED has the send and then the recv of each all-reduce.
     * The exact kinds have each input whole, and `recv`. Their count is that of the fields.
     */
    union {
        struct gc_transfer *transfers;
        struct gc_call *members; /* GROUP has `count` collectives. An engine is given those, and never the GROUP. */
    };
    int transfer_count;
    bool in_place : 1;   /* an all-to-all in place, which it is on every rank or on none */
    bool deferrable : 1; /* nothing depends on it before the engine's next flush(), so that may launch it */

    /* The steps of a call inherit the rest. */
    bool is_p2p;        /* the program's own messages, which their other ends may group and order otherwise */
    bool compared;      /* an earlier piece of it has shown that all ranks make it */
    bool captured;      /* the stream is being captured into a graph */
    uint64_t signature; /* of the program's call, for ranks to compare; until it is signed, its layout */
    const struct gc_registered_buffer *regions; /* the newest that peers can reach; NULL on all ranks or on none */
    gpucoll_stream_t stream;
};

_Static_assert(sizeof(struct gc_call) <= 80,
               "GCC clears more with a string instruction, which slows a small call by 15 ns");

static inline bool gc_call_reduces(const struct gc_call *call)
{
    return gc_kinds[call->kind].flow.from == GC_ALL;
}

static inline bool gc_call_is_list(const struct gc_call *call)
{
    return call->kind >= GC_ALLGATHERV;
}

static inline bool gc_kind_is_exact(unsigned kind)
{
    return kind == GC_EXACT_SUM || kind == GC_EXACT_DOT;
}

/* Whether all that travels is one all-reduce of the kind's own making. */
static inline bool gc_kind_wraps_allreduce(unsigned kind)
{
    return kind == GC_FUSED || gc_kind_is_exact(kind);
}

static inline bool gc_call_scans(const struct gc_call *call)
{
    return call->kind == GC_SCAN || call->kind == GC_EXSCAN;
}

/* How many ranks, from the first on, have a part in the result of a reduction on `rank`. */
static inline int gc_call_sources(const struct gc_call *call, int rank, int ranks)
{
    return gc_call_scans(call) ? rank + (call->kind == GC_SCAN) : ranks;
}

static inline size_t gc_call_block(const struct gc_call *call)
{
    return call->count * gc_types[call->type].size;
}

static inline struct gc_round gc_call_round(const struct gc_call *call)
{
    return (struct gc_round){call->transfers, call->transfers + call->transfer_count};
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
    if (shape.flow.to < 0 ? rank > 0 || call->kind != GC_EXSCAN : shape.flow.to == rank)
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
    step.deferrable = false;
    return step;
}

/* How many calls follow `call` as its members. */
static inline size_t gc_call_member_count(const struct gc_call *call)
{
    return call->kind == GC_GROUP ? call->count : 0;
}

static inline struct gc_call gc_call_member(const struct gc_call *group, size_t index)
{
    struct gc_call member = group->members[index];

    member.deferrable = true;
    member.captured = group->captured;
    member.stream = group->stream;
    return member;
}

/* A step that only compares `call`, and waits for all ranks. */
static inline struct gc_call gc_call_barrier(const struct gc_call *call)
{
    return (struct gc_call){
        .kind = GC_BARRIER, .captured = call->captured, .signature = call->signature, .stream = call->stream};
}

/* `call` on `count` elements of each block, in place in `buffer`. */
struct gc_call gc_call_in_place(const struct gc_call *call, int rank, char *buffer, size_t count);

/* Where each field of a signature starts. It ends where the next one does. */
enum { GC_SIGN_KIND = 0, GC_SIGN_TYPE = 5, GC_SIGN_OP = 10, GC_SIGN_ROOT = 14, GC_SIGN_COUNT = 27 };

/* Marks the count of a call whose elements lie in another order than C's: the rest of it is a hash of the two. */
#define GC_LAID_OUT (UINT64_C(1) << 36)

/* Marks the count of a call in symmetric buffers: the rest of it is a hash of the count and of their places. */
#define GC_PLACED (UINT64_C(3) << 34)

static inline bool gc_sign_is_placed(uint64_t signature)
{
    return signature >> GC_SIGN_COUNT >> 32 == GC_PLACED >> 32;
}

static inline unsigned gc_sign_field(uint64_t signature, int start, int end)
{
    return (unsigned)(signature >> start) & ((1U << (end - start)) - 1);
}

static inline unsigned gc_sign_kind(uint64_t signature)
{
    return gc_sign_field(signature, GC_SIGN_KIND, GC_SIGN_TYPE) - 1;
}

static inline bool gc_sign_is_kind(uint64_t signature, enum gc_kind kind)
{
    return gc_sign_kind(signature) == kind;
}

/* Exact for counts under 2^37 and roots under 2^13; beyond that, their low bits. Never 0. */
static inline uint64_t gc_call_sign(const struct gc_call *call, uint64_t count)
{
    const uint64_t op = call->kind == GC_ALLTOALL ? call->in_place : call->op;
    const uint64_t root = gc_sign_field((uint64_t)call->root, 0, GC_SIGN_COUNT - GC_SIGN_ROOT);

    return count << GC_SIGN_COUNT | root << GC_SIGN_ROOT | op << GC_SIGN_OP | (uint64_t)call->type << GC_SIGN_TYPE |
           (call->kind + 1);
}

/* What stands for the count in the signature of a call that is not yet signed. */
static inline uint64_t gc_call_extent(const struct gc_call *call)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);

    return call->signature ? GC_LAID_OUT | (call->signature * odd + call->count) * odd >> 28 : call->count;
}

/* Add one more count to the hash in a list's own. */
static inline void gc_call_hash(struct gc_call *call, size_t count)
{
    call->count = GC_HASHED | ((call->count ^ count) + 1) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
}

/* The tag of a transfer of `count` elements within `call`. */
static inline uint64_t gc_call_tag(const struct gc_call *call, size_t count)
{
    const uint64_t in_place = call->in_place && count > 0; /* that cuts a block into other pieces */

    return gc_call_sign(call, count) | in_place << GC_SIGN_OP;
}

/*
 * Restate a reduction, once it is signed, in the few types that the loops and kernels know: complex sums as real ones,
 * logical operations without a sign, and bitwise ones on bytes.
 */
void gc_call_simplify(struct gc_call *call);

/* Write "allreduce count=1024 float32 sum" or the like. Any 64 bits are safe to pass. */
void gc_call_describe(uint64_t signature, char *text, size_t size);

/* The name of the first field in which two signatures differ. */
const char *gc_call_difference(uint64_t a, uint64_t b);

/* Set this thread's error to say which ranks made which call, and return GPUCOLL_ERR_MISMATCH. */
gpucoll_status_t gc_call_mismatch(const uint64_t *signatures, const int *ranks, int count,
                                  const struct gc_fault *fault);

/* The same for a message whose two ends have different tags. */
gpucoll_status_t gc_call_refuse(uint64_t sent, int from, uint64_t expected, int to, struct gc_fault *fault);

/* Refuse a count whose bytes cannot be counted. */
gpucoll_status_t gc_call_overflow(const char *function, size_t count, gpucoll_type_t type);

/* Check the type, the operation and the root. */
gpucoll_status_t gc_call_check_form(const struct gc_call *call, const char *function, int ranks);

/* Check that `buffer`, the argument `name`, can hold `bytes` of `type`. */
gpucoll_status_t gc_call_check_buffer(const char *function, const char *name, const void *buffer, gpucoll_type_t type,
                                      size_t bytes);

/* Check everything but the kind of memory, in a call that is not a list. */
gpucoll_status_t gc_call_check(const struct gc_call *call, int rank, int ranks);

/* Whether gc_call_check() is sure to pass. It says so of most small calls, in a quarter of the time. */
static inline bool gc_call_is_plain(const struct gc_call *call, int ranks)
{
    const uintptr_t send = (uintptr_t)call->send, recv = (uintptr_t)call->recv;
    const bool has_blocks = gc_kinds[call->kind].flow.from == GC_EACH || gc_kinds[call->kind].flow.to == GC_EACH;
    size_t size;

    if ((unsigned)call->type >= GC_COMMON_TYPE_COUNT || (unsigned)call->op >= GC_COMMON_OP_COUNT ||
        (unsigned)call->root >= (unsigned)ranks || call->count >> 24 || !send || !recv)
        return false;
    size = gc_types[call->type].size;
    if ((send | recv) & (size - 1))
        return false;
    if (send == recv)
        return !has_blocks;
    return (send < recv ? recv - send : send - recv) >= call->count * size * (has_blocks ? (size_t)ranks : 1);
}

/* A buffer that a rank does not use may be null, and stays so. */
static inline char *gc_offset(const void *buffer, size_t bytes)
{
    return buffer ? (char *)buffer + bytes : NULL;
}

static inline size_t gc_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t gc_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

/* The block of `owner` in an allgatherv's recv or a reduce_scatterv's send, on `rank`. */
static inline struct gc_transfer *gc_call_uneven_block(const struct gc_call *call, int owner, int rank, int ranks)
{
    return &call->transfers[gc_call_reduces(call) ? owner : 2 * (rank - owner + (owner > rank ? ranks : 0)) + 1];
}

/* Of those blocks, in bytes. They are the same on every rank. */
struct gc_uneven_sizes {
    size_t total, largest;
};

static inline struct gc_uneven_sizes gc_call_uneven_sizes(const struct gc_call *call, int rank, int ranks)
{
    struct gc_uneven_sizes sizes = {0};

    for (int owner = 0; owner < ranks; owner++) {
        const size_t bytes = gc_call_uneven_block(call, owner, rank, ranks)->bytes;

        sizes.total += bytes;
        sizes.largest = gc_max(sizes.largest, bytes);
    }
    return sizes;
}

/* Whether the largest is more than twice the mean. */
static inline bool gc_uneven_is_skewed(struct gc_uneven_sizes sizes, int ranks)
{
    return sizes.largest / 2 > sizes.total / (size_t)ranks;
}

/* Whether a scan that is built from other calls goes from rank to rank. A smaller one gathers every rank's input. */
static inline bool gc_scan_is_chained(const struct gc_call *call, int ranks, bool on_device)
{
    return gc_call_block(call) > (size_t)(on_device ? 1 << 20 : 4 << 10) / (size_t)ranks;
}

#endif
