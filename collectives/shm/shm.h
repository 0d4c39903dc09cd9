/*
 * Collectives through the shared memory of one host.
 *
 * Ranks move through numbered steps. In each, a rank fills its slot and its cells in the others' inboxes, and posts
 * the step's number on the slot (release), beside the signature of its call. It takes a step by waiting for that number
 * from every rank (acquire), comparing the signatures, and only then reading. A cache line has one writer at a time.
 *
 * A rank posts step s only after it has finished taking s - 2. So whoever has seen everyone post s knows that nobody
 * still reads s - 2, and may fill the memory of s + 2, which is the same. Nothing else is ever acknowledged.
 *
 * Two ranks trade slots: for step s + 2, each fills the one that it read in step s. That slot is in its own cache by
 * then, so a line crosses between the cores once in a step and not twice. Neither may read its own slot back.
 */
#ifndef GC_SHM_H
#define GC_SHM_H

#include <string.h>

#include "collectives/engine.h"
#include "collectives/fold/fold.h"
#include "collectives/shm/pen.h"
#include "runtime/segment.h"
#include "runtime/wait.h"

enum { GC_SHM_DEPTH = 4, GC_SHM_LETTERS = 8, GC_CACHE_LINE = 64 };
enum { GC_SHM_SPACING = 2 * GC_CACHE_LINE }; /* processors fetch lines in pairs */

struct gc_shm_slot {
    _Alignas(GC_CACHE_LINE) _Atomic uint32_t step;
    uint64_t signature;
    char near[GC_CACHE_LINE - 16]; /* data that fits here arrives with the step's number */
    char far[];
};

/* Letters from one rank to another, apart from the steps. mail.c has the protocol. */
struct gc_shm_channel {
    char *ring;
    uint32_t count; /* letters that this end has sent, or taken */
    uint32_t taken; /* on the sender: what it last saw of the other end's count */
    struct gc_pen pen;
};

struct gc_shm_peer {
    struct gc_shm_slot *slots[GC_SHM_DEPTH]; /* that it writes */
    char *inbox;                             /* that it reads: a cell for each step and rank; none for two ranks */
    _Atomic uint32_t *sleepers;              /* that wait for it */
    struct gc_shm_channel to, from;
};

struct gc_shm {
    struct gc_engine engine;
    uint32_t next; /* the first step of the next call */
    int rank, ranks;
    struct gc_shm_peer *peers;
    size_t slot_bytes, cell_bytes, letter_bytes;
    size_t cache_bytes; /* a result larger than this would not stay in the cache */

    /* Room for one of each for every rank. */
    const void **sources;
    void **targets;
    uint64_t *signatures;

    int *names; /* each rank's number in the communicator */
    struct gc_health *health;
    struct gc_segment segment;
    struct gc_pen pen; /* for the slots */
};

static inline struct gc_shm_slot *gc_shm_slot(const struct gc_shm *self, int rank, uint32_t step)
{
    return self->peers[rank].slots[step % GC_SHM_DEPTH];
}

static inline void gc_shm_post(const struct gc_shm *self, uint32_t step, uint64_t signature)
{
    struct gc_shm_slot *slot = gc_shm_slot(self, self->rank, step);

    slot->signature = signature;
    atomic_store_explicit(&slot->step, step, memory_order_release);
    gc_wake(&slot->step, self->peers[self->rank].sleepers);
}

/* Whether to write a call's result past the cache. One that replaces its input is in the cache already. */
static inline bool gc_shm_bypasses(const struct gc_shm *self, const struct gc_call *call, const struct gc_shape *shape)
{
    return (size_t)shape->blocks * shape->block > self->cache_bytes &&
           ((shape->flow.from == GC_EACH && !call->swaps) ||
            (uintptr_t)call->recv - (uintptr_t)call->send >= (size_t)shape->sends * shape->block);
}

static inline void gc_shm_copy(void *to, const void *from, size_t bytes, bool bypass)
{
    if (to == from)
        return;
    if (bypass)
        gc_copy_bypass(to, from, bytes);
    else
        memcpy(to, from, bytes);
}

/* Return once every rank has posted `step` for the same call. */
gpucoll_status_t gc_shm_await(const struct gc_shm *self, uint32_t step, uint64_t signature);

/* Run any call, copying its data through the slots and cells. */
gpucoll_status_t gc_shm_pipeline(struct gc_shm *self, const struct gc_call *call);

/* Run a call straight on the ranks' buffers if they lie in call->regions, and through the pipeline if not. */
gpucoll_status_t gc_shm_direct(struct gc_shm *self, const struct gc_call *call);

/* The bytes of a ring of letters. */
static inline size_t gc_shm_ring_bytes(const struct gc_shm *self)
{
    return GC_SHM_SPACING + GC_SHM_LETTERS * (GC_SHM_SPACING + self->letter_bytes);
}

gpucoll_status_t gc_shm_exchange(struct gc_shm *self, const struct gc_call *call);

#endif
