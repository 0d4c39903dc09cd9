/*
 * Each collective is made twice: under its MPI_ name, and on host copies of the buffers under its PMPI_ name, which is
 * always the MPI library's. The buffers must then be alike, in their gaps too.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/interposer/program.h"

#define WORLD MPI_COMM_WORLD
#define EITHER(name) (a->direct ? PMPI_##name : MPI_##name)

/* Room beyond `count` in an uneven block, and the rank whose uneven blocks are all empty. */
enum { SLACK = 2 * RANKS_MAX, IDLE = 2 };

/* One buffer's arguments. */
struct side {
    int *at, *middle; /* an uneven buffer is given by its middle, so that some offsets are negative */
    int count, own;   /* of an even block, and of this rank's uneven one */
    const int *counts, *pair_counts, *offsets;
    MPI_Datatype type;
};

struct arguments {
    bool direct, in_place;
    struct side send, recv;
    MPI_Op op;
    int root;
};

/* What MPI must not look at is nonsense. */
static const struct side ignored = {.count = -1, .own = -1, .type = MPI_DATATYPE_NULL};
static const struct side in_place = {MPI_IN_PLACE, MPI_IN_PLACE, -1, -1, .type = MPI_DATATYPE_NULL};

static const struct side *at_root(const struct arguments *a, const struct side *side)
{
    return rank == a->root ? side : &ignored;
}

static const struct side *or_in_place(const struct arguments *a, const struct side *side)
{
    return a->in_place ? &in_place : side;
}

static const struct side *or_in_place_at_root(const struct arguments *a, const struct side *side)
{
    return rank == a->root ? or_in_place(a, side) : side;
}

#define EVEN(side) (side)->at, (side)->count, (side)->type
#define OWN(side) (side)->at, (side)->own, (side)->type
#define UNEVEN(side) (side)->middle, (side)->counts, (side)->offsets, (side)->type
#define PAIRS(side) (side)->middle, (side)->pair_counts, (side)->offsets, (side)->type

/* X(name, whether it reduces, its arguments but the communicator) */
/* clang-format off */
#define COLLECTIVES(X) \
    X(Allreduce, true, or_in_place(a, &a->send)->at, EVEN(&a->recv), a->op) \
    X(Allgather, false, EVEN(or_in_place(a, &a->send)), EVEN(&a->recv)) \
    X(Allgatherv, false, OWN(or_in_place(a, &a->send)), UNEVEN(&a->recv)) \
    X(Alltoall, false, EVEN(or_in_place(a, &a->send)), EVEN(&a->recv)) \
    X(Alltoallv, false, PAIRS(or_in_place(a, &a->send)), PAIRS(&a->recv)) \
    X(Bcast, false, EVEN(&a->recv), a->root) \
    X(Exscan, true, or_in_place(a, &a->send)->at, EVEN(&a->recv), a->op) \
    X(Gather, false, EVEN(or_in_place_at_root(a, &a->send)), EVEN(at_root(a, &a->recv)), a->root) \
    X(Gatherv, false, OWN(or_in_place_at_root(a, &a->send)), UNEVEN(at_root(a, &a->recv)), a->root) \
    X(Reduce, true, or_in_place_at_root(a, &a->send)->at, at_root(a, &a->recv)->at, a->recv.count, MPI_INT, a->op, \
      a->root) \
    X(Reduce_scatter, true, or_in_place(a, &a->send)->at, a->recv.at, a->recv.counts, MPI_INT, a->op) \
    X(Reduce_scatter_block, true, or_in_place(a, &a->send)->at, EVEN(&a->recv), a->op) \
    X(Scan, true, or_in_place(a, &a->send)->at, EVEN(&a->recv), a->op) \
    X(Scatter, false, EVEN(at_root(a, &a->send)), EVEN(or_in_place_at_root(a, &a->recv)), a->root) \
    X(Scatterv, false, UNEVEN(at_root(a, &a->send)), OWN(or_in_place_at_root(a, &a->recv)), a->root)

#define X(name, reduces, ...) static void call_##name(const struct arguments *a) { EITHER(name)(__VA_ARGS__, WORLD); }
COLLECTIVES(X)
#undef X

static const struct collective {
    const char *name;
    bool reduces;
    void (*call)(const struct arguments *a);
} collectives[] = {
#define X(name, reduces, ...) {#name, reduces, call_##name},
    COLLECTIVES(X)
#undef X
};
/* clang-format on */

static void compare(const struct collective *collective, const struct trial *trial, const int *got, const int *expected,
                    int count)
{
    int i = 0;

    while (i < count && got[i] == expected[i])
        i++;
    if (i < count)
        fprintf(stderr, "MPI_%s of %d%s: int %d is %d, not %d\n", collective->name, trial->count,
                trial->in_place ? " in place" : "", i, got[i], expected[i]);
    CHECK(i == count);
}

static void point(struct arguments *a, int *send, int *recv, int middle)
{
    a->send.at = send;
    a->recv.at = recv;
    a->send.middle = send + middle;
    a->recv.middle = recv + middle;
}

static void try_one(const struct collective *collective, const struct trial *trial, struct arguments a)
{
    const int stride = (trial->count + SLACK) * (a.send.type == MPI_INT ? 1 : 2), ints = stride * ranks;
    const struct buffer send = create(ints, 0, trial->send_on_device), recv = create(ints, 7, trial->recv_on_device);
    const struct buffer send_twin = create(ints, 0, false), recv_twin = create(ints, 7, false);
    int defined = ints;

    point(&a, send.at, recv.at, stride * (ranks - 2));
    collective->call(&a);
    a.direct = true;
    point(&a, send_twin.at, recv_twin.at, stride * (ranks - 2));
    collective->call(&a);

    /* In place, what is left of the input is open. */
    if (trial->in_place && collective->call == call_Reduce_scatter)
        defined = a.recv.own;
    if (trial->in_place && collective->call == call_Reduce_scatter_block)
        defined = a.recv.count;
    compare(collective, trial, look_at(&recv), recv_twin.at, defined);
    compare(collective, trial, look_at(&send), send_twin.at, ints);
    destroy(&recv_twin);
    destroy(&send_twin);
    destroy(&recv);
    destroy(&send);
}

static bool applies(const struct collective *collective, const struct trial *trial)
{
    /* MPICH's own fails on more than one piece, when the ranks' types differ in extent. */
    if (collective->call == call_Allgatherv && trial->gaps && trial->count > FEW)
        return false;
    return collective->reduces ? !trial->gaps : trial->op == MPI_SUM;
}

void try_all(const struct trial *trial)
{
    const int count = trial->count;
    int counts[RANKS_MAX] = {0}, pair_counts[RANKS_MAX], offsets[RANKS_MAX];
    MPI_Datatype spaced = create_spaced(1);
    struct side side = {.count = count, .counts = counts, .pair_counts = pair_counts, .offsets = offsets};

    /* The uneven blocks lie in reverse order, with gaps between them. */
    for (int i = 0; i < ranks; i++) {
        counts[i] = i == IDLE ? 0 : count + i;
        pair_counts[i] = i == IDLE || rank == IDLE ? 0 : count + i + rank;
        offsets[i] = (1 - i) * (count + SLACK);
    }
    side.own = counts[rank];
    side.type = trial->gaps && rank == 1 ? spaced : MPI_INT;
    for (const struct collective *each = collectives; each < collectives + LENGTH(collectives); each++)
        if (applies(each, trial))
            try_one(each, trial, (struct arguments){false, trial->in_place, side, side, trial->op, trial->in_place});
    MPI_Type_free(&spaced);
}
