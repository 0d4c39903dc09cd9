/*
 * Sends and receives through shared memory. They involve only the ranks at their two ends.
 *
 * Each channel is a ring of chunks, which are laid out like slots. The sender fills the next chunk, and stores its
 * number (release) beside the message's tag. The receiver waits for that number (acquire), compares the tag, copies the
 * chunk out, and stores how many it has received (release) at the start of the ring. The sender reads that count
 * (acquire) only when the ring seems full.
 */
#include "collectives/backends/shm/shm.h"

static inline struct gc_shm_slot *next_chunk(const struct gc_shm *self, const struct gc_shm_channel *channel)
{
    return (struct gc_shm_slot *)(channel->ring + GC_SHM_SPACING +
                                  channel->count % GC_SHM_RING_CHUNKS * (GC_SHM_SPACING + self->chunk_bytes));
}

static inline char *data_of(struct gc_shm_slot *chunk, size_t bytes)
{
    return bytes <= sizeof chunk->inline_data ? chunk->inline_data : chunk->data;
}

static inline _Atomic uint32_t *received_of(const struct gc_shm_channel *channel)
{
    return (_Atomic uint32_t *)channel->ring;
}

/* What a transfer waits for: a word that the peer must change, and its present value. */
struct blocker {
    const _Atomic uint32_t *word;
    uint32_t seen;
    int peer;
};

static inline bool send_chunk(struct gc_shm *self, struct gc_transfer *transfer, struct blocker *blocker)
{
    struct gc_shm_channel *channel = &self->peers[transfer->peer].to;
    struct gc_shm_slot *chunk = next_chunk(self, channel);
    struct gc_transfer piece;

    if (channel->count - channel->received == GC_SHM_RING_CHUNKS)
        channel->received = atomic_load_explicit(received_of(channel), memory_order_acquire);
    if (channel->count - channel->received == GC_SHM_RING_CHUNKS) {
        *blocker = (struct blocker){received_of(channel), channel->received, transfer->peer};
        return false;
    }
    piece = gc_transfer_cut(transfer, self->chunk_bytes);
    if (piece.bytes)
        gc_adaptive_copy(&channel->tuner, data_of(chunk, piece.bytes), piece.buffer, piece.bytes);
    chunk->signature = piece.tag;
    atomic_store_explicit(&chunk->step, ++channel->count, memory_order_release);
    gc_wake(&chunk->step, self->peers[self->rank].sleepers);
    return true;
}

static inline bool receive_chunk(struct gc_shm *self, struct gc_transfer *transfer, struct blocker *blocker,
                                 gpucoll_status_t *status)
{
    struct gc_shm_channel *channel = &self->peers[transfer->peer].from;
    struct gc_shm_slot *chunk = next_chunk(self, channel);
    const uint32_t number = atomic_load_explicit(&chunk->step, memory_order_acquire);
    struct gc_transfer piece;

    if (number != channel->count + 1) {
        *blocker = (struct blocker){&chunk->step, number, transfer->peer};
        return false;
    }
    if (chunk->signature != transfer->tag) {
        *status = gc_call_refuse(chunk->signature, self->comm_ranks[transfer->peer], transfer->tag,
                                 self->comm_ranks[self->rank], self->fault);
        return true;
    }
    piece = gc_transfer_cut(transfer, self->chunk_bytes);
    if (piece.bytes)
        gc_shm_copy(piece.buffer, data_of(chunk, piece.bytes), piece.bytes, transfer->bytes > self->cache_bytes);
    atomic_store_explicit(received_of(channel), ++channel->count, memory_order_release);
    gc_wake(received_of(channel), self->peers[self->rank].sleepers);
    return true;
}

/* Both ends commit a ring's memory, since either may be the first to touch it. */
static gpucoll_status_t open_channel(struct gc_shm *self, const struct gc_transfer *transfer)
{
    struct gc_shm_peer *peer = &self->peers[transfer->peer];
    struct gc_shm_channel *channel = transfer->sends ? &peer->to : &peer->from;

    if (channel->ring)
        return GPUCOLL_OK;
    channel->ring = transfer->sends ? gc_shm_find_ring(self, self->rank, transfer->peer)
                                    : gc_shm_find_ring(self, transfer->peer, self->rank);
    return gc_shm_segment_commit(channel->ring, gc_shm_ring_bytes(self));
}

gpucoll_status_t gc_shm_p2p(struct gc_shm *self, const struct gc_call *call)
{
    struct gc_wait wait = {.fault = self->fault};
    gpucoll_status_t status = GPUCOLL_OK;

    for (int i = 0; !status && i < call->transfer_count; i++)
        status = open_channel(self, &call->transfers[i]);
    for (int left = call->transfer_count; !status && left > 0;) {
        struct gc_round round = gc_call_round(call);
        struct blocker blocker = {0};
        bool moved = false;

        for (struct gc_transfer *next; !status && (next = gc_round_next(&round)) != NULL;) {
            /* Short messages follow each other in one round, as long as the ring lets them. */
            for (bool goes_on = true; goes_on; next++) {
                moved |= next->sends ? send_chunk(self, next, &blocker) : receive_chunk(self, next, &blocker, &status);
                left -= next->over;
                goes_on = next->over && next + 1 < round.next;
            }
        }
        if (moved) {
            wait = (struct gc_wait){.fault = self->fault};
            continue;
        }
        wait.stalled = call->is_p2p ? self->fault->stalled : NULL;
        wait.word = blocker.word;
        wait.sleepers = self->peers[blocker.peer].sleepers;
        wait.absent = &self->comm_ranks[blocker.peer];
        status = gc_backoff(&wait, blocker.seen);
    }
    return status;
}
