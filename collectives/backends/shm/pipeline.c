/*
 * The even collectives on any buffer.
 *
 * one-shot  Each sender puts its piece in its slot, and each receiver reads what it needs.
 * scatter   Each sender gives every rank a piece of that rank's block.
 * two-shot  For a large reduction; see two_shot.c.
 * chain     For a long scan; see chain.c.
 */
#include "collectives/backends/shm/pipe.h"

enum {
    ONE_SHOT_READS_MAX = 32 << 10,    /* what each rank may read, before two-shot is worth its second step */
    CROWDED_ROOT_READS_MAX = 1 << 20, /* or one rank alone, where the others have no CPU to help on */
};

/* Deliver one piece from shm->sources, for a call in which every rank sends. */
static inline void deliver(const struct gc_pipe *pipe, struct gc_extent piece)
{
    const struct gc_shm *shm = pipe->shm;
    char *recv = (char *)pipe->call->recv + piece.offset;

    if (pipe->shape.flow.from == GC_ALL)
        gc_shm_combine(shm, pipe->call, recv, gc_call_sources(pipe->call, shm->rank, shm->ranks), piece.bytes,
                       pipe->bypass);
    else
        for (int rank = 0; rank < shm->ranks; rank++)
            gc_shm_copy(recv + (size_t)rank * pipe->shape.block, shm->sources[rank], piece.bytes, pipe->bypass);
}

static inline void fill_one_shot(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_extent piece = gc_pipe_piece(pipe, index, pipe->shape.block);
    const int unread = gc_call_scans(pipe->call) ? pipe->shm->ranks - 1 : pipe->shape.flow.to; /* by any other rank */

    if (piece.bytes && pipe->shape.sends && pipe->shm->rank != unread)
        gc_adaptive_copy(pipe->tuner, gc_pipe_slot(pipe, pipe->shm->rank, index, piece.bytes),
                         (const char *)pipe->call->send + piece.offset, piece.bytes);
}

static inline void read_one_shot(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;
    const struct gc_extent piece = gc_pipe_piece(pipe, index, pipe->shape.block);
    const char *own = gc_offset(pipe->call->send, piece.offset);
    const int root = pipe->shape.flow.from;

    if (!piece.bytes || !pipe->shape.receives)
        return;
    if (root >= 0) {
        gc_shm_copy((char *)pipe->call->recv + piece.offset,
                    root == shm->rank ? own : gc_pipe_slot(pipe, root, index, piece.bytes), piece.bytes, pipe->bypass);
        return;
    }
    for (int rank = 0; rank < shm->ranks; rank++)
        shm->sources[rank] = gc_pipe_slot(pipe, rank, index, piece.bytes);
    shm->sources[shm->rank] = own;
    deliver(pipe, piece);
}

static inline void fill_scatter(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;
    const struct gc_extent piece = gc_pipe_piece(pipe, index, pipe->shape.block);

    for (int to = 0; pipe->shape.sends && to < shm->ranks; to++)
        if (to != shm->rank)
            gc_adaptive_copy(pipe->tuner, gc_pipe_cell(pipe, shm->rank, to, index),
                             (const char *)pipe->call->send + (size_t)to * pipe->shape.block + piece.offset,
                             piece.bytes);
}

static inline void read_scatter(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_extent piece = gc_pipe_piece(pipe, index, pipe->shape.block);
    const int rank = pipe->shm->rank, root = pipe->shape.flow.from;
    const char *own = gc_offset(pipe->call->send, (size_t)rank * pipe->shape.block + piece.offset);

    if (root >= 0) {
        gc_shm_copy((char *)pipe->call->recv + piece.offset, root == rank ? own : gc_pipe_cell(pipe, root, rank, index),
                    piece.bytes, pipe->bypass);
        return;
    }
    gc_pipe_find_cells(pipe, index, own);
    deliver(pipe, piece);
}

/* With a tree, ranks that all read every slot would undo what it saves. */
static inline bool takes_two_shots(const struct gc_shm *self, const struct gc_shape *shape)
{
    const size_t reads = shape->block * (size_t)(self->ranks - 1);

    if (shape->flow.from != GC_ALL || self->ranks == 2)
        return false;
    if (self->is_crowded)
        return reads > (shape->flow.to == GC_ALL ? ONE_SHOT_READS_MAX : CROWDED_ROOT_READS_MAX);
    return reads > (shape->flow.to == GC_ALL && gc_shm_has_tree(self) ? 0 : ONE_SHOT_READS_MAX);
}

gpucoll_status_t gc_shm_pipeline(struct gc_shm *self, const struct gc_call *call)
{
    struct gc_pipe pipe = {self, call, gc_call_shape(call, self->rank, self->ranks), .first = self->next};
    const size_t block = pipe.shape.block;

    pipe.bypass = gc_shm_bypasses(self, call, &pipe.shape);
    if (block >= GC_ADAPTIVE_COPY_MIN_BYTES && self->ranks == 2 &&
        (pipe.shape.flow.from >= 0 || pipe.shape.flow.to >= 0 || gc_call_scans(call)))
        pipe.tuner = &self->tuner;
    if (pipe.shape.flow.to == GC_EACH && block) {
        gc_pipe_cut_for_cells(&pipe);
        return gc_pipe_run(self, &pipe, pipe.pieces, fill_scatter, read_scatter);
    }
    if (takes_two_shots(self, &pipe.shape))
        return gc_shm_suits_chain(self, call)
                   ? gc_shm_chain(self, &pipe)
                   : gc_shm_two_shot(self, &pipe, (struct gc_extent){0, pipe.shape.receives ? block : 0});
    gc_pipe_cut(&pipe, self->piece_bytes);
    return gc_pipe_run(self, &pipe, pipe.pieces, fill_one_shot, read_one_shot);
}
