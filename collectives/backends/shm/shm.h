/*
 * Collectives through the shared memory of one host.
 *
 * Ranks move through numbered steps. In each, a rank fills its slot and its cells in the others' inboxes, and posts
 * the step's number on the slot (release), beside the signature of its call. It reads a step by waiting for that number
 * from every rank (acquire), comparing the signatures, and only then touching the data. A cache line has one writer at
 * a time.
 *
 * A rank posts step s only after it has finished reading s - 2. So whoever has seen everyone post s knows that nobody
 * still reads s - 2, and may fill the memory of s + 2, which is the same. Nothing else is ever acknowledged.
 *
 * Two ranks swap slots: for step s + 2, each fills the one that it read in step s. That slot is in its own cache by
 * then, so a line crosses between the cores once in a step and not twice. Neither may read its own slot back.
 */
#ifndef GC_SHM_H
#define GC_SHM_H

#include <string.h>

#include "collectives/backends/engine.h"
#include "collectives/backends/shm/adaptive_copy.h"
#include "collectives/reduce/cpu/reduce.h"
#include "runtime/base/wait.h"
#include "runtime/memory/shm_segment.h"

enum { GC_SHM_DEPTH = 4, GC_SHM_RING_CHUNKS = 8, GC_CACHE_LINE = 64 };
enum { GC_SHM_SPACING = 2 * GC_CACHE_LINE }; /* processors fetch lines in pairs */

struct gc_shm_slot {
    _Alignas(GC_CACHE_LINE) _Atomic uint32_t step;
    uint64_t signature;
    char inline_data[GC_CACHE_LINE - 16]; /* data that fits here arrives with the step's number */
    char data[];
};

/* Messages from one rank to another, independent of the steps. p2p.c has the protocol. */
struct gc_shm_channel {
    char *ring;
    uint32_t count;    /* chunks that this end has sent, or received */
    uint32_t received; /* on the sender: what it last saw of the other end's count */
    struct gc_copy_tuner tuner;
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
    size_t slot_bytes, cell_bytes, chunk_bytes;
    size_t cache_bytes; /* a result larger than this would not stay in the cache */

    /* Scratch arrays, with an entry for each rank. */
    const void **sources;
    void **targets;
    uint64_t *signatures;

    int *comm_ranks; /* each rank's number in the communicator */
    struct gc_fault *fault;
    struct gc_shm_segment segment;
    struct gc_copy_tuner tuner; /* for the slots */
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
           ((shape->flow.from == GC_EACH && !call->in_place) ||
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
gpucoll_status_t gc_shm_zero_copy(struct gc_shm *self, const struct gc_call *call);

/* The bytes of a p2p ring. */
static inline size_t gc_shm_ring_bytes(const struct gc_shm *self)
{
    return GC_SHM_SPACING + GC_SHM_RING_CHUNKS * (GC_SHM_SPACING + self->chunk_bytes);
}

gpucoll_status_t gc_shm_p2p(struct gc_shm *self, const struct gc_call *call);

#endif
