#include "collectives/algorithms/lanes.h"

#include <stdlib.h>
#include <string.h>

#include "collectives/reduce/cpu/reduce.h"

enum {
    SCRATCH_BYTES = 4 << 20,
    LEAST_PART_BYTES = 32 << 10,   /* that is worth a lane */
    LEAST_MESSAGE_BYTES = 4 << 10, /* where each host sends to every other */
    GOOD_MESSAGE_BYTES = 256 << 10,
    GOOD_PIECES = 4, /* fewer would overlap little, and each one more costs a round trip */
    LINE = 64,
    OWN_ROWS = 3, /* of a reduce: in shared memory, waiting for its children, and on the way up */
    CHILDREN_MAX = 2,
};

struct gc_lanes {
    const struct gc_hierarchy *hierarchy;
    struct gc_engine *carrier;
    int hosts, host;
    int count;           /* the members of the smallest host */
    int member, members; /* of this one */
    int *ranks;          /* by slot */
    char *scratch;
    struct gc_transfer *messages, *blocks; /* four for each host, and two for each member */
    const void **sources;                  /* one for each host, and one more */
    bool keeps_mode;
};

/* Bytes of a call's block. */
struct range {
    size_t offset, bytes;
};

struct run {
    struct gc_lanes *self;
    const struct gc_call *call;
    int lanes, stride; /* that this call uses, and how many members lie between them */
    int lane;          /* this rank's, or -1 */
    size_t piece;
    long pieces;
    int message_count;
    gpucoll_status_t status;
};

/* What a rank does in one round: before its messages start, while they travel, and after they have ended. */
struct algorithm {
    void (*list)(struct run *run, long round);
    void (*meanwhile)(struct run *run, long round);
    void (*then)(struct run *run, long round); /* may be NULL */
    int lag;                                   /* rounds after that of the last piece */
};

/* One of `count` shares of `whole`, of which the last ones may be empty. */
static struct range share_of(struct range whole, int count, int index)
{
    const size_t share = gc_round_up(gc_divide_up(whole.bytes, (size_t)count), LINE);
    const size_t start = gc_min((size_t)index * share, whole.bytes);

    return (struct range){whole.offset + start, gc_min(share, whole.bytes - start)};
}

/* It is empty before the first and after the last. */
static struct range piece_at(const struct run *run, long index)
{
    const size_t offset = index >= 0 && index < run->pieces ? (size_t)index * run->piece : gc_call_block(run->call);

    return (struct range){offset, gc_min(run->piece, gc_call_block(run->call) - offset)};
}

static int lane_of(const struct run *run, int member)
{
    return member % run->stride == 0 && member / run->stride < run->lanes ? member / run->stride : -1;
}

static struct range part_at(const struct run *run, long index, int lane)
{
    return lane < 0 ? (struct range){0} : share_of(piece_at(run, index), run->lanes, lane);
}

static int rank_at(const struct gc_lanes *self, int host, int member)
{
    return self->ranks[host * self->hierarchy->width + member];
}

static int host_at(const struct gc_lanes *self, int distance)
{
    return (self->host + distance + self->hosts) % self->hosts;
}

/* To or from this lane's member on `host`. */
static void add_message(struct run *run, int host, bool sends, const void *buffer, size_t bytes)
{
    struct gc_lanes *self = run->self;

    if (bytes)
        self->messages[run->message_count++] = (struct gc_transfer){(char *)buffer, bytes, run->call->signature,
                                                                    rank_at(self, host, self->member), .sends = sends};
}

static void combine(const struct run *run, void *to, int sources, size_t bytes)
{
    const struct gc_call *call = run->call;

    if (bytes)
        gc_reduce_loop_for(call->type, call->op)(&(struct gc_reduction){.to = &to,
                                                                        .from = run->self->sources,
                                                                        .count = bytes / gc_types[call->type].size,
                                                                        .targets = 1,
                                                                        .sources = sources,
                                                                        .keeps_mode = run->self->keeps_mode});
}

/* A reduce_scatterv into `own`, or an allgatherv from it, among this host's members. Its blocks are still to be set. */
static struct gc_call uneven_step(const struct run *run, enum gc_kind kind, const void *own, size_t own_bytes)
{
    struct gc_call step = gc_call_step(run->call, kind, NULL, (void *)own, 0, 0);

    step.transfers = run->self->blocks;
    step.transfers[0] = (struct gc_transfer){(char *)own, .bytes = own_bytes};
    return step;
}

static void set_block(const struct run *run, const struct gc_call *step, int member, const void *whole,
                      struct range range)
{
    *gc_call_uneven_block(step, member, run->self->member, run->self->members) =
        (struct gc_transfer){gc_offset(whole, range.offset), .bytes = range.bytes};
}

/* Reduce a piece of `whole` into the lanes' parts, of which this rank's is at `own`; or gather it from them. */
static void run_on_parts(struct run *run, enum gc_kind kind, long index, const void *whole, const void *own)
{
    const struct gc_call step = uneven_step(run, kind, own, part_at(run, index, run->lane).bytes);

    if (!piece_at(run, index).bytes)
        return;
    for (int member = 0; member < run->self->members; member++)
        set_block(run, &step, member, whole, part_at(run, index, lane_of(run, member)));
    gc_hierarchy_step(&run->status, run->self->hierarchy->inner, step);
}

/* The same for a piece of the blocks of the ranks of `host`, in a call that has a block for each rank. */
static void run_on_blocks(struct run *run, enum gc_kind kind, long index, int host, const void *whole, const void *own)
{
    const struct range piece = piece_at(run, index);
    const struct gc_call step = uneven_step(run, kind, own, piece.bytes);

    if (!piece.bytes)
        return;
    for (int member = 0; member < run->self->members; member++)
        set_block(run, &step, member,
                  gc_offset(whole, (size_t)rank_at(run->self, host, member) * gc_call_block(run->call)), piece);
    gc_hierarchy_step(&run->status, run->self->hierarchy->inner, step);
}

static char *own_part(const struct run *run, long index)
{
    return gc_offset(run->call->recv, part_at(run, index, run->lane).offset);
}

/* All-reduce: each host combines a slice of the lane's part, and hands the result to the others. */
static struct range slice_at(const struct run *run, long index, int host)
{
    return share_of(part_at(run, index, run->lane), run->self->hosts, host);
}

static void add_slice(struct run *run, int host, bool sends, struct range slice)
{
    add_message(run, host, sends, gc_offset(run->call->recv, slice.offset), slice.bytes);
}

static void list_allreduce(struct run *run, long round)
{
    const struct gc_lanes *self = run->self;
    const size_t bytes = slice_at(run, round - 1, self->host).bytes;

    for (int distance = 1; distance < self->hosts; distance++) {
        const int to = host_at(self, distance), from = host_at(self, -distance);

        add_slice(run, to, true, slice_at(run, round - 1, to));
        add_slice(run, to, true, slice_at(run, round - 2, self->host));
        add_message(run, from, false, self->scratch + (size_t)from * bytes, bytes);
        add_slice(run, from, false, slice_at(run, round - 2, from));
    }
}

static void share_allreduce(struct run *run, long round)
{
    run_on_parts(run, GC_REDUCE_SCATTERV, round, run->call->send, own_part(run, round));
    run_on_parts(run, GC_ALLGATHERV, round - 3, run->call->recv, own_part(run, round - 3));
}

static void fold_allreduce(struct run *run, long round)
{
    const struct gc_lanes *self = run->self;
    const struct range slice = slice_at(run, round - 1, self->host);
    char *own = gc_offset(run->call->recv, slice.offset);

    for (int host = 0; host < self->hosts; host++)
        self->sources[host] = host == self->host ? own : self->scratch + (size_t)host * slice.bytes;
    combine(run, own, self->hosts, slice.bytes);
}

/* All-gather: each rank sends its block along its lane, and shares what comes with its host. */
static char *lane_block(const struct run *run, long index, int host)
{
    return gc_offset(run->call->recv, (size_t)rank_at(run->self, host, run->self->member) * gc_call_block(run->call) +
                                          piece_at(run, index).offset);
}

static void list_allgather(struct run *run, long round)
{
    const struct range piece = piece_at(run, round);

    for (int distance = 1; distance < run->self->hosts; distance++) {
        const int from = host_at(run->self, -distance);

        add_message(run, host_at(run->self, distance), true, gc_offset(run->call->send, piece.offset), piece.bytes);
        add_message(run, from, false, lane_block(run, round, from), piece.bytes);
    }
}

static void share_allgather(struct run *run, long round)
{
    const struct gc_call *call = run->call;

    run_on_blocks(run, GC_ALLGATHERV, round, run->self->host, call->recv,
                  gc_offset(call->send, piece_at(run, round).offset));
    for (int host = 0; host < run->self->hosts; host++)
        if (host != run->self->host)
            run_on_blocks(run, GC_ALLGATHERV, round - 1, host, call->recv, lane_block(run, round - 1, host));
}

/* Reduce-scatter: the reverse. The scratch has a row for each host in three tables: two to send by turns, one to
 * receive. */
static char *row_for(const struct run *run, long table, int host)
{
    return run->self->scratch + (size_t)(table * run->self->hosts + host) * run->piece;
}

static void list_reduce_scatter(struct run *run, long round)
{
    const size_t bytes = piece_at(run, round - 1).bytes;

    for (int distance = 1; distance < run->self->hosts; distance++) {
        const int to = host_at(run->self, distance), from = host_at(run->self, -distance);

        add_message(run, to, true, row_for(run, (round + 1) % 2, to), bytes);
        add_message(run, from, false, row_for(run, 2, from), bytes);
    }
}

static void share_reduce_scatter(struct run *run, long round)
{
    for (int host = 0; host < run->self->hosts; host++)
        run_on_blocks(run, GC_REDUCE_SCATTERV, round, host, run->call->send, row_for(run, round % 2, host));
}

static void fold_reduce_scatter(struct run *run, long round)
{
    const struct gc_lanes *self = run->self;
    const struct range piece = piece_at(run, round - 1);

    for (int host = 0; host < self->hosts; host++)
        self->sources[host] = row_for(run, host == self->host ? (round + 1) % 2 : 2, host);
    combine(run, gc_offset(run->call->recv, piece.offset), self->hosts, piece.bytes);
}

/* Broadcast and reduce go along a tree of the hosts. A chain carries more, once there are enough pieces to fill it. */
struct family {
    int parent; /* -1 on the root's host */
    int children[CHILDREN_MAX], count;
};

static struct family family_of(const struct run *run)
{
    const struct gc_lanes *self = run->self;
    const int root = gc_hierarchy_locate(self->hierarchy, run->call->root).subteam;
    const int place = (self->host - root + self->hosts) % self->hosts;
    const int arity = run->pieces >= 2L * self->hosts ? 1 : CHILDREN_MAX;
    struct family family = {.parent = place ? (root + (place - 1) / arity) % self->hosts : -1};

    for (int child = arity * place + 1; family.count < arity && child < self->hosts; child++)
        family.children[family.count++] = (root + child) % self->hosts;
    return family;
}

static void list_broadcast(struct run *run, long round)
{
    const struct family family = family_of(run);

    for (int i = 0; i < family.count; i++)
        add_slice(run, family.children[i], true, part_at(run, round - 1, run->lane));
    if (family.parent >= 0)
        add_slice(run, family.parent, false, part_at(run, round, run->lane));
}

static void share_broadcast(struct run *run, long round)
{
    const struct gc_hierarchy *hierarchy = run->self->hierarchy;
    const struct gc_call *call = run->call;
    const struct gc_hierarchy_place root = gc_hierarchy_locate(hierarchy, call->root);
    const struct range piece = piece_at(run, round);

    if (root.subteam != run->self->host)
        run_on_parts(run, GC_ALLGATHERV, round - 1, call->recv, own_part(run, round - 1));
    else if (piece.bytes)
        gc_hierarchy_step(&run->status, hierarchy->inner,
                          gc_call_step(call, GC_BROADCAST, gc_offset(call->send, piece.offset),
                                       gc_offset(call->recv, piece.offset), piece.bytes / gc_types[call->type].size,
                                       root.member));
}

static char *part_row(const struct run *run, long row)
{
    return run->self->scratch + (size_t)row * (run->piece / (size_t)run->lanes);
}

static char *own_row(const struct run *run, long index)
{
    return part_row(run, (index + OWN_ROWS) % OWN_ROWS);
}

static void list_reduce(struct run *run, long round)
{
    const struct family family = family_of(run);

    if (family.parent >= 0)
        add_message(run, family.parent, true, own_row(run, round - 2), part_at(run, round - 2, run->lane).bytes);
    for (int i = 0; i < family.count; i++)
        add_message(run, family.children[i], false, part_row(run, OWN_ROWS + i),
                    part_at(run, round - 1, run->lane).bytes);
}

/* On the root's host, the lanes hand it their parts. */
static void deliver(struct run *run, long index, int root)
{
    const struct gc_lanes *self = run->self;
    const struct range own = part_at(run, index, run->lane);
    struct gc_call batch = gc_call_step(run->call, GC_P2P_BATCH, NULL, NULL, 0, 0);

    batch.transfers = self->blocks;
    batch.transfer_count = 0;
    if (own.bytes && self->member == root)
        memcpy(own_part(run, index), own_row(run, index), own.bytes);
    else if (own.bytes)
        batch.transfers[batch.transfer_count++] =
            (struct gc_transfer){own_row(run, index), own.bytes, batch.signature, root, .sends = true};
    for (int lane = 0; self->member == root && lane < run->lanes; lane++) {
        const struct range part = part_at(run, index, lane);

        if (part.bytes && lane != run->lane)
            batch.transfers[batch.transfer_count++] = (struct gc_transfer){
                gc_offset(run->call->recv, part.offset), part.bytes, batch.signature, .peer = lane * run->stride};
    }
    gc_hierarchy_step(&run->status, self->hierarchy->inner, batch);
}

static void share_reduce(struct run *run, long round)
{
    const struct gc_hierarchy_place root = gc_hierarchy_locate(run->self->hierarchy, run->call->root);

    run_on_parts(run, GC_REDUCE_SCATTERV, round, run->call->send, own_row(run, round));
    if (root.subteam == run->self->host)
        deliver(run, round - 2, root.member);
}

static void fold_reduce(struct run *run, long round)
{
    const int children = family_of(run).count;

    run->self->sources[0] = own_row(run, round - 1);
    for (int i = 0; i < children; i++)
        run->self->sources[1 + i] = part_row(run, OWN_ROWS + i);
    combine(run, own_row(run, round - 1), 1 + children, part_at(run, round - 1, run->lane).bytes);
}

static const struct algorithm algorithms[GC_KIND_COUNT] = {
    [GC_ALLREDUCE] = {list_allreduce, share_allreduce, fold_allreduce, 3},
    [GC_ALLGATHER] = {list_allgather, share_allgather, NULL, 1},
    [GC_REDUCE_SCATTER] = {list_reduce_scatter, share_reduce_scatter, fold_reduce_scatter, 1},
    [GC_BROADCAST] = {list_broadcast, share_broadcast, NULL, 1},
    [GC_REDUCE] = {list_reduce, share_reduce, fold_reduce, 2},
};

static bool has_blocks(const struct gc_call *call)
{
    return call->kind == GC_ALLGATHER || call->kind == GC_REDUCE_SCATTER;
}

/* How many lanes `call` can keep busy, which may be none. */
static int count_lanes(const struct gc_lanes *self, const struct gc_call *call)
{
    const size_t bytes = gc_call_block(call), hosts = (size_t)self->hosts;
    const size_t least = call->kind == GC_ALLREDUCE ? hosts * LEAST_MESSAGE_BYTES : 0;

    if (has_blocks(call))
        return self->count == self->hierarchy->width && bytes >= LEAST_MESSAGE_BYTES ? self->count : 1;
    return (int)gc_min(bytes / gc_max(least, LEAST_PART_BYTES), (size_t)self->count);
}

bool gc_lanes_take(const struct gc_lanes *lanes, const struct gc_call *call)
{
    return algorithms[call->kind].list && count_lanes(lanes, call) > 1;
}

/* What a lane carries of one piece. */
static size_t choose_part(const struct gc_lanes *self, const struct gc_call *call, int lanes)
{
    const size_t hosts = (size_t)self->hosts, whole = gc_call_block(call) / (has_blocks(call) ? 1 : (size_t)lanes);
    const size_t messages = call->kind == GC_ALLREDUCE ? hosts : 1;
    const size_t rows = call->kind == GC_REDUCE_SCATTER ? 3 * hosts
                        : call->kind == GC_REDUCE       ? OWN_ROWS + CHILDREN_MAX
                                                        : messages;
    const size_t message = gc_max(whole / messages / GOOD_PIECES + LINE, GOOD_MESSAGE_BYTES);

    return messages * gc_max(gc_min(message, SCRATCH_BYTES / rows) / LINE * LINE, LINE);
}

gpucoll_status_t gc_lanes_run(struct gc_lanes *lanes, const struct gc_call *call)
{
    const struct algorithm *algorithm = &algorithms[call->kind];
    struct run run = {lanes, call, .lanes = count_lanes(lanes, call)};
    struct gc_call batch = gc_call_step(call, GC_P2P_BATCH, NULL, NULL, 0, 0);

    run.stride = lanes->count / run.lanes;
    run.lane = lane_of(&run, lanes->member);
    run.piece = choose_part(lanes, call, run.lanes) * (has_blocks(call) ? 1 : (size_t)run.lanes);
    run.pieces = (long)gc_divide_up(gc_call_block(call), run.piece);
    batch.transfers = lanes->messages;
    batch.compared = batch.deferrable = true;
    for (long round = 0; !run.status && round < run.pieces + algorithm->lag; round++) {
        run.message_count = 0;
        algorithm->list(&run, round);
        batch.transfer_count = run.message_count;
        if (batch.transfer_count)
            run.status = lanes->carrier->run(lanes->carrier, &batch);
        algorithm->meanwhile(&run, round);
        run.status = gc_engine_flush(lanes->carrier, run.status);
        if (!run.status && algorithm->then)
            algorithm->then(&run, round);
    }
    return run.status;
}

gpucoll_status_t gc_lanes_open(const struct gc_hierarchy *hierarchy, const struct gc_team *team,
                               const struct gc_team *subteam, const struct gc_backend *carrier, struct gc_lanes **lanes)
{
    struct gc_lanes *self = *lanes = gc_team_calloc(team, sizeof *self);
    const size_t hosts = (size_t)hierarchy->subteams;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    *self = (struct gc_lanes){.hierarchy = hierarchy,
                              .hosts = hierarchy->subteams,
                              .host = hierarchy->subteam,
                              .member = subteam->rank,
                              .members = subteam->size,
                              .keeps_mode = team->settings->mpi_arithmetic};
    self->count = gc_team_reduce(team, subteam->size, GC_TEAM_MIN);
    self->ranks = gc_team_calloc(team, gc_hierarchy_slot_count(hierarchy) * sizeof *self->ranks);
    self->scratch = gc_team_calloc(team, gc_max(SCRATCH_BYTES, 3 * hosts * LINE));
    self->messages = gc_team_calloc(team, 4 * hosts * sizeof *self->messages);
    self->blocks = gc_team_calloc(team, 2 * (size_t)subteam->size * sizeof *self->blocks);
    self->sources = gc_team_calloc(team, (hosts + 1) * sizeof *self->sources);
    if (!self->ranks || !self->scratch || !self->messages || !self->blocks || !self->sources)
        return GPUCOLL_ERR_MEMORY;
    for (int rank = 0; rank < team->size; rank++)
        self->ranks[hierarchy->slots[rank]] = rank;
    return carrier->open(team, &self->carrier);
}

void gc_lanes_close(struct gc_lanes *lanes)
{
    if (!lanes)
        return;
    gc_engine_close(lanes->carrier);
    free((void *)lanes->sources);
    free(lanes->blocks);
    free(lanes->messages);
    free(lanes->scratch);
    free(lanes->ranks);
    free(lanes);
}
