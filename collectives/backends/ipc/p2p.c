/* The host's side of the p2p protocol, which ipc.h describes. */
#include "collectives/backends/ipc/ipc.h"
#include "runtime/cuda/memops.h"

/* Memory operations that go to the stream whenever the batch is full. It keeps the first failure. */
struct op_queue {
    struct gc_memops batch;
    gpucoll_stream_t stream;
    gpucoll_status_t status;
};

static void flush(struct op_queue *queue)
{
    if (!queue->status)
        queue->status = gc_memops_flush(&queue->batch, queue->stream);
    queue->batch.count = 0;
}

static struct gc_memops *room_in(struct op_queue *queue)
{
    if (queue->batch.count == GC_MEMOPS_MAX)
        flush(queue);
    return &queue->batch;
}

static gc_CUdeviceptr mailbox_at(const struct gc_ipc *self, uint32_t index)
{
    return self->flags + GC_IPC_MAILBOXES + index * sizeof(struct gc_ipc_mailbox);
}

/* Send one chunk to each peer, or receive one from each. Returns how many transfers that finished. */
static int move_chunks(const struct gc_ipc *self, const struct gc_call *call, bool sends, struct op_queue *queue)
{
    const int ranks = self->team.size;
    struct gc_round round = gc_call_round(call);
    struct gc_list_job job = {.mailboxes = sends ? 0 : mailbox_at(self, 0), .mailbox_count = ranks * ranks};
    int finished = 0;

    for (struct gc_transfer *next; (next = gc_round_next(&round)) != NULL;) {
        if (next->sends != sends)
            continue;

        const bool grown = next->tag & GC_IPC_GROWN;
        const struct gc_transfer piece = gc_transfer_cut(next, gc_ipc_chunk_bytes(self, grown));
        const uint32_t mailbox = gc_ipc_pair(self, &piece);
        const uint64_t ours = gc_address(piece.buffer), chunk = gc_ipc_chunk(self, &piece, grown);

        if (!queue->status && self->siblings.exist)
            queue->status = gc_ipc_await_turn(self, &piece);
        gc_memops_wait_flag(room_in(queue), mailbox_at(self, mailbox), sends ? GC_IPC_DONE : GC_IPC_READY);
        gc_memops_write64(room_in(queue),
                          mailbox_at(self, mailbox) + (sends ? offsetof(struct gc_ipc_mailbox, sent)
                                                             : offsetof(struct gc_ipc_mailbox, expected)),
                          piece.tag);
        job.items[job.count++] =
            (struct gc_list_item){sends ? chunk : ours, sends ? ours : chunk, (uint32_t)piece.bytes, mailbox};
        finished += next->over;
    }
    flush(queue);
    if (!queue->status)
        queue->status = gc_launch_list(self->kernels, &job, call->stream);
    for (int i = 0; i < job.count; i++)
        gc_memops_write32(room_in(queue), mailbox_at(self, job.items[i].mailbox), sends ? GC_IPC_READY : GC_IPC_DONE);
    if (self->siblings.exist) {
        flush(queue);
        for (int i = 0; !queue->status && i < job.count; i++)
            gc_ipc_end_turn(self, job.items[i].mailbox);
    }
    return finished;
}

gpucoll_status_t gc_ipc_p2p(struct gc_ipc *self, const struct gc_call *call)
{
    struct op_queue queue = {.stream = call->stream};

    if (self->grows)
        gc_ipc_grow_chunks(self, call);
    for (int left = call->transfer_count; !queue.status && left > 0;) {
        left -= move_chunks(self, call, true, &queue);
        left -= move_chunks(self, call, false, &queue);
    }
    flush(&queue);
    return queue.status;
}
