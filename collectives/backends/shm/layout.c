/*
 * A rank's part of the segment holds a count of sleepers, its slots, and a p2p ring to each other rank. The first
 * rank's also holds the meetings, before its rings.
 */
#include <unistd.h>

#include "collectives/backends/shm/shm.h"

enum {
    PIECE_BYTES = 32 << 10,          /* small enough that a reader finds it in the writer's cache */
    CROWDED_PIECE_BYTES = 256 << 10, /* there, fewer steps matter more */
    USUAL_SLOT_BYTES = 256 << 10,
    LARGEST_SLOT_BYTES = 448 << 10, /* which keeps a rank within 2 MiB */
    GOOD_CELL_BYTES = 2 << 10,
    LEAST_CELL_BYTES = 2 * GC_SHM_SPACING,
    P2P_BYTES = 2 << 20, /* for a rank's rings to all the others */
    LEAST_CHUNK_BYTES = 1 << 10,
    USUAL_CACHE_BYTES = 32 << 20,
    RANKS_PER_CACHE = 8,
    SPACING = GC_SHM_SPACING,
};

static size_t cache_for_results(size_t sharers)
{
    const long last = sysconf(_SC_LEVEL3_CACHE_SIZE);

#if defined(__x86_64__)
    /* A core of Intel's servers gets little more from the shared cache than from memory. */
    if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f") && sysconf(_SC_LEVEL2_CACHE_SIZE) > 0)
        return (size_t)sysconf(_SC_LEVEL2_CACHE_SIZE) * 3 / 2;
#endif
    return (last > 0 ? (size_t)last : USUAL_CACHE_BYTES) / 2 / sharers;
}

static size_t share_of(size_t bytes, size_t ranks, size_t least, size_t most)
{
    return gc_max(least, gc_min(bytes / ranks / SPACING * SPACING, most));
}

void gc_shm_choose_sizes(struct gc_shm *self)
{
    const size_t ranks = (size_t)self->ranks;
    const size_t slot = self->is_crowded
                            ? LARGEST_SLOT_BYTES
                            : gc_min(gc_max(USUAL_SLOT_BYTES, ranks * GOOD_CELL_BYTES), LARGEST_SLOT_BYTES);

    self->piece_bytes = self->is_crowded ? CROWDED_PIECE_BYTES : PIECE_BYTES;
    self->cell_bytes = ranks > 2 ? share_of(slot, ranks, LEAST_CELL_BYTES, self->piece_bytes) : 0;
    self->chunk_bytes = share_of(P2P_BYTES / GC_SHM_RING_CHUNKS, ranks, LEAST_CHUNK_BYTES, self->piece_bytes);
    self->cache_bytes = cache_for_results(self->is_crowded ? ranks : gc_min(ranks, RANKS_PER_CACHE));
}

static size_t slot_pitch(const struct gc_shm *self)
{
    return SPACING + gc_max(self->piece_bytes, (size_t)self->ranks * self->cell_bytes);
}

static size_t slot_count(const struct gc_shm *self)
{
    return self->ranks == 2 ? GC_SHM_DEPTH / 2 : GC_SHM_DEPTH;
}

static size_t baton_count(const struct gc_shm *self)
{
    return (size_t)self->ranks / GC_SHM_FLAT_RANKS + 1;
}

static size_t meeting_bytes(const struct gc_shm *self)
{
    const size_t ranks = (size_t)self->ranks;

    return (GC_SHM_RELEASES_MAX + baton_count(self) + ranks) * SPACING +
           gc_round_up(ranks * GC_SHM_INLINE_BYTES, SPACING);
}

size_t gc_shm_step_bytes(const struct gc_shm *self, int rank)
{
    const size_t meetings = rank == 0 && gc_shm_has_tree(self) ? GC_SHM_DEPTH * meeting_bytes(self) : 0;

    return SPACING + slot_count(self) * slot_pitch(self) + meetings;
}

size_t gc_shm_ring_bytes(const struct gc_shm *self)
{
    return SPACING + GC_SHM_RING_CHUNKS * (SPACING + self->chunk_bytes);
}

char *gc_shm_find_ring(const struct gc_shm *self, int from, int to)
{
    return self->segment.parts[from] + gc_shm_step_bytes(self, from) +
           (size_t)(to - (to > from)) * gc_shm_ring_bytes(self);
}

void gc_shm_lay_out(struct gc_shm *self)
{
    const size_t slots = slot_count(self), pitch = slot_pitch(self);
    char *const *parts = self->segment.parts;

    self->single_copy_failed = (atomic_bool *)(parts[0] + GC_CACHE_LINE);
    for (int rank = 0; rank < self->ranks; rank++) {
        self->peers[rank].sleepers = (_Atomic uint32_t *)parts[rank];
        for (size_t i = 0; i < GC_SHM_DEPTH; i++)
            self->peers[rank].slots[i] =
                (struct gc_shm_slot *)(parts[i < slots ? rank : 1 - rank] + SPACING + i % slots * pitch);
    }
    for (size_t i = 0; i < GC_SHM_DEPTH && gc_shm_has_tree(self); i++) {
        struct gc_shm_meeting *meeting = &self->meetings[i];

        meeting->releases = (struct gc_shm_signal *)(parts[0] + SPACING + slots * pitch + i * meeting_bytes(self));
        meeting->batons = meeting->releases + GC_SHM_RELEASES_MAX;
        meeting->counters = (struct gc_shm_counter *)(meeting->batons + baton_count(self));
        meeting->table = (char *)(meeting->counters + self->ranks);
    }
}
