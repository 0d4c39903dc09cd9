/* The host's side of the p2p protocol, which ipc.h describes. */
#include "collectives/backends/ipc/ipc.h"
#include "runtime/cuda/memops.h"

enum direction { SENDS = 1, RECEIVES = 2, EITHER = SENDS | RECEIVES };

static gc_CUdeviceptr mailbox_at(const struct gc_ipc *self, int peer, bool sends)
{
    return self->flags + GC_IPC_MAILBOXES + gc_ipc_pair(self, peer, sends) * sizeof(struct gc_ipc_mailbox);
}

static size_t chunk_bytes(const struct gc_ipc *self, const struct gc_transfer *transfer)
{
    return gc_ipc_chunk_bytes(self, self->grows && transfer->tag & GC_IPC_GROWN);
}

static void begin(const struct gc_ipc *self, struct gc_chunks_job *job, bool is_awaited)
{
    job->control_block = self->control_blocks[self->team.rank];
    job->flags = self->flags;
    job->chunk_bytes[false] = (uint32_t)gc_ipc_chunk_bytes(self, false);
    job->chunk_bytes[true] = (uint32_t)gc_ipc_chunk_bytes(self, true);
    job->rank = self->team.rank;
    job->ranks = self->team.size;
    job->count = 0;
    job->is_awaited = is_awaited;
    job->resumes = job->is_last = false;
}

static gpucoll_status_t await_mailboxes(const struct gc_ipc *self, const struct gc_chunks_job *job,
                                        gpucoll_stream_t stream)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    batch.count = 0;
    for (int i = 0; !status && i < job->count; i++) {
        const struct gc_peer_message *message = &job->messages[i];

        gc_memops_wait_flag(&batch, mailbox_at(self, message->peer, message->sends),
                            message->sends ? GC_IPC_DONE : GC_IPC_READY);
        if (batch.count == GC_MEMOPS_MAX || i == job->count - 1)
            status = gc_memops_flush(&batch, stream);
    }
    return status;
}

/* Move the next chunk of each channel that goes in `direction`. */
static gpucoll_status_t move_round(const struct gc_ipc *self, const struct gc_call *call, enum direction direction)
{
    struct gc_round round = gc_call_round(call);
    struct gc_chunks_job job;
    gpucoll_status_t status;

    begin(self, &job, true);
    for (struct gc_transfer *next; (next = gc_round_next(&round)) != NULL;) {
        if (direction & (next->sends ? SENDS : RECEIVES) && (!self->siblings.exist || gc_ipc_may_enqueue(self, next))) {
            const struct gc_transfer piece = gc_transfer_cut(next, chunk_bytes(self, next));

            job.messages[job.count++] = gc_ipc_message(self, &piece);
        }
    }
    status = await_mailboxes(self, &job, call->stream);
    if (!status && job.count > 0)
        status = gc_launch_chunks(self->kernels, &job, call->stream);
    for (int i = 0; !status && self->siblings.exist && i < job.count; i++)
        gc_ipc_note_enqueued(self, gc_ipc_pair(self, job.messages[i].peer, job.messages[i].sends));
    return status;
}

/* Whether rounds would make one message of the next turn wait for another. A lone chunk waits for no receive. */
static bool turn_is_entangled(const struct gc_ipc *self, const struct gc_call *call)
{
    struct gc_round round = gc_call_round(call);
    bool has_long = false;
    int count = 0;

    for (const struct gc_transfer *next; (next = gc_round_next(&round)) != NULL; count++)
        has_long |= next->bytes > chunk_bytes(self, next);
    return call->is_p2p && has_long && count > 1;
}

static gpucoll_status_t move_as_they_come(const struct gc_ipc *self, const struct gc_call *call)
{
    const gc_CUdeviceptr doorbell = mailbox_at(self, self->team.rank, true);
    struct gc_round round = gc_call_round(call);
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_chunks_job job;
    struct gc_memops batch;
    size_t launches = 1;

    begin(self, &job, false);
    for (struct gc_transfer *next; (next = gc_round_next(&round)) != NULL; next->over = true) {
        job.messages[job.count++] = gc_ipc_message(self, next);
        launches += gc_divide_up(next->bytes, chunk_bytes(self, next)) + 1; /* the peer rings after the last, too */
    }
    batch.count = 0;
    for (; !status && launches > 0; job.resumes = true) {
        job.is_last = --launches == 0;
        if (job.resumes)
            gc_memops_wait_flag(&batch, doorbell, GC_IPC_READY);
        gc_memops_write32(&batch, doorbell, GC_IPC_DONE);
        status = gc_memops_flush(&batch, call->stream);
        if (!status)
            status = gc_launch_chunks(self->kernels, &job, call->stream);
    }
    return status;
}

static gpucoll_status_t advance(const struct gc_ipc *self, const struct gc_call *call)
{
    gpucoll_status_t status;

    if (self->siblings.exist) {
        status = gc_ipc_await_other_end(self, call);
        return status ? status : move_round(self, call, EITHER);
    }
    if (turn_is_entangled(self, call))
        return move_as_they_come(self, call);
    status = move_round(self, call, SENDS);
    return status ? status : move_round(self, call, RECEIVES);
}

gpucoll_status_t gc_ipc_p2p(struct gc_ipc *self, const struct gc_call *call)
{
    struct gc_round left = gc_call_round(call);
    gpucoll_status_t status = GPUCOLL_OK;

    if (self->grows)
        gc_ipc_grow_chunks(self, call);
    for (; !status && gc_round_next(&left); left = gc_call_round(call))
        status = advance(self, call);
    return status;
}
