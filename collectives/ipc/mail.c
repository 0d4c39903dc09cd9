/* The host's side of the mail protocol, which ipc.h describes. */
#include "collectives/ipc/ipc.h"
#include "runtime/memops.h"

/* A batch that puts itself in the stream whenever it is full, and keeps the first failure. */
struct orders {
    struct gc_memops batch;
    gpucoll_stream_t stream;
    gpucoll_status_t status;
};

static void flush(struct orders *orders)
{
    if (!orders->status)
        orders->status = gc_memops_flush(&orders->batch, orders->stream);
    orders->batch.count = 0;
}

static struct gc_memops *room_in(struct orders *orders)
{
    if (orders->batch.count == GC_MEMOPS_MAX)
        flush(orders);
    return &orders->batch;
}

static gc_CUdeviceptr box_at(const struct gc_ipc *self, uint32_t index)
{
    return self->flags + GC_IPC_BOXES + index * sizeof(struct gc_ipc_box);
}

/* Move one letter on every channel that `sends`, or on every other. Returns how many transfers that finished. */
static int move_letters(const struct gc_ipc *self, const struct gc_call *call, bool sends, struct orders *orders)
{
    const int rank = self->team.rank, ranks = self->team.size;
    struct gc_round round = {call->transfers, call->transfers + call->transfer_count};
    struct gc_list_job job = {.boxes = sends ? 0 : box_at(self, 0), .box_count = ranks * ranks};
    int finished = 0;

    for (struct gc_transfer *next; (next = gc_round_next(&round)) != NULL;) {
        if (next->sends != sends)
            continue;

        const struct gc_transfer piece = gc_transfer_cut(next, self->letter_bytes);
        const int from = sends ? rank : piece.peer, to = sends ? piece.peer : rank;
        const uint32_t box = (uint32_t)(from * ranks + to);
        const uint64_t ours = gc_address(piece.buffer), letter = self->boards[from] + GC_IPC_SCRATCH +
                                                                 self->scratch_bytes +
                                                                 (size_t)(to - (to > from)) * self->letter_bytes;

        gc_memops_wait_flag(room_in(orders), box_at(self, box), sends ? GC_IPC_DONE : GC_IPC_READY);
        gc_memops_write64(room_in(orders),
                          box_at(self, box) +
                              (sends ? offsetof(struct gc_ipc_box, sent) : offsetof(struct gc_ipc_box, expected)),
                          piece.tag);
        job.items[job.count++] =
            (struct gc_list_item){sends ? letter : ours, sends ? ours : letter, (uint32_t)piece.bytes, box};
        finished += next->over;
    }
    flush(orders);
    if (!orders->status)
        orders->status = gc_launch_list(self->kernels, &job, call->stream);
    for (int i = 0; i < job.count; i++)
        gc_memops_write32(room_in(orders), box_at(self, job.items[i].box), sends ? GC_IPC_READY : GC_IPC_DONE);
    return finished;
}

gpucoll_status_t gc_ipc_exchange(const struct gc_ipc *self, const struct gc_call *call)
{
    struct orders orders = {.stream = call->stream};

    for (int left = call->transfer_count; !orders.status && left > 0;) {
        left -= move_letters(self, call, true, &orders);
        left -= move_letters(self, call, false, &orders);
    }
    flush(&orders);
    return orders.status;
}
