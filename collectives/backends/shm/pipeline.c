/*
 * The algorithms for any buffer, which copy it through shared memory a piece at a time.
 *
 * one-shot  Each sender puts its piece in its slot, and each receiver reads what it needs.
 * scatter   Each sender gives every rank a piece of that rank's block.
 * two-shot  For a large reduction: a reduce-scatter of each piece, and then an all-gather of the results.
 */
#include "collectives/backends/shm/shm.h"

enum {
    PACKED_SCATTER_MAX = 16 << 10, /* less goes in the sender's slot, where it takes fewer cache lines */
    ONE_SHOT_READS_MAX = 32 << 10, /* what each rank may read, before two-shot is worth its second step */
};

struct pipe {
    const struct gc_shm *shm;
    const struct gc_call *call;
    struct gc_shape shape;
    uint32_t first; /* step */
    size_t piece;   /* bytes of a block in each step */
    size_t pieces;
    size_t lag;                  /* the steps that a rank posts before it reads the first */
    struct gc_copy_tuner *tuner; /* if data goes one way between two ranks, where swapping slots gains nothing */
    bool packed, bypass;
};

struct span {
    size_t offset, bytes;
};

typedef void step_fn(const struct pipe *pipe, size_t index);

static inline void set_piece_size(struct pipe *pipe, size_t piece)
{
    pipe->piece = gc_min(piece, pipe->shape.block);
    pipe->pieces = pipe->shape.block <= piece ? 1 : (pipe->shape.block + piece - 1) / piece;
    pipe->lag = gc_min(pipe->pieces, 2);
}

static inline struct span piece_at(const struct pipe *pipe, size_t index)
{
    const size_t offset = index * pipe->piece;

    return (struct span){offset, gc_min(pipe->piece, pipe->shape.block - offset)};
}

/* Where `rank` puts `bytes` for a step. */
static inline char *slot_data(const struct pipe *pipe, int rank, size_t index, size_t bytes)
{
    struct gc_shm_slot *slot = gc_shm_slot(pipe->shm, rank, pipe->first + (uint32_t)index);

    return bytes <= sizeof slot->inline_data ? slot->inline_data : slot->data;
}

/* Where `from` puts its piece for `to`. */
static inline char *cell(const struct pipe *pipe, int from, int to, size_t index)
{
    const struct gc_shm *shm = pipe->shm;
    const size_t ranks = (size_t)shm->ranks, turn = (pipe->first + index) % GC_SHM_DEPTH;

    if (pipe->packed)
        return slot_data(pipe, from, index, (ranks - 1) * pipe->piece) + (size_t)(to - (to > from)) * pipe->piece;
    return shm->peers[to].inbox + (turn * ranks + (size_t)from) * shm->cell_bytes;
}

/* Combine shm->sources. */
static inline void combine(const struct pipe *pipe, void *to, size_t bytes, bool bypass)
{
    const struct gc_call *call = pipe->call;

    gc_reduce_loop_for(call->type, call->op)(&(struct gc_reduction){
        .to = &to,
        .from = pipe->shm->sources,
        .count = bytes >> __builtin_ctzl(gc_types[call->type].size),
        .targets = 1,
        .sources = gc_call_sources(call, pipe->shm->rank, pipe->shm->ranks),
        .bypass = bypass,
        .keeps_mode = pipe->shm->fault->settings->mpi_arithmetic,
    });
}

/* Deliver one piece from shm->sources, as the call's flow says. */
static inline void deliver(const struct pipe *pipe, struct span span)
{
    const struct gc_shm *shm = pipe->shm;
    char *recv = (char *)pipe->call->recv + span.offset;

    if (pipe->shape.flow.from == GC_ALL)
        combine(pipe, recv, span.bytes, pipe->bypass);
    else if (pipe->shape.flow.from != GC_EACH)
        gc_shm_copy(recv, shm->sources[pipe->shape.flow.from], span.bytes, pipe->bypass);
    else
        for (int rank = 0; rank < shm->ranks; rank++)
            gc_shm_copy(recv + (size_t)rank * pipe->shape.block, shm->sources[rank], span.bytes, pipe->bypass);
}

static inline void fill_one_shot(const struct pipe *pipe, size_t index)
{
    const struct span span = piece_at(pipe, index);
    const int unread = gc_call_scans(pipe->call) ? pipe->shm->ranks - 1 : pipe->shape.flow.to; /* by any other rank */

    if (span.bytes && pipe->shape.sends && pipe->shm->rank != unread)
        gc_adaptive_copy(pipe->tuner, slot_data(pipe, pipe->shm->rank, index, span.bytes),
                         (const char *)pipe->call->send + span.offset, span.bytes);
}

static inline void read_one_shot(const struct pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;
    const struct span span = piece_at(pipe, index);

    if (!span.bytes || !pipe->shape.receives)
        return;
    for (int rank = 0; rank < shm->ranks; rank++)
        shm->sources[rank] = slot_data(pipe, rank, index, span.bytes);
    shm->sources[shm->rank] = gc_offset(pipe->call->send, span.offset);
    deliver(pipe, span);
}

static inline void fill_scatter(const struct pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;
    const struct span span = piece_at(pipe, index);

    for (int to = 0; pipe->shape.sends && to < shm->ranks; to++)
        if (to != shm->rank)
            gc_adaptive_copy(pipe->tuner, cell(pipe, shm->rank, to, index),
                             (const char *)pipe->call->send + (size_t)to * pipe->shape.block + span.offset, span.bytes);
}

static inline void find_scattered(const struct pipe *pipe, size_t index, size_t own_offset)
{
    const struct gc_shm *shm = pipe->shm;

    for (int from = 0; from < shm->ranks; from++)
        shm->sources[from] =
            from == shm->rank ? gc_offset(pipe->call->send, own_offset) : cell(pipe, from, shm->rank, index);
}

static inline void read_scatter(const struct pipe *pipe, size_t index)
{
    const struct span span = piece_at(pipe, index);

    find_scattered(pipe, index, (size_t)pipe->shm->rank * pipe->shape.block + span.offset);
    deliver(pipe, span);
}

/* The part of a piece that `rank` combines. It may be empty. */
static struct span part_of(const struct pipe *pipe, size_t index, int rank)
{
    const struct span span = piece_at(pipe, index);
    const size_t ranks = (size_t)pipe->shm->ranks, part = gc_round_up((span.bytes + ranks - 1) / ranks, GC_CACHE_LINE);
    const size_t start = gc_min((size_t)rank * part, span.bytes);

    return (struct span){span.offset + start, gc_min(part, span.bytes - start)};
}

static void fill_two_shot(const struct pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;

    for (int to = 0; index < pipe->pieces && to < shm->ranks; to++) {
        const struct span part = part_of(pipe, index, to);

        if (to != shm->rank)
            memcpy(cell(pipe, shm->rank, to, index), (const char *)pipe->call->send + part.offset, part.bytes);
    }
}

/* A piece's result goes out with the next step that this rank posts. */
static void read_two_shot(const struct pipe *pipe, size_t index)
{
    const struct gc_shm *shm = pipe->shm;

    if (index < pipe->pieces) {
        const struct span part = part_of(pipe, index, shm->rank);

        find_scattered(pipe, index, part.offset);
        combine(pipe, slot_data(pipe, shm->rank, index + pipe->lag, part.bytes), part.bytes, false);
    }
    for (int from = 0; index >= pipe->lag && pipe->shape.receives && from < shm->ranks; from++) {
        const struct span part = part_of(pipe, index - pipe->lag, from);

        gc_shm_copy((char *)pipe->call->recv + part.offset, slot_data(pipe, from, index, part.bytes), part.bytes,
                    pipe->bypass);
    }
}

static inline __attribute__((always_inline)) gpucoll_status_t run_steps(struct gc_shm *self, const struct pipe *pipe,
                                                                        size_t steps, step_fn *fill, step_fn *consume)
{
    const uint64_t signature = pipe->call->signature;

    self->next += (uint32_t)steps;
    for (size_t posted = 0, consumed = 0; consumed < steps; consumed++) {
        gpucoll_status_t status;

        for (; posted < steps && posted < consumed + pipe->lag; posted++) {
            fill(pipe, posted);
            gc_shm_post(self, pipe->first + (uint32_t)posted, signature);
        }
        status = gc_shm_await(self, pipe->first + (uint32_t)consumed, signature);
        if (status)
            return status;
        consume(pipe, consumed);
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_shm_pipeline(struct gc_shm *self, const struct gc_call *call)
{
    const size_t others = (size_t)self->ranks - 1;
    struct pipe pipe = {self, call, gc_call_shape(call, self->rank, self->ranks), .first = self->next};
    const size_t block = pipe.shape.block;

    pipe.bypass = gc_shm_bypasses(self, call, &pipe.shape);
    if (block >= GC_ADAPTIVE_COPY_MIN_BYTES && others == 1 &&
        (pipe.shape.flow.from >= 0 || pipe.shape.flow.to >= 0 || gc_call_scans(call)))
        pipe.tuner = &self->tuner;
    if (pipe.shape.flow.to == GC_EACH && block) {
        pipe.packed = others == 1 || others * block <= PACKED_SCATTER_MAX;
        set_piece_size(&pipe, pipe.packed ? self->slot_bytes : self->cell_bytes);
        return run_steps(self, &pipe, pipe.pieces, fill_scatter, read_scatter);
    }
    if (pipe.shape.flow.from == GC_ALL && others > 1 && block > ONE_SHOT_READS_MAX / others && !gc_call_scans(call)) {
        set_piece_size(&pipe, (size_t)self->ranks * self->cell_bytes);
        return run_steps(self, &pipe, pipe.pieces + pipe.lag, fill_two_shot, read_two_shot);
    }
    set_piece_size(&pipe, self->slot_bytes);
    return run_steps(self, &pipe, pipe.pieces, fill_one_shot, read_one_shot);
}
