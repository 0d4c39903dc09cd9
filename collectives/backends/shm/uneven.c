/* allgatherv and reduce_scatterv, in one pass. Every rank knows all their blocks, so all take the same steps. */
#include "collectives/backends/shm/pipe.h"

static void fill_gather(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_transfer *own = pipe->call->transfers;
    const struct gc_extent piece = gc_pipe_piece(pipe, index, own->bytes);

    if (piece.bytes)
        memcpy(gc_pipe_slot(pipe, pipe->shm->rank, index, piece.bytes), own->buffer + piece.offset, piece.bytes);
}

static void read_gather(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;

    for (int rank = 0; rank < shm->ranks; rank++) {
        const struct gc_transfer *block = gc_call_uneven_block(pipe->call, rank, shm->rank, shm->ranks);
        const struct gc_extent piece = gc_pipe_piece(pipe, index, block->bytes);

        if (piece.bytes)
            gc_shm_copy(block->buffer + piece.offset,
                        rank == shm->rank ? pipe->call->transfers->buffer + piece.offset
                                          : gc_pipe_slot(pipe, rank, index, piece.bytes),
                        piece.bytes, pipe->bypass);
    }
}

static void fill_scatter(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;

    for (int to = 0; to < shm->ranks; to++) {
        const struct gc_transfer *block = &pipe->call->transfers[to];
        const struct gc_extent piece = gc_pipe_piece(pipe, index, block->bytes);

        if (piece.bytes && to != shm->rank)
            memcpy(gc_pipe_cell(pipe, shm->rank, to, index), block->buffer + piece.offset, piece.bytes);
    }
}

static void read_scatter(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_transfer *own = &pipe->call->transfers[pipe->shm->rank];
    const struct gc_extent piece = gc_pipe_piece(pipe, index, own->bytes);

    if (!piece.bytes)
        return;
    gc_pipe_find_cells(pipe, index, own->buffer + piece.offset);
    gc_shm_combine(pipe->shm, pipe->call, gc_offset(pipe->call->recv, piece.offset), pipe->shm->ranks, piece.bytes,
                   pipe->bypass);
}

/* Where a few ranks would do all the combining, the blocks are reduced as one, of which each rank keeps its own. */
static gpucoll_status_t reduce_as_one(struct gc_shm *self, struct gc_pipe *pipe, size_t total)
{
    struct gc_extent wanted = {0, pipe->call->transfers[self->rank].bytes};

    for (int rank = 0; rank < self->rank; rank++)
        wanted.offset += pipe->call->transfers[rank].bytes;
    pipe->shape.block = total;
    return gc_shm_two_shot(self, pipe, wanted);
}

gpucoll_status_t gc_shm_uneven(struct gc_shm *self, const struct gc_call *call)
{
    const struct gc_uneven_sizes sizes = gc_call_uneven_sizes(call, self->rank, self->ranks);
    struct gc_pipe pipe = {self, call, {gc_kinds[call->kind].flow, .block = sizes.largest}, .first = self->next};

    pipe.bypass =
        sizes.total > self->cache_bytes && (!gc_call_reduces(call) || call->recv != call->transfers[self->rank].buffer);
    if (!gc_call_reduces(call)) {
        gc_pipe_cut(&pipe, self->piece_bytes);
        return gc_pipe_run(self, &pipe, pipe.pieces, fill_gather, read_gather);
    }
    if (self->ranks > 2 && sizes.largest > self->cell_bytes && gc_uneven_is_skewed(sizes, self->ranks))
        return reduce_as_one(self, &pipe, sizes.total);
    gc_pipe_cut_for_cells(&pipe);
    return gc_pipe_run(self, &pipe, pipe.pieces, fill_scatter, read_scatter);
}
