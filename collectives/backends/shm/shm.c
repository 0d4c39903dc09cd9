/* Setting up the shm back end, and waiting for a step. shm.h has the protocol. */
#include "collectives/backends/shm/shm.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    SLOT_BYTES = 32 << 10,   /* small enough that a reader finds it in the writer's cache */
    INBOX_BYTES = 256 << 10, /* for one step */
    LEAST_CELL_BYTES = 2 << 10,
    CROWDED_SLOT_BYTES = 256 << 10, /* each step costs every rank a turn on a CPU, so steps are larger */
    CROWDED_INBOX_BYTES = 1 << 20,
    LEAST_ZERO_COPY_BYTES = 16 << 10, /* below this, two copies cost less than two more steps */
    USUAL_CACHE_BYTES = 32 << 20,
    RANKS_PER_CACHE = 8,
    SPACING = GC_SHM_SPACING,
    P2P_BYTES = 2 << 20, /* for a rank's rings to all the others */
    LEAST_CHUNK_BYTES = 1 << 10,
};

static __attribute__((cold)) gpucoll_status_t report_mismatch(const struct gc_shm *self, uint32_t step)
{
    for (int rank = 0; rank < self->ranks; rank++)
        self->signatures[rank] = gc_shm_slot(self, rank, step)->signature;
    return gc_call_mismatch(self->signatures, self->comm_ranks, self->ranks, self->fault);
}

gpucoll_status_t gc_shm_await(const struct gc_shm *self, uint32_t step, uint64_t signature)
{
    struct gc_wait wait = {.fault = self->fault};
    bool differ = false;

    for (int rank = 0; rank < self->ranks; rank++) {
        const struct gc_shm_slot *slot = gc_shm_slot(self, rank, step);
        uint32_t seen;

        if (rank == self->rank)
            continue;
        while ((seen = atomic_load_explicit(&slot->step, memory_order_acquire)) != step) {
            gpucoll_status_t status;

            wait.word = &slot->step;
            wait.sleepers = self->peers[rank].sleepers;
            wait.absent = &self->comm_ranks[rank];
            status = gc_backoff(&wait, seen);
            if (status)
                return status;
        }
        differ |= slot->signature != signature;
    }
    return differ ? report_mismatch(self, step) : GPUCOLL_OK;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_shm *self = (struct gc_shm *)engine;

    if (call->kind == GC_P2P_BATCH)
        return gc_shm_p2p(self, call);
    /* Where ranks read each other's buffers, an in-place all-to-all or scan would overwrite what is still to be read.
     */
    if (call->regions && gc_call_block(call) >= LEAST_ZERO_COPY_BYTES && !call->in_place && !gc_call_scans(call))
        return gc_shm_zero_copy(self, call);
    return gc_shm_pipeline(self, call);
}

static void close_shm(struct gc_engine *engine)
{
    struct gc_shm *self = (struct gc_shm *)engine;

    gc_shm_segment_close(&self->segment);
    free(self->comm_ranks);
    free(self->signatures);
    free((void *)self->targets);
    free((void *)self->sources);
    free(self->peers);
    free(self);
}

static size_t cache_for_results(size_t ranks)
{
    const long last = sysconf(_SC_LEVEL3_CACHE_SIZE);

#if defined(__x86_64__)
    /* A core of Intel's servers gets little more from the shared cache than from memory. */
    if (__builtin_cpu_is("intel") && __builtin_cpu_supports("avx512f") && sysconf(_SC_LEVEL2_CACHE_SIZE) > 0)
        return (size_t)sysconf(_SC_LEVEL2_CACHE_SIZE) * 3 / 2;
#endif
    return (last > 0 ? (size_t)last : USUAL_CACHE_BYTES) / 2 / gc_min(ranks, RANKS_PER_CACHE);
}

static void choose_sizes(struct gc_shm *self, bool crowded)
{
    const size_t ranks = (size_t)self->ranks;
    const size_t cell = (crowded ? CROWDED_INBOX_BYTES : INBOX_BYTES) / ranks / SPACING * SPACING;
    const size_t chunk = P2P_BYTES / GC_SHM_RING_CHUNKS / ranks / SPACING * SPACING;

    self->slot_bytes = crowded ? CROWDED_SLOT_BYTES : SLOT_BYTES;
    if (ranks > 2)
        self->cell_bytes = cell < LEAST_CELL_BYTES ? LEAST_CELL_BYTES : gc_min(cell, self->slot_bytes);
    self->chunk_bytes = chunk < LEAST_CHUNK_BYTES ? LEAST_CHUNK_BYTES : gc_min(chunk, self->slot_bytes);
    self->cache_bytes = cache_for_results(ranks);
}

/* A rank's part holds a count of sleepers, its slots, its inbox, and a p2p ring to each other rank. */
static gpucoll_status_t map_parts(struct gc_shm *self, const struct gc_team *team)
{
    const size_t pitch = SPACING + self->slot_bytes, slots = self->ranks == 2 ? GC_SHM_DEPTH / 2 : GC_SHM_DEPTH;
    const size_t inbox = SPACING + slots * pitch;
    const size_t rings = inbox + GC_SHM_DEPTH * (size_t)self->ranks * self->cell_bytes, ring = gc_shm_ring_bytes(self);
    const gpucoll_status_t status = gc_shm_segment_open(&self->segment, team, rings + (size_t)(self->ranks - 1) * ring);

    for (int rank = 0; !status && rank < self->ranks; rank++) {
        struct gc_shm_peer *peer = &self->peers[rank];

        for (size_t i = 0; i < GC_SHM_DEPTH; i++) {
            char *part = self->segment.parts[i < slots ? rank : 1 - rank];

            peer->slots[i] = (struct gc_shm_slot *)(part + SPACING + i % slots * pitch);
        }
        peer->sleepers = (_Atomic uint32_t *)self->segment.parts[rank];
        peer->inbox = self->segment.parts[rank] + inbox;
        peer->to.ring = self->segment.parts[self->rank] + rings + (size_t)(rank - (rank > self->rank)) * ring;
        peer->from.ring = self->segment.parts[rank] + rings + (size_t)(self->rank - (self->rank > rank)) * ring;
    }
    return status;
}

static gpucoll_status_t open_shm(const struct gc_team *team, struct gc_engine **engine)
{
    struct gc_shm *self = gc_team_calloc(team, sizeof *self);
    const size_t ranks = (size_t)team->size;
    gpucoll_status_t status = GPUCOLL_ERR_MEMORY;

    if (!self)
        return status;
    *self = (struct gc_shm){
        .engine = {.run = run, .close = close_shm, .kinds = GC_EVEN_KINDS | 1 << GC_P2P_BATCH},
        .next = 1,
        .rank = team->rank,
        .ranks = team->size,
        .fault = team->fault,
    };
    self->peers = gc_team_calloc(team, ranks * sizeof *self->peers);
    self->sources = gc_team_calloc(team, ranks * sizeof *self->sources);
    self->targets = gc_team_calloc(team, ranks * sizeof *self->targets);
    self->signatures = gc_team_calloc(team, ranks * sizeof *self->signatures);
    self->comm_ranks = gc_team_copy_members(team);
    choose_sizes(self, gc_team_any(team, gc_wait_is_crowded()));
    if (self->peers && self->sources && self->targets && self->signatures && self->comm_ranks)
        status = map_parts(self, team);
    if (status)
        close_shm(&self->engine);
    else
        *engine = &self->engine;
    return status;
}

const struct gc_backend gc_shm_backend = {.name = "shm", .space = GC_HOST, .scope = GC_SAME_HOST, .open = open_shm};
