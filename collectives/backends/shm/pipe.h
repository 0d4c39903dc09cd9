/* A call that is copied through the slots a piece at a time: what its algorithms have in common. */
#ifndef GC_SHM_PIPE_H
#define GC_SHM_PIPE_H

#include "collectives/backends/shm/shm.h"

struct gc_pipe {
    const struct gc_shm *shm;
    const struct gc_call *call;
    struct gc_shape shape; /* of an uneven call, with its largest block */
    uint32_t first;        /* step */
    size_t piece;          /* bytes of a block in each step */
    size_t pieces;
    size_t lag;                  /* the steps that a rank posts before it reads the first */
    struct gc_copy_tuner *tuner; /* if data goes one way between two ranks, where swapping slots gains nothing */
    bool packed, bypass;
};

/* Some bytes of a block. */
struct gc_extent {
    size_t offset, bytes;
};

typedef void gc_pipe_step_fn(const struct gc_pipe *pipe, size_t index);

static inline void gc_pipe_cut(struct gc_pipe *pipe, size_t piece)
{
    pipe->piece = gc_min(piece, pipe->shape.block);
    pipe->pieces = pipe->shape.block <= piece ? 1 : (pipe->shape.block + piece - 1) / piece;
    pipe->lag = gc_min(pipe->pieces, 2);
}

/* For a call in which ranks give each other different blocks. Little goes in the sender's slot, in fewer lines. */
static inline void gc_pipe_cut_for_cells(struct gc_pipe *pipe)
{
    enum { PACKED_MAX = 16 << 10 };
    const struct gc_shm *shm = pipe->shm;
    const size_t others = (size_t)shm->ranks - 1;

    pipe->packed = others == 1 || others * pipe->shape.block <= PACKED_MAX;
    gc_pipe_cut(pipe, pipe->packed || pipe->shape.flow.from >= 0 ? shm->piece_bytes : shm->cell_bytes);
}

/* Of a block of `block` bytes, which may have ended. */
static inline struct gc_extent gc_pipe_piece(const struct gc_pipe *pipe, size_t index, size_t block)
{
    const size_t offset = gc_min(index * pipe->piece, block);

    return (struct gc_extent){offset, gc_min(pipe->piece, block - offset)};
}

/* Where `rank` puts `bytes` for a step. */
static inline char *gc_pipe_slot(const struct gc_pipe *pipe, int rank, size_t index, size_t bytes)
{
    struct gc_shm_slot *slot = gc_shm_slot(pipe->shm, rank, pipe->first + (uint32_t)index);

    return bytes <= sizeof slot->inline_data ? slot->inline_data : slot->data;
}

/* Where `from` puts its piece for `to`. A root that alone sends has all of the slot. */
static inline char *gc_pipe_cell(const struct gc_pipe *pipe, int from, int to, size_t index)
{
    const struct gc_shm *shm = pipe->shm;

    if (pipe->packed)
        return gc_pipe_slot(pipe, from, index, (size_t)(shm->ranks - 1) * pipe->piece) +
               (size_t)(to - (to > from)) * pipe->piece;
    return gc_shm_slot(shm, to, pipe->first + (uint32_t)index)->data +
           (pipe->shape.flow.from < 0 ? (size_t)from * shm->cell_bytes : 0);
}

/* Fill shm->sources with what every rank has given this one, whose own piece is at `own`. */
static inline void gc_pipe_find_cells(const struct gc_pipe *pipe, size_t index, const void *own)
{
    const struct gc_shm *shm = pipe->shm;

    for (int from = 0; from < shm->ranks; from++)
        shm->sources[from] = from == shm->rank ? own : gc_pipe_cell(pipe, from, shm->rank, index);
}

static inline __attribute__((always_inline)) gpucoll_status_t gc_pipe_run(struct gc_shm *self,
                                                                          const struct gc_pipe *pipe, size_t steps,
                                                                          gc_pipe_step_fn *fill,
                                                                          gc_pipe_step_fn *consume)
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

/* A reduction or a scan of one block among three ranks or more, of whose result this rank gets `wanted`. */
gpucoll_status_t gc_shm_two_shot(struct gc_shm *self, const struct gc_pipe *pipe, struct gc_extent wanted);

/* A scan among three ranks or more. */
bool gc_shm_suits_chain(const struct gc_shm *self, const struct gc_call *call);
gpucoll_status_t gc_shm_chain(struct gc_shm *self, struct gc_pipe *pipe);

#endif
