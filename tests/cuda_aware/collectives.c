/* Drawn collectives that only move data. */
#include "tests/cuda_aware/comms.h"
#include "tests/cuda_aware/completion.h"

/* How many blocks a buffer has: one, or one for each peer, which may vary in size, and then in type too. */
enum blocks { ONE, EQUAL, VARIED, TYPED };
enum flow { TO_ALL, FROM_ROOT, TO_ROOT, TO_NEIGHBOURS };

/* clang-format off */
#define COLLECTIVES(X) \
    X(Bcast, Ibcast, FROM_ROOT, ONE, ONE, BLOCK(c->is_root ? s : r), c->root) \
    X(Gather, Igather, TO_ROOT, ONE, EQUAL, BLOCK(s), BLOCK(r), c->root) \
    X(Gatherv, Igatherv, TO_ROOT, ONE, VARIED, BLOCK(s), BLOCKS(r), c->root) \
    X(Scatter, Iscatter, FROM_ROOT, EQUAL, ONE, BLOCK(s), BLOCK(r), c->root) \
    X(Scatterv, Iscatterv, FROM_ROOT, VARIED, ONE, BLOCKS(s), BLOCK(r), c->root) \
    X(Allgather, Iallgather, TO_ALL, ONE, EQUAL, BLOCK(s), BLOCK(r)) \
    X(Allgatherv, Iallgatherv, TO_ALL, ONE, VARIED, BLOCK(s), BLOCKS(r)) \
    X(Alltoall, Ialltoall, TO_ALL, EQUAL, EQUAL, BLOCK(s), BLOCK(r)) \
    X(Alltoallv, Ialltoallv, TO_ALL, VARIED, VARIED, BLOCKS(s), BLOCKS(r)) \
    X(Alltoallw, Ialltoallw, TO_ALL, TYPED, TYPED, s->at, s->counts, s->places, s->types, \
      r->at, r->counts, r->places, r->types) \
    X(Neighbor_allgather, Ineighbor_allgather, TO_NEIGHBOURS, ONE, EQUAL, BLOCK(s), BLOCK(r)) \
    X(Neighbor_allgatherv, Ineighbor_allgatherv, TO_NEIGHBOURS, ONE, VARIED, BLOCK(s), BLOCKS(r)) \
    X(Neighbor_alltoall, Ineighbor_alltoall, TO_NEIGHBOURS, EQUAL, EQUAL, BLOCK(s), BLOCK(r)) \
    X(Neighbor_alltoallv, Ineighbor_alltoallv, TO_NEIGHBOURS, VARIED, VARIED, BLOCKS(s), BLOCKS(r)) \
    X(Neighbor_alltoallw, Ineighbor_alltoallw, TO_NEIGHBOURS, TYPED, TYPED, s->at, s->counts, s->wide_places, s->types, \
      r->at, r->counts, r->wide_places, r->types)
/* clang-format on */

#define BLOCK(side) (side)->at, (side)->count, (side)->types[0]
#define BLOCKS(side) (side)->at, (side)->counts, (side)->places, (side)->types[0]

struct side {
    void *at;
    int count;
    const void *counts, *places; /* the narrow arrays or the wide */
    MPI_Datatype types[MAX_RANKS];
    int narrow_counts[MAX_RANKS], narrow_places[MAX_RANKS];
    MPI_Count wide_counts[MAX_RANKS];
    MPI_Aint wide_places[MAX_RANKS];
    int own_types; /* of a TYPED side */
    struct operand data;
};

struct call {
    const struct collective *collective;
    const struct comm *comm;
    struct signature signature;
    int root, salt, each;
    bool is_root, is_leaf, in_place;
    struct side send, recv;
};

#define X(name, nonblocking, flow, sent, received, ...)                   \
    static void call_##name(const struct call *c, MPI_Request *request)   \
    {                                                                     \
        const struct side *s = &c->send, *r = &c->recv;                   \
        EITHER(name, nonblocking, request, __VA_ARGS__, c->comm->handle); \
    }
COLLECTIVES(X)
#undef X

static const struct collective {
    const char *name;
    void (*call)(const struct call *, MPI_Request *);
    enum flow flow;
    enum blocks sent, received;
} collectives[] = {
#define X(name, nonblocking, flow, sent, received, ...) {#name, call_##name, flow, sent, received},
    COLLECTIVES(X)
#undef X
};

/* Both ends work it out. It is the same both ways where a call needs that, or where two edges join the same ranks. */
static int grains_between(const struct call *c, int from, int to)
{
    const struct collective *collective = c->collective;
    const bool symmetric = c->in_place || c->comm->cartesian;
    const int key = collective->sent == ONE       ? from
                    : collective->received == ONE ? to
                    : symmetric                   ? from + to
                                                  : 8 * from + to;

    if (collective->sent < VARIED && collective->received < VARIED)
        return c->signature.grains;
    /* In Open MPI, a rank with no data skips an all-to-all in place, and its later calls get the wrong tags. */
    if (ON_OPEN_MPI && c->in_place && collective->sent >= VARIED && collective->flow == TO_ALL && from == to)
        return c->signature.grains;
    return (c->signature.grains * (int)(mix(c->salt, key) % 4) + 2) / 3;
}

static int grains_of_block(const struct call *c, bool sends, int block)
{
    const int *neighbours = sends ? c->comm->destinations : c->comm->sources;
    const int peer = c->collective->flow == TO_NEIGHBOURS ? neighbours[block] : block;

    return sends ? grains_between(c, c->comm->rank, peer) : grains_between(c, peer, c->comm->rank);
}

/*
 * MPICH cuts MPI_Allgatherv into chunks by each rank's own extent. For a gather or a scatter between groups, it chooses
 * the algorithm from the count of one side and the type of the other. The ranks then disagree if their types differ.
 */
static bool needs_base_type(const struct call *c)
{
    if (c->collective->call == call_Gather || c->collective->call == call_Scatter)
        return ON_MPICH && c->comm->inter;
    return ON_MPICH && c->collective->call == call_Allgatherv;
}

static int draw_units_in_type(const struct call *c)
{
    /* Open MPI cuts a collective into segments by each rank's own count, and fails if the counts differ. */
    return ON_OPEN_MPI || own(2) ? c->each : draw_divisor(own, c->signature.grain);
}

static void set_block(struct side *side, int block, int count, MPI_Aint place)
{
    side->wide_counts[block] = side->narrow_counts[block] = count;
    side->narrow_places[block] = (int)place;
    side->wide_places[block] = place;
}

static void draw_blocks(const struct call *c, struct side *side, bool sends, int blocks, bool varied)
{
    const bool plain = needs_base_type(c);
    const int each = plain ? 1 : draw_units_in_type(c), turn = varied ? own(MAX_RANKS) : 0;
    MPI_Datatype type = plain ? c->signature.base : draw_type(c->signature.base, each);
    int end = 0;

    side->count = grains_of_block(c, sends, 0) * (c->signature.grain / each);
    for (int i = 0; i < blocks; i++) {
        const int block = (i + turn) % blocks, count = grains_of_block(c, sends, block) * (c->signature.grain / each);

        end += varied ? own(2) : 0;
        set_block(side, block, count, end);
        end += count;
    }
    side->data = create_operand(sends ? "send" : "recv", type, end);
    draw_bottom(&side->data);
    side->types[0] = side->data.type;
}

static void draw_typed_blocks(const struct call *c, struct side *side, bool sends, int blocks)
{
    MPI_Aint end = 0, lower, span;

    for (int block = blocks - 1; block >= 0; block--) {
        const int each = draw_units_in_type(c), count = grains_of_block(c, sends, block) * (c->signature.grain / each);

        side->types[block] = draw_type(c->signature.base, each);
        MPI_Type_get_true_extent(side->types[block], &lower, &span);
        end = (end - (lower < 0 ? lower : 0) + 7) / 8 * 8;
        set_block(side, block, count, end);
        end += (lower > 0 ? lower : 0) + (count ? span + (count - 1) * extent_of(side->types[block]) : 0);
        note(" x %d,", count);
    }
    side->own_types = blocks;
    side->data = create_operand(sends ? "send" : "recv", MPI_BYTE, (int)end);
}

static void describe_unused(const struct call *c, struct side *side)
{
    side->count = c->signature.grains * c->signature.grain;
    side->types[0] = c->signature.base;
}

/* A side that MPI must ignore gets a null pointer. */
static void draw_side(const struct call *c, struct side *side, bool sends, bool used)
{
    const enum blocks kind = sends ? c->collective->sent : c->collective->received;
    const int degree = sends ? c->comm->out_degree : c->comm->in_degree;
    const int blocks = kind == ONE ? 1 : c->collective->flow == TO_NEIGHBOURS ? degree : c->comm->peers;

    side->counts = large_counts ? (void *)side->wide_counts : side->narrow_counts;
    side->places = large_counts ? (void *)side->wide_places : side->narrow_places;
    for (int i = 0; i < MAX_RANKS; i++)
        side->types[i] = MPI_BYTE;
    if (used && kind == TYPED)
        draw_typed_blocks(c, side, sends, blocks);
    else if (used)
        draw_blocks(c, side, sends, blocks, kind == VARIED);
    else if (needs_base_type(c))
        describe_unused(c, side);
    side->at = side->data.at;
}

/* Idle ranks get a buffer for a broadcast too. With a count of 0, both MPIs give their later calls the wrong tags. */
static void draw_sides(struct call *c)
{
    const enum flow flow = c->collective->flow;
    const bool broadcast = c->collective->received == ONE && c->collective->sent == ONE;
    const bool sends = flow == FROM_ROOT ? c->is_root : flow != TO_ROOT || c->is_leaf;
    const bool receives = flow == TO_ROOT ? c->is_root : flow != FROM_ROOT || c->is_leaf || broadcast;
    const bool in_place = c->in_place && (flow == TO_ALL || c->is_root);

    draw_side(c, &c->send, true, sends && !(in_place && flow != FROM_ROOT));
    draw_side(c, &c->recv, false, receives && !((in_place || (broadcast && c->is_root)) && flow == FROM_ROOT));
    if (in_place)
        (flow == FROM_ROOT ? &c->recv : &c->send)->at = MPI_IN_PLACE;
}

static void release_types(struct side *side)
{
    release_type(&side->data.type);
    while (side->own_types)
        release_type(&side->types[--side->own_types]);
}

static void run(struct call *c)
{
    struct side *const sides[] = {&c->send, &c->recv};
    struct pending pending = {.request = MPI_REQUEST_NULL};
    const bool blocking = shared(2), frees_types = own(2);

    note(" %s%s", blocking ? "blocking" : "non-blocking", frees_types ? ", frees types" : "");
    c->collective->call(c, blocking ? NULL : &pending.request);
    for (int i = 0; i < LENGTH(sides); i++) {
        pending.operands[i] = sides[i]->data.copy ? &sides[i]->data : NULL;
        if (pending.operands[i] && frees_types)
            release_types(sides[i]);
        if (pending.operands[i] && blocking)
            take_back(pending.operands[i]);
    }
    if (!blocking)
        complete((struct pending *[]){&pending}, 1);
    for (int i = 0; i < LENGTH(sides); i++) {
        if (!pending.operands[i])
            continue;
        record_operand(pending.operands[i]);
        release_types(sides[i]);
        free_operand(pending.operands[i]);
    }
}

void case_collectives(void)
{
    struct call c = {.collective = &collectives[shared(LENGTH(collectives))]};
    const enum flow flow = c.collective->flow;

    c.comm = draw_comm(flow == TO_NEIGHBOURS ? TOPOLOGY_COMM : ANY_COMM);
    c.root = draw_root(c.comm, &c.is_root, &c.is_leaf);
    c.in_place = shared(3) == 0 && !c.comm->inter && flow != TO_NEIGHBOURS;
    c.salt = shared(1 << 30);
    note(", %s, root %d%s", c.collective->name, c.root, c.in_place ? ", in place" : "");
    c.signature = draw_signature(MPI_DATATYPE_NULL, draw_bytes());
    c.each = shared(2) ? 1 : draw_divisor(shared, c.signature.grain);
    draw_sides(&c);
    run(&c);
}
