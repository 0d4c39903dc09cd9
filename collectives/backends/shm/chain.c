/*
 * A scan that is long beside the number of ranks. Each piece goes from rank to rank, one in each step, so a rank makes
 * one pass over its data where two-shot makes three.
 */
#include "collectives/backends/shm/pipe.h"

enum { LEAST_BYTES_PER_RANK = 24 << 10 }; /* the steps that fill and drain the chain cost as much as this saves */

bool gc_shm_suits_chain(const struct gc_shm *self, const struct gc_call *call)
{
    return gc_call_scans(call) && gc_call_block(call) >= (size_t)self->ranks * LEAST_BYTES_PER_RANK &&
           gc_partial_type(call) == call->type && call->op != GPUCOLL_AVG;
}

static void add_piece(const struct gc_pipe *pipe, struct gc_extent piece)
{
    const struct gc_shm *shm = pipe->shm;
    const struct gc_call *call = pipe->call;
    const int before = shm->rank > 0; /* sources */
    const char *prefix = before ? gc_shm_slot(shm, shm->rank - 1, shm->next - 1)->data : NULL;
    char *recv = gc_offset(call->recv, piece.offset);
    int targets = 0;

    shm->sources[0] = prefix;
    shm->sources[before] = gc_offset(call->send, piece.offset);
    if (shm->rank + 1 < shm->ranks)
        shm->targets[targets++] = gc_shm_slot(shm, shm->rank, shm->next)->data;
    if (call->kind == GC_SCAN)
        shm->targets[targets++] = recv;
    if (targets)
        gc_reduce_loop_for(call->type, call->op)(
            &(struct gc_reduction){shm->targets, shm->sources, piece.bytes / gc_types[call->type].size, targets,
                                   before + 1, .keeps_mode = shm->fault->settings->mpi_arithmetic});
    if (call->kind == GC_EXSCAN && before)
        gc_shm_copy(recv, prefix, piece.bytes, pipe->bypass);
}

gpucoll_status_t gc_shm_chain(struct gc_shm *self, struct gc_pipe *pipe)
{
    const size_t rank = (size_t)self->rank;
    gpucoll_status_t status = GPUCOLL_OK;

    gc_pipe_cut(pipe, self->piece_bytes);
    for (size_t turn = 0; !status && turn + 1 < pipe->pieces + (size_t)self->ranks; turn++) {
        status = gc_shm_meet(self, pipe->call->signature);
        if (!status && turn >= rank && turn - rank < pipe->pieces)
            add_piece(pipe, gc_pipe_piece(pipe, turn - rank, pipe->shape.block));
    }
    return status;
}
