/*
 * Large reductions and scans. Each piece is divided among the ranks, and each combines its part of everyone's input.
 * The result goes out with the next step that its owner posts, in the owner's own cell. A scan has a result for each
 * rank, and a reduce_scatterv has input in that cell too, so theirs go in the second halves of the cells.
 */
#include "collectives/backends/shm/pipe.h"

struct two_shot {
    struct gc_pipe pipe;
    struct gc_extent wanted; /* of the result; it goes to the start of recv */
};

/* Some of the last ranks may have no part. */
struct division {
    struct gc_extent piece;
    size_t part;
    int owners;
};

static struct division divide(const struct gc_pipe *pipe, size_t index)
{
    const struct gc_extent piece = gc_pipe_piece(pipe, index, pipe->shape.block);
    const size_t part = gc_round_up(gc_divide_up(piece.bytes, (size_t)pipe->shm->ranks), GC_CACHE_LINE);

    return (struct division){piece, part, part ? (int)gc_divide_up(piece.bytes, part) : 0};
}

static struct gc_extent part_of(const struct division *division, int owner)
{
    const size_t start = (size_t)owner * division->part;

    return (struct gc_extent){division->piece.offset + start, gc_min(division->part, division->piece.bytes - start)};
}

static size_t input_bytes(const struct gc_pipe *pipe)
{
    return gc_call_scans(pipe->call) || gc_call_is_list(pipe->call) ? pipe->shm->cell_bytes / 2 : pipe->shm->cell_bytes;
}

static char *result_for(const struct gc_pipe *pipe, int rank, int owner, size_t index)
{
    return gc_pipe_cell(pipe, gc_call_scans(pipe->call) ? rank : owner, owner, index) +
           (pipe->shm->cell_bytes - input_bytes(pipe));
}

/* The blocks of a reduce_scatterv count as one, and are read in order. Even this rank's own part is copied. */
static void fill_uneven(const struct gc_pipe *pipe, size_t index)
{
    const struct division division = divide(pipe, index);
    const struct gc_transfer *block = pipe->call->transfers;
    size_t at = division.piece.offset;

    for (int owner = 0; owner < division.owners; owner++) {
        char *cell = gc_pipe_cell(pipe, pipe->shm->rank, owner, index);

        for (size_t left = part_of(&division, owner).bytes, bytes; left > 0;
             left -= bytes, at += bytes, cell += bytes) {
            for (; at >= block->bytes; block++)
                at -= block->bytes;
            bytes = gc_min(left, block->bytes - at);
            memcpy(cell, block->buffer + at, bytes);
        }
    }
}

static void fill(const struct gc_pipe *pipe, size_t index)
{
    const struct division division = divide(pipe, index);
    const int rank = pipe->shm->rank;

    for (int owner = 0; owner < division.owners; owner++) {
        const struct gc_extent part = part_of(&division, owner);

        if (owner != rank)
            memcpy(gc_pipe_cell(pipe, rank, owner, index), gc_offset(pipe->call->send, part.offset), part.bytes);
    }
}

static void combine_part(const struct gc_pipe *pipe, size_t index, struct gc_extent part)
{
    const struct gc_shm *shm = pipe->shm;
    const int skipped = pipe->call->kind == GC_EXSCAN;

    gc_pipe_find_cells(pipe, index,
                       gc_call_is_list(pipe->call) ? gc_pipe_cell(pipe, shm->rank, shm->rank, index)
                                                   : gc_offset(pipe->call->send, part.offset));
    if (!gc_call_scans(pipe->call)) {
        gc_shm_combine(shm, pipe->call, result_for(pipe, shm->rank, shm->rank, index + pipe->lag), shm->ranks,
                       part.bytes, false);
        return;
    }
    for (int rank = skipped; rank < shm->ranks; rank++)
        shm->targets[rank - skipped] = result_for(pipe, rank, shm->rank, index + pipe->lag);
    gc_shm_combine_prefixes(shm, pipe->call, shm->ranks - skipped, part.bytes);
}

static void take_results(const struct two_shot *self, size_t index)
{
    const struct gc_pipe *pipe = &self->pipe;
    const struct division division = divide(pipe, index - pipe->lag);
    const size_t end = gc_min(self->wanted.offset + self->wanted.bytes, division.piece.offset + division.piece.bytes);

    for (size_t at = gc_max(self->wanted.offset, division.piece.offset), bytes; at < end; at += bytes) {
        const size_t within = (at - division.piece.offset) % division.part;
        const int owner = (int)((at - division.piece.offset) / division.part);

        bytes = gc_min(division.part - within, end - at);
        gc_shm_copy(gc_offset(pipe->call->recv, at - self->wanted.offset),
                    result_for(pipe, pipe->shm->rank, owner, index) + within, bytes, pipe->bypass);
    }
}

static void consume(const struct gc_pipe *pipe, size_t index)
{
    const struct division division = divide(pipe, index);

    if (pipe->shm->rank < division.owners)
        combine_part(pipe, index, part_of(&division, pipe->shm->rank));
    if (index >= pipe->lag)
        take_results((const struct two_shot *)pipe, index);
}

gpucoll_status_t gc_shm_two_shot(struct gc_shm *self, const struct gc_pipe *pipe, struct gc_extent wanted)
{
    struct two_shot whole = {*pipe, wanted};

    gc_pipe_cut(&whole.pipe, (size_t)self->ranks * input_bytes(pipe));
    return gc_pipe_run(self, &whole.pipe, whole.pipe.pieces + whole.pipe.lag,
                       gc_call_is_list(pipe->call) ? fill_uneven : fill, consume);
}
