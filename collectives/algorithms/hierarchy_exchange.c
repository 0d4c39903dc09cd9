/*
 * Gathers, scatters and all-to-alls through a hierarchy's leaders. Every rank makes these calls and knows all their
 * sizes, so a leader can pass on its subteam's blocks. They go a piece of each block at a time.
 */
#include "collectives/algorithms/hierarchy.h"

/* The same part of every block. */
struct piece {
    struct gc_hierarchy *self;
    struct gc_call call; /* on that part alone, but the blocks are still `whole->count` apart */
    const struct gc_call *whole;
    size_t bytes, row; /* of one slot, and of one subteam's */
    gpucoll_status_t status;
};

static void run_inside(struct piece *piece, enum gc_kind kind, const void *send, void *recv, size_t slots, int root)
{
    gc_hierarchy_step(&piece->status, piece->self->inner,
                      gc_call_step(&piece->call, kind, send, recv, slots * piece->call.count, root));
}

static void run_between(struct piece *piece, int messages)
{
    struct gc_call batch = gc_call_step(&piece->call, GC_P2P_BATCH, NULL, NULL, 0, 0);

    batch.transfers = piece->self->messages;
    batch.transfer_count = messages;
    gc_hierarchy_step(&piece->status, piece->self->outer, batch);
}

static void copy_slots(struct piece *piece, const void *blocks, bool back)
{
    if (!piece->status)
        piece->status = gc_hierarchy_copy_slots(piece->self, piece->whole, blocks, piece->call.count, back);
}

static void copy_rows(struct piece *piece, struct gc_rows to, struct gc_rows from, int rows, size_t slots)
{
    if (!piece->status)
        piece->status = gc_workspace_move(&piece->self->workspace, to, from, rows, slots * piece->call.count, 1,
                                          piece->call.stream);
}

/* Row `index` of `rows`, as a message to or from the leader of `subteam`. */
static struct gc_transfer row_message(const struct piece *piece, char *rows, int index, int subteam, bool sends)
{
    return (struct gc_transfer){rows + (size_t)index * piece->row, piece->row, piece->call.signature, subteam,
                                .sends = sends};
}

/* Move each subteam's row of the scratch from its leader to that of the subteam `root`, or the other way. */
static void move_rows(struct piece *piece, int root, bool to_root)
{
    const struct gc_hierarchy *self = piece->self;
    char *rows = self->workspace.scratch;
    int count = 0;

    if (self->subteam != root)
        self->messages[count++] = row_message(piece, rows, self->subteam, root, to_root);
    for (int subteam = 0; self->subteam == root && subteam < self->subteams; subteam++)
        if (subteam != root)
            self->messages[count++] = row_message(piece, rows, subteam, subteam, !to_root);
    gc_transfers_sort(self->messages, count, self->subteam, self->subteams);
    run_between(piece, count);
}

static void gather(struct piece *piece)
{
    const struct gc_hierarchy *self = piece->self;
    const struct gc_call *call = &piece->call;
    const struct gc_hierarchy_place root = gc_hierarchy_locate(self, call->root);
    char *slots = self->workspace.scratch;

    run_inside(piece, GC_GATHER, call->send, slots + (size_t)self->subteam * piece->row, 1, 0);
    move_rows(piece, root.subteam, true);
    if (root.subteam == self->subteam && root.member > 0)
        run_inside(piece, GC_BROADCAST, slots, slots, gc_hierarchy_slot_count(self), 0);
    if (self->rank == call->root)
        copy_slots(piece, call->recv, true);
}

static void scatter(struct piece *piece)
{
    const struct gc_hierarchy *self = piece->self;
    const struct gc_call *call = &piece->call;
    const struct gc_hierarchy_place root = gc_hierarchy_locate(self, call->root);
    char *slots = self->workspace.scratch;

    if (self->rank == call->root)
        copy_slots(piece, call->send, false);
    if (root.subteam == self->subteam && root.member > 0)
        run_inside(piece, GC_BROADCAST, slots, slots, gc_hierarchy_slot_count(self), root.member);
    move_rows(piece, root.subteam, false);
    run_inside(piece, GC_SCATTER, slots + (size_t)self->subteam * piece->row, call->recv, 1, 0);
}

/* On a leader. `out` has a row for each member of ours and each subteam, and `in` for each subteam and its members. */
static void exchange_rows(struct piece *piece, char *out, char *in)
{
    const struct gc_hierarchy *self = piece->self;
    const size_t own = (size_t)self->subteam * piece->row, width = (size_t)self->width;
    int count = 0;

    for (int distance = 1; distance < self->subteams; distance++) {
        const int to = (self->subteam + distance) % self->subteams,
                  from = (self->subteam + self->subteams - distance) % self->subteams;

        for (int member = 0; member < self->width; member++)
            self->messages[count++] = row_message(piece, out, member * self->subteams + to, to, true);
        for (int member = 0; member < self->width; member++)
            self->messages[count++] = row_message(piece, in, from * self->width + member, from, false);
    }
    copy_rows(piece, (struct gc_rows){in + own * width, piece->row, piece->call.type},
              (struct gc_rows){out + own, (size_t)self->subteams * piece->row, piece->call.type}, self->width, width);
    run_between(piece, count);
}

/* The leader gathers its members' slots, exchanges rows with the other leaders, transposes, and scatters. */
static void alltoall(struct piece *piece)
{
    const struct gc_hierarchy *self = piece->self;
    const size_t slots = gc_hierarchy_slot_count(self), width = (size_t)self->width;
    char *by_sender = self->workspace.scratch, *by_member = by_sender + slots * piece->row;

    copy_slots(piece, piece->call.send, false);
    run_inside(piece, GC_GATHER, self->workspace.scratch, by_member, slots, 0);
    if (self->outer)
        exchange_rows(piece, by_member, by_sender);
    for (size_t member = 0; self->outer && member < width; member++)
        copy_rows(piece, (struct gc_rows){by_member + member * slots * piece->bytes, piece->bytes, piece->call.type},
                  (struct gc_rows){by_sender + member * piece->bytes, piece->row, piece->call.type}, (int)slots, 1);
    run_inside(piece, GC_SCATTER, by_member, self->workspace.scratch, slots, 0);
    copy_slots(piece, piece->call.recv, true);
}

gpucoll_status_t gc_hierarchy_exchange(struct gc_hierarchy *self, const struct gc_call *call)
{
    const size_t slots = call->kind == GC_ALLTOALL ? gc_hierarchy_alltoall_slots(self) : gc_hierarchy_slot_count(self);
    const size_t size = gc_types[call->type].size, most = gc_workspace_fit(&self->workspace, slots, call->type);
    void (*const move)(struct piece *) = call->kind == GC_GATHER    ? gather
                                         : call->kind == GC_SCATTER ? scatter
                                                                    : alltoall;
    struct piece piece = {self, .whole = call};

    for (size_t done = 0; !piece.status && done < call->count; done += most) {
        piece.call = gc_call_step(call, call->kind, gc_offset(call->send, done * size),
                                  gc_offset(call->recv, done * size), gc_min(most, call->count - done), call->root);
        piece.call.in_place = false;
        piece.bytes = gc_call_block(&piece.call);
        piece.row = (size_t)self->width * piece.bytes;
        move(&piece);
    }
    return piece.status;
}
