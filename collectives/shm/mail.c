/*
 * Exchanges through shared memory, which involve only the ranks at their two ends.
 *
 * Each channel is a ring of letters, which look like slots. The sender fills the next one, and posts its number
 * (release) beside the tag of its message. The receiver waits for that number (acquire), compares the tag, copies the
 * letter out, and stores how many it has taken (release) at the start of the ring. The sender looks there (acquire)
 * only when the ring seems full.
 */
#include "collectives/shm/shm.h"

static inline struct gc_shm_slot *letter_of(const struct gc_shm *self, const struct gc_shm_channel *channel)
{
    return (struct gc_shm_slot *)(channel->ring + GC_SHM_SPACING +
                                  channel->count % GC_SHM_LETTERS * (GC_SHM_SPACING + self->letter_bytes));
}

static inline char *contents_of(struct gc_shm_slot *letter, size_t bytes)
{
    return bytes <= sizeof letter->near ? letter->near : letter->far;
}

static inline _Atomic uint32_t *taken_of(const struct gc_shm_channel *channel)
{
    return (_Atomic uint32_t *)channel->ring;
}

/* What stops a transfer: a word of the peer's, and what it holds. */
struct obstacle {
    const _Atomic uint32_t *word;
    uint32_t seen;
    int peer;
};

static inline bool post(struct gc_shm *self, struct gc_transfer *transfer, struct obstacle *obstacle)
{
    struct gc_shm_channel *channel = &self->peers[transfer->peer].to;
    struct gc_shm_slot *letter = letter_of(self, channel);
    struct gc_transfer piece;

    if (channel->count - channel->taken == GC_SHM_LETTERS)
        channel->taken = atomic_load_explicit(taken_of(channel), memory_order_acquire);
    if (channel->count - channel->taken == GC_SHM_LETTERS) {
        *obstacle = (struct obstacle){taken_of(channel), channel->taken, transfer->peer};
        return false;
    }
    piece = gc_transfer_cut(transfer, self->letter_bytes);
    if (piece.bytes)
        gc_pen_write(&channel->pen, contents_of(letter, piece.bytes), piece.buffer, piece.bytes);
    letter->signature = piece.tag;
    atomic_store_explicit(&letter->step, ++channel->count, memory_order_release);
    gc_wake(&letter->step, self->peers[self->rank].sleepers);
    return true;
}

static inline bool take(struct gc_shm *self, struct gc_transfer *transfer, struct obstacle *obstacle,
                        gpucoll_status_t *status)
{
    struct gc_shm_channel *channel = &self->peers[transfer->peer].from;
    struct gc_shm_slot *letter = letter_of(self, channel);
    const uint32_t number = atomic_load_explicit(&letter->step, memory_order_acquire);
    struct gc_transfer piece;

    if (number != channel->count + 1) {
        *obstacle = (struct obstacle){&letter->step, number, transfer->peer};
        return false;
    }
    if (letter->signature != transfer->tag) {
        *status = gc_call_refuse(letter->signature, self->names[transfer->peer], transfer->tag, self->names[self->rank],
                                 self->health->settings->name);
        return true;
    }
    piece = gc_transfer_cut(transfer, self->letter_bytes);
    if (piece.bytes)
        gc_shm_copy(piece.buffer, contents_of(letter, piece.bytes), piece.bytes, transfer->bytes > self->cache_bytes);
    atomic_store_explicit(taken_of(channel), ++channel->count, memory_order_release);
    gc_wake(taken_of(channel), self->peers[self->rank].sleepers);
    return true;
}

gpucoll_status_t gc_shm_exchange(struct gc_shm *self, const struct gc_call *call)
{
    struct gc_wait wait = {.health = self->health};
    gpucoll_status_t status = GPUCOLL_OK;

    for (int left = call->transfer_count; !status && left > 0;) {
        struct gc_round round = {call->transfers, call->transfers + call->transfer_count};
        struct obstacle obstacle = {0};
        bool moved = false;

        for (struct gc_transfer *next; !status && (next = gc_round_next(&round)) != NULL; left -= next->over)
            moved |= next->sends ? post(self, next, &obstacle) : take(self, next, &obstacle, &status);
        if (moved) {
            wait = (struct gc_wait){.health = self->health};
            continue;
        }
        wait.stalled = call->uncounted ? self->health->stalled : NULL;
        wait.word = obstacle.word;
        wait.sleepers = self->peers[obstacle.peer].sleepers;
        wait.absent = &self->names[obstacle.peer];
        status = gc_pause(&wait, obstacle.seen);
    }
    return status;
}
