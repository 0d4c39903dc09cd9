/*
 * Collectives through the shared memory of one host.
 *
 * Ranks move through numbered steps. In each, a rank fills its own slot, or its cell in the others' slots, and posts
 * the step's number (release) beside the signature of its call. It reads a step by waiting until every rank has posted
 * it (acquire) with the same signature, and only then touches the data. step.c has the two ways to learn that.
 *
 * A rank posts step s only after it has finished reading s - 2. So whoever knows that everyone has posted s knows that
 * nobody still reads s - 2, and may fill the memory of s + 2, which is the same. Nothing else is ever acknowledged.
 *
 * Two ranks swap slots: for step s + 2, each fills the one that it read in step s. That slot is in its own cache by
 * then, so a line crosses between the cores once in a step and not twice. Neither may read its own slot back.
 */
#ifndef GC_SHM_H
#define GC_SHM_H

#include <string.h>
#include <sys/types.h>

#include "collectives/backends/engine.h"
#include "collectives/backends/shm/adaptive_copy.h"
#include "collectives/backends/shm/tree.h"
#include "collectives/reduce/cpu/reduce.h"
#include "runtime/base/wait.h"
#include "runtime/memory/shm_segment.h"

enum { GC_SHM_DEPTH = 4, GC_SHM_RING_CHUNKS = 8, GC_CACHE_LINE = 64 };
enum { GC_SHM_SPACING = 2 * GC_CACHE_LINE }; /* processors fetch lines in pairs */
enum { GC_SHM_INLINE_BYTES = GC_CACHE_LINE - 16 };
enum { GC_SHM_FLAT_RANKS = 16 }; /* more meet through a tree */

struct gc_shm_slot {
    _Alignas(GC_CACHE_LINE) _Atomic uint32_t step;
    uint64_t signature;
    char inline_data[GC_SHM_INLINE_BYTES]; /* data that fits here arrives with the step's number */
    char data[];                           /* a piece of its owner's, or a cell for each rank */
};

/* Where the members of a node of the tree are counted. It is zero between uses. */
struct gc_shm_counter {
    _Alignas(GC_SHM_SPACING) _Atomic uint64_t signature; /* of the first to come */
    _Atomic uint32_t arrivals;
};

/* Words that ranks wait on, until one holds the number of their step. */
struct gc_shm_signal {
    _Alignas(GC_SHM_SPACING) _Atomic uint32_t step;
    _Atomic uint32_t folded; /* table.c's */
    _Atomic uint32_t sleepers;
    bool differs; /* the signatures of `step` were not all the same */
};

/* What ranks that meet through a tree share for one step. */
struct gc_shm_meeting {
    struct gc_shm_signal *releases, *batons;
    struct gc_shm_counter *counters;
    char *table; /* GC_SHM_INLINE_BYTES for each rank */
};

/* Messages from one rank to another, independent of the steps. p2p.c has the protocol. */
struct gc_shm_channel {
    char *ring;        /* NULL until this end's first message */
    uint32_t count;    /* chunks that this end has sent, or received */
    uint32_t received; /* on the sender: what it last saw of the other end's count */
    struct gc_copy_tuner tuner;
};

struct gc_shm_peer {
    struct gc_shm_slot *slots[GC_SHM_DEPTH]; /* that it posts */
    _Atomic uint32_t *sleepers;              /* that wait for it */
    struct gc_shm_channel to, from;
    pid_t pid;
};

struct gc_shm {
    struct gc_engine engine;
    uint32_t next; /* the first step of the next call */
    int rank, ranks;
    bool is_crowded; /* ranks outnumber CPUs, so each step costs every rank a turn on one */
    struct gc_shm_peer *peers;
    size_t piece_bytes, cell_bytes; /* the most that a slot holds of one block, and of a block for each rank */
    size_t chunk_bytes;
    size_t cache_bytes; /* a result larger than this would not stay in the cache */

    /* Scratch arrays, with an entry for each rank. */
    const void **sources;
    void **targets;
    uint64_t *signatures;

    int *comm_ranks; /* each rank's number in the communicator */
    struct gc_fault *fault;
    struct gc_shm_segment segment;
    struct gc_copy_tuner tuner; /* for the slots */

    bool has_single_copy;
    atomic_bool *single_copy_failed; /* shared */

    struct gc_shm_tree tree;
    struct gc_shm_meeting meetings[GC_SHM_DEPTH];
};

static inline bool gc_shm_has_tree(const struct gc_shm *self)
{
    return self->ranks > GC_SHM_FLAT_RANKS;
}

/* layout.c. Choose the sizes, from `ranks` and `is_crowded`. */
void gc_shm_choose_sizes(struct gc_shm *self);

/* The bytes of `rank`'s part of the segment: those that it needs from the start, and those of its p2p rings. */
size_t gc_shm_step_bytes(const struct gc_shm *self, int rank);
size_t gc_shm_ring_bytes(const struct gc_shm *self);

/* Find everything but the rings in the open segment. */
void gc_shm_lay_out(struct gc_shm *self);
char *gc_shm_find_ring(const struct gc_shm *self, int from, int to);

static inline struct gc_shm_slot *gc_shm_slot(const struct gc_shm *self, int rank, uint32_t step)
{
    return self->peers[rank].slots[step % GC_SHM_DEPTH];
}

/* step.c */
void gc_shm_climb(const struct gc_shm *self, uint32_t step, uint64_t signature);

static inline void gc_shm_post(const struct gc_shm *self, uint32_t step, uint64_t signature)
{
    struct gc_shm_slot *slot = gc_shm_slot(self, self->rank, step);

    slot->signature = signature;
    atomic_store_explicit(&slot->step, step, memory_order_release);
    if (gc_shm_has_tree(self))
        gc_shm_climb(self, step, signature);
    else
        gc_wake(&slot->step, self->peers[self->rank].sleepers);
}

/* Return once every rank has posted `step` for the same call. */
gpucoll_status_t gc_shm_await(const struct gc_shm *self, uint32_t step, uint64_t signature);

/* A whole step, for what this rank has put in the slot of self->next. */
static inline gpucoll_status_t gc_shm_meet(struct gc_shm *self, uint64_t signature)
{
    gc_shm_post(self, self->next, signature);
    return gc_shm_await(self, self->next++, signature);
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

/* Combine `bytes` of the first `sources` of self->sources, as `call` does. */
static inline void gc_shm_combine(const struct gc_shm *self, const struct gc_call *call, void *to, int sources,
                                  size_t bytes, bool bypass)
{
    gc_reduce_loop_for(call->type, call->op)(&(struct gc_reduction){
        .to = &to,
        .from = self->sources,
        .count = bytes >> __builtin_ctzl(gc_types[call->type].size),
        .targets = 1,
        .sources = sources,
        .bypass = bypass,
        .keeps_mode = self->fault->settings->mpi_arithmetic,
    });
}

/* prefix.c. The same for every number of sources up to `rows`: the first i + 1 give self->targets[i]. */
void gc_shm_combine_prefixes(const struct gc_shm *self, const struct gc_call *call, int rows, size_t bytes);

/* Run any even call, copying its data through the slots. */
gpucoll_status_t gc_shm_pipeline(struct gc_shm *self, const struct gc_call *call);

/* The same for an allgatherv or a reduce_scatterv. */
gpucoll_status_t gc_shm_uneven(struct gc_shm *self, const struct gc_call *call);

/* Run a call of a few bytes through the table. There must be a tree. */
bool gc_shm_fits_table(const struct gc_call *call);
gpucoll_status_t gc_shm_table(struct gc_shm *self, const struct gc_call *call);

/* Run a call straight on the ranks' buffers if they lie in call->regions, and as any other if not. */
gpucoll_status_t gc_shm_zero_copy(struct gc_shm *self, const struct gc_call *call);

/* single_copy.c. The first is collective, and sets has_single_copy if the kernel lets ranks read each other. */
gpucoll_status_t gc_shm_try_single_copy(struct gc_shm *self, const struct gc_team *team);
bool gc_shm_suits_single_copy(const struct gc_shm *self, const struct gc_call *call);
gpucoll_status_t gc_shm_single_copy(struct gc_shm *self, const struct gc_call *call);

gpucoll_status_t gc_shm_p2p(struct gc_shm *self, const struct gc_call *call);

/* For an even call whose buffers other ranks have not mapped. */
static inline gpucoll_status_t gc_shm_run_private(struct gc_shm *self, const struct gc_call *call)
{
    return call->count > GC_CACHE_LINE && self->has_single_copy && gc_shm_suits_single_copy(self, call)
               ? gc_shm_single_copy(self, call)
               : gc_shm_pipeline(self, call);
}

/* The engine's run(). */
gpucoll_status_t gc_shm_run(struct gc_engine *engine, const struct gc_call *call);

#endif
