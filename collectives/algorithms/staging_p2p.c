/*
 * Staging a batch of sends and receives. staging.h has the protocol.
 *
 * A step is a send to the rank at some distance ahead and a receive from the rank as far behind, in the two halves of a
 * slot. All ranks take the first step of every distance, then the second, and so on, so that none waits for a step that
 * comes later.
 */
#include "collectives/algorithms/staging.h"

static gpucoll_status_t serve_step(struct gc_staging *self, size_t index, bool *last)
{
    const struct gc_staging_p2p_step *step = &self->control->p2p_steps[index % GC_STAGING_SLOTS];
    struct gc_transfer transfers[2];
    struct gc_call call = {.kind = GC_P2P_BATCH, .transfers = transfers, .stream = GPUCOLL_HOST};
    gpucoll_status_t status = gc_staging_await(self, index);

    if (status)
        return status;
    for (size_t half = 0; half < 2; half++)
        if (step->halves[half].peer >= 0)
            transfers[call.transfer_count++] = (struct gc_transfer){
                gc_staging_slot(self, index) + half * GC_STAGING_PIECE_BYTES, step->halves[half].bytes,
                step->tags[half], step->halves[half].peer, .sends = half == 0};
    *last = step->halves[0].last;
    return gc_staging_run_step(self, index, &call);
}

gpucoll_status_t gc_staging_serve_p2p(struct gc_staging *self)
{
    gpucoll_status_t status = GPUCOLL_OK;
    bool last = false;

    for (size_t index = 0; !status && !last; index++)
        status = serve_step(self, index, &last);
    return status;
}

/* Where a p2p batch has got to. */
struct cursor {
    const struct gc_call *call;
    struct gc_round round;
    int left;                                     /* transfers that are not over */
    struct gc_transfer awaited[GC_STAGING_SLOTS]; /* the receive of each step in flight */
};

static void next_step(const struct gc_staging *self, struct cursor *cursor, struct gc_transfer halves[2])
{
    struct gc_transfer *heads[2] = {gc_round_next(&cursor->round)};
    struct gc_round ahead;

    if (!heads[0]) {
        cursor->round.next = cursor->call->transfers;
        heads[0] = gc_round_next(&cursor->round);
    }
    ahead = cursor->round;
    heads[1] = gc_round_next(&ahead);
    if (heads[1] && gc_transfer_distance(heads[1], self->rank, self->ranks) ==
                        gc_transfer_distance(heads[0], self->rank, self->ranks))
        cursor->round = ahead;
    else
        heads[1] = NULL;
    halves[0] = halves[1] = (struct gc_transfer){.peer = -1};
    for (int i = 0; i < 2 && heads[i]; i++) {
        halves[!heads[i]->sends] = gc_transfer_cut(heads[i], GC_STAGING_PIECE_BYTES);
        cursor->left -= heads[i]->over;
    }
}

static gpucoll_status_t copy_in(struct gc_staging *self, struct cursor *cursor, size_t index, struct gc_memops *batch)
{
    const struct gc_staging_p2p_step *step = &self->control->p2p_steps[index % GC_STAGING_SLOTS];
    gpucoll_stream_t stream = cursor->call->stream;
    gpucoll_status_t status = gc_memops_flush(batch, stream);
    struct gc_transfer halves[2];

    next_step(self, cursor, halves);
    cursor->awaited[index % GC_STAGING_SLOTS] = halves[1];
    if (!status)
        status = gc_staging_copy(gc_staging_slot(self, index), halves[0].buffer, halves[0].bytes, stream);
    if (index == 0)
        gc_memops_write64(batch, gc_staging_address(self, &self->control->header),
                          (union gc_staging_header){.kind = GC_P2P_BATCH}.bits);
    for (int half = 0; half < 2; half++) {
        const union gc_staging_half word = {
            .peer = halves[half].peer, .bytes = halves[half].bytes, .last = cursor->left == 0};

        gc_memops_write64(batch, gc_staging_address(self, &step->halves[half]), word.bits);
        if (word.peer >= 0)
            gc_memops_write64(batch, gc_staging_address(self, &step->tags[half]), halves[half].tag);
    }
    gc_memops_write32(batch, gc_staging_address(self, gc_staging_flag(self, index)), GC_STAGING_READY);
    return status;
}

static gpucoll_status_t copy_out(struct gc_staging *self, const struct cursor *cursor, size_t index,
                                 struct gc_memops *batch)
{
    const struct gc_transfer *awaited = &cursor->awaited[index % GC_STAGING_SLOTS];
    gpucoll_stream_t stream = cursor->call->stream;
    const bool serves = gc_staging_caller_serves(self, cursor->call);
    gpucoll_status_t status = serves ? gc_memops_flush(batch, stream) : GPUCOLL_OK;

    if (!status && serves)
        status = serve_step(self, index, &(bool){false});
    gc_memops_wait_flag(batch, gc_staging_address(self, gc_staging_flag(self, index)), GC_STAGING_DONE);
    if (!status)
        status = gc_memops_flush(batch, stream);
    return status ? status
                  : gc_staging_copy(awaited->buffer, gc_staging_slot(self, index) + GC_STAGING_PIECE_BYTES,
                                    awaited->bytes, stream);
}

gpucoll_status_t gc_staging_enqueue_p2p(struct gc_staging *self, const struct gc_call *call, struct gc_memops *batch)
{
    struct cursor cursor = {call, gc_call_round(call), .left = call->transfer_count};
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t sent = 0, received = 0; !status && (cursor.left || received < sent);) {
        if (cursor.left && sent < received + GC_STAGING_SLOTS)
            status = copy_in(self, &cursor, sent++, batch);
        else
            status = copy_out(self, &cursor, received++, batch);
    }
    return status;
}
