/* A call, and where the blocks of any rank lie in its buffers. Pure functions, so each rank knows the others' too. */
#ifndef SUITE_LAYOUT_H
#define SUITE_LAYOUT_H

#include "tests/suite/oracle.h"

/* The first DATA_KINDS are those that every engine runs. */
enum { DATA_KINDS = GPUCOLL_BROADCAST + 1, ALL_KINDS = GPUCOLL_SENDRECV + 1 };
enum side { SEND, RECV, SIDES };

struct call {
    gpucoll_collective_t kind;
    gpucoll_type_t type;
    gpucoll_op_t op;
    size_t count; /* in a block; an uneven one has from none to twice as many */
    int root;     /* modulo the number of ranks; for a message, how many ranks onward it goes */
    enum flavour flavour;
    bool in_place;
    bool skewed; /* aligned only to the element, and differently on each rank and side; uneven blocks have gaps */
};

/* Who is at the other end of a buffer. */
enum party { NOBODY, ALL, EACH, ROOT, NEIGHBOUR };

static const struct {
    const char *name;
    enum party parties[SIDES];
} kinds[ALL_KINDS] = {
    [GPUCOLL_ALLREDUCE] = {"allreduce", {ALL, ALL}},
    [GPUCOLL_REDUCE_SCATTER] = {"reduce_scatter", {EACH, ALL}},
    [GPUCOLL_ALLGATHER] = {"allgather", {ALL, EACH}},
    [GPUCOLL_BROADCAST] = {"broadcast", {ALL, ROOT}},
    [GPUCOLL_BARRIER] = {"barrier", {NOBODY, NOBODY}},
    [GPUCOLL_REDUCE] = {"reduce", {ROOT, ALL}},
    [GPUCOLL_GATHER] = {"gather", {ROOT, EACH}},
    [GPUCOLL_SCATTER] = {"scatter", {EACH, ROOT}},
    [GPUCOLL_ALLTOALL] = {"alltoall", {EACH, EACH}},
    [GPUCOLL_SCAN] = {"scan", {ALL, ALL}},
    [GPUCOLL_EXSCAN] = {"exscan", {ALL, ALL}},
    [GPUCOLL_ALLGATHERV] = {"allgatherv", {ALL, EACH}},
    [GPUCOLL_REDUCE_SCATTERV] = {"reduce_scatterv", {EACH, ALL}},
    [GPUCOLL_GATHERV] = {"gatherv", {ROOT, EACH}},
    [GPUCOLL_SCATTERV] = {"scatterv", {EACH, ROOT}},
    [GPUCOLL_ALLTOALLV] = {"alltoallv", {EACH, EACH}},
    [GPUCOLL_SENDRECV] = {"sendrecv", {NEIGHBOUR, NEIGHBOUR}},
};

static inline bool kind_reduces(int kind)
{
    return kinds[kind].parties[RECV] == ALL;
}

static inline bool kind_is_uneven(int kind)
{
    return kind >= GPUCOLL_ALLGATHERV && kind <= GPUCOLL_ALLTOALLV;
}

static inline bool has_blocks(int kind, enum side side)
{
    return kinds[kind].parties[side] == EACH;
}

static inline bool is_used(const struct call *call, int rank, enum side side)
{
    if (call->kind == GPUCOLL_EXSCAN && side == RECV)
        return rank > 0;
    return kinds[call->kind].parties[!side] == ROOT ? rank == call->root : kinds[call->kind].parties[side] != NOBODY;
}

/* The elements that go from one rank to another. A quarter of uneven blocks are empty. */
static inline size_t count_between(const struct call *call, int from, int to)
{
    const uint64_t source = has_blocks(call->kind, RECV) ? (uint64_t)from : 0;
    const uint64_t target = has_blocks(call->kind, SEND) ? (uint64_t)to : 0;
    const bool swapped = call->in_place && source > target; /* an all-to-all in place is symmetric */
    const uint64_t random = scramble(scramble(call->count) + (swapped ? target << 20 | source : source << 20 | target));

    if (!kind_is_uneven(call->kind))
        return call->count;
    return random % 4 ? random / 4 % (2 * call->count + 1) : 0;
}

static inline size_t block_count(const struct call *call, int rank, enum side side, int peer)
{
    return side == SEND ? count_between(call, rank, peer) : count_between(call, peer, rank);
}

/* With gaps, the blocks also lie in reverse order. Block `ranks` is where the buffer ends. */
static inline size_t block_offset(const struct call *call, int ranks, int rank, enum side side, int peer)
{
    const bool gaps = call->skewed && kind_is_uneven(call->kind);
    const int turn = kind_reduces(call->kind) ? 0 : rank; /* the oracle combines elements of the same index */
    size_t offset = 0;

    if (!has_blocks(call->kind, side))
        return peer == ranks ? block_count(call, rank, side, 0) : 0;
    for (int other = 0; other < ranks; other++)
        if (peer == ranks || (gaps ? other > peer : other < peer))
            offset += block_count(call, rank, side, other) + (gaps ? (size_t)(turn + other) % 3 : 0);
    return offset;
}

#endif
