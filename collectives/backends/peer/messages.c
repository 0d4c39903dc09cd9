/* The host's side of messages in the peer kernels: listing a batch, in as few launches as hold it. */
#include <string.h>

#include "collectives/backends/peer/peer.h"

enum { SLOT_BYTES = 32 << 10, ALIGNMENT = 16 };

struct listing {
    struct gc_messages_job job;
    uint8_t last[2][GC_IPC_RANKS]; /* the latest message on each channel */
    bool has_large;
};

static uint32_t slot_bytes(const struct gc_ipc *self, bool grown)
{
    const size_t room = gc_ipc_chunk_bytes(self, grown) / GC_PEER_SLOTS / (size_t)self->lanes;

    return (uint32_t)gc_min(room / ALIGNMENT * ALIGNMENT, SLOT_BYTES);
}

static void begin(const struct gc_ipc *self, struct listing *listing)
{
    listing->job.batch = (struct gc_batch_job){
        .control_block = self->control_blocks[self->team.rank],
        .flags = self->flags,
        .slot_bytes = {slot_bytes(self, false), slot_bytes(self, true)},
        .rank = self->team.rank,
        .ranks = self->team.size,
        .lanes = 1,
        .most_lanes = self->lanes,
    };
    memset(listing->last, GC_PEER_MESSAGES, sizeof listing->last);
    listing->has_large = false;
}

static void add(const struct gc_ipc *self, struct listing *listing, struct gc_transfer *transfer)
{
    struct gc_batch_job *batch = &listing->job.batch;
    struct gc_peer_message message = gc_ipc_message(self, transfer);
    const int32_t lanes =
        (int32_t)gc_min(gc_divide_up(transfer->bytes, batch->slot_bytes[message.grown]), (size_t)self->lanes);
    uint8_t *last = &listing->last[transfer->sends][transfer->peer];

    message.follows = *last;
    listing->job.messages[batch->count] = message;
    *last = (uint8_t)batch->count++;
    batch->lanes = lanes > batch->lanes ? lanes : batch->lanes;
    listing->has_large |= transfer->bytes >= GC_PEER_GATED_BYTES;
    transfer->over = true;
}

static gpucoll_status_t launch(const struct gc_ipc *self, struct listing *listing, gpucoll_stream_t stream)
{
    struct gc_batch_job *batch = &listing->job.batch;
    const int32_t lanes = batch->lanes;
    gpucoll_status_t status = GPUCOLL_OK;

    if (listing->has_large) {
        batch->lanes = batch->is_gate = 1;
        status = gc_launch_messages(self->kernels, &listing->job, stream);
    }
    batch->lanes = lanes;
    batch->is_gate = false;
    batch->follows_gate = listing->has_large;
    return status ? status : gc_launch_messages(self->kernels, &listing->job, stream);
}

/* A turn is the next message of each channel. They may depend on each other, so they go in the same launch. */
static int count_turn(const struct gc_call *call)
{
    struct gc_round round = gc_call_round(call);
    int count = 0;

    while (gc_round_next(&round))
        count++;
    return count;
}

gpucoll_status_t gc_peer_messages(struct gc_ipc *self, const struct gc_call *call)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct listing listing;

    if (self->grows)
        gc_ipc_grow_chunks(self, call);
    for (int count = count_turn(call); !status && count > 0;) {
        begin(self, &listing);
        listing.job.batch.times = self->times;
        self->times = 0;
        for (; count > 0 && listing.job.batch.count + count <= GC_PEER_MESSAGES; count = count_turn(call)) {
            struct gc_round round = gc_call_round(call);

            for (struct gc_transfer *next; (next = gc_round_next(&round)) != NULL;)
                add(self, &listing, next);
        }
        status = launch(self, &listing, call->stream);
    }
    return status;
}
