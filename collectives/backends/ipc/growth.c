/*
 * Scratch and chunks that start small, and grow once there are large calls.
 *
 * A call must not wait on the host for a rank that is late. So at each large call a rank gets as far as it can: it
 * allocates and offers its own memory, maps what the others have offered, and counts itself ready once it has it all.
 * The ranks number their large calls alike. Whoever is the first to begin one decides for all, by compare-and-swap: if
 * all are ready, this call and every later one use the grown memory. Until then, and for good if memory is short, the
 * small one serves in more pieces.
 *
 * Graphs may be captured in any order and launched any number of times, so captured calls are not numbered. They use
 * what the latest plain call did.
 */
#include <time.h>

#include "collectives/backends/ipc/ipc.h"
#include "runtime/cuda/memops.h"

enum {
    LEAST_LARGE = 1 << 20,
    PATIENCE_NS = 50000000, /* at the first large call, which ranks that come together then make at full speed */
    NAP_NS = 100000,
};

/* The memory of ranks `first` to `last`, which `users` ranks share. */
struct sharing {
    enum gc_ipc_use use;
    int first, last;
    uint32_t users;
    struct gc_ipc_switch *shared;
    struct gc_ipc_growth *own;
};

static void offer(struct gc_ipc *self, enum gc_ipc_use use)
{
    const size_t bytes = GC_IPC_SCRATCH_BYTES / (use == GC_IPC_FOR_SCRATCH ? 1 : GC_IPC_SCRATCH_PER_P2P);
    struct gc_ipc_host_rank *own = &gc_ipc_host_state(self)->ranks[self->team.rank];
    gc_CUdeviceptr *address = &self->grown[use][self->team.rank];

    if (gc_gpu_alloc(address, bytes, 0) || GC_CU(cuIpcGetMemHandle, &own->grown[use].handle, *address)) {
        gc_log(GC_LOG_INFO, "large calls on communicator \"%s\" go in small pieces: %s", self->team.settings->name,
               gpucoll_last_error());
        return;
    }
    own->grown[use].address = *address;
    atomic_store_explicit(&own->offered[use], 1, memory_order_release);
}

/* Returns whether this rank has the memory of `rank`. */
static bool obtain(struct gc_ipc *self, enum gc_ipc_use use, int rank)
{
    struct gc_ipc_host_rank *theirs = &gc_ipc_host_state(self)->ranks[rank];
    const bool is_own = rank == self->team.rank;

    if (!(self->tried[use] >> rank & 1) &&
        (is_own || atomic_load_explicit(&theirs->offered[use], memory_order_acquire))) {
        const int mode = gc_gpu_ignore_captures();

        if (is_own)
            offer(self, use);
        else
            gc_ipc_map(self, rank, &theirs->grown[use], &self->grown[use][rank]);
        gc_gpu_heed_captures(mode);
        self->tried[use] |= UINT64_C(1) << rank;
    }
    return self->grown[use][rank] != 0;
}

/* Returns whether it is worth waiting before the call is decided. */
static bool prepare(struct gc_ipc *self, const struct sharing *sharing)
{
    bool has_all = true;

    for (int rank = sharing->first; !sharing->own->is_ready && rank <= sharing->last; rank++)
        has_all &= obtain(self, sharing->use, rank);
    if (has_all && !sharing->own->is_ready) {
        sharing->own->is_ready = true;
        atomic_fetch_add(&sharing->shared->ready, 1);
    }
    return atomic_load(&sharing->shared->calls) == 0 && atomic_load(&sharing->shared->ready) < sharing->users;
}

static bool nap_before(int64_t *deadline)
{
    if (!*deadline)
        *deadline = gc_now() + PATIENCE_NS;
    nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    return gc_now() < *deadline;
}

static bool decide(const struct sharing *sharing, bool captured)
{
    struct gc_ipc_growth *own = sharing->own;
    uint64_t seen, number;

    if (captured || own->has_grown)
        return own->has_grown;
    number = ++own->calls;
    seen = atomic_load(&sharing->shared->calls);
    while (seen < number) {
        const uint64_t decided = number | (atomic_load(&sharing->shared->ready) == sharing->users ? number << 32 : 0);

        if (atomic_compare_exchange_weak(&sharing->shared->calls, &seen, decided))
            seen = decided;
    }
    own->has_grown = seen >> 32 && number >= seen >> 32;
    return own->has_grown;
}

bool gc_ipc_grow_scratch(struct gc_ipc *self, const struct gc_call *call, size_t bytes)
{
    const struct sharing sharing = {.use = GC_IPC_FOR_SCRATCH,
                                    .last = self->team.size - 1,
                                    .users = (uint32_t)self->team.size,
                                    .shared = &gc_ipc_host_state(self)->scratch,
                                    .own = &self->scratch_growth};
    int64_t deadline = 0;

    if (bytes <= self->scratch_bytes)
        return false;
    while (!call->captured && prepare(self, &sharing) && nap_before(&deadline))
        continue;
    return decide(&sharing, call->captured);
}

/* The first call that uses it is never a captured one, so this runs before any kernel reads it. */
gpucoll_status_t gc_ipc_write_grown_table(struct gc_ipc *self, gpucoll_stream_t stream)
{
    const gc_CUdeviceptr table =
        self->control_blocks[self->team.rank] + offsetof(struct gc_ipc_control_block, grown_scratch);
    struct gc_memops batch;

    if (self->has_grown_table)
        return GPUCOLL_OK;
    batch.count = 0;
    for (int rank = 0; rank < self->team.size; rank++)
        gc_memops_write64(&batch, table + (size_t)rank * sizeof(uint64_t), self->grown[GC_IPC_FOR_SCRATCH][rank]);
    self->has_grown_table = true;
    return gc_memops_flush(&batch, stream);
}

/* Returns whether `transfer` is large. */
static bool find_sharing(struct gc_ipc *self, const struct gc_transfer *transfer, struct sharing *sharing)
{
    const int receiver = transfer->sends ? transfer->peer : self->team.rank;

    if (transfer->bytes <= LEAST_LARGE || transfer->bytes <= gc_ipc_chunk_bytes(self, false))
        return false;
    *sharing = (struct sharing){
        .use = GC_IPC_FOR_CHUNKS,
        .first = receiver,
        .last = receiver,
        .users = 2,
        .shared = &gc_ipc_host_state(self)->pairs[gc_ipc_pair(self, transfer->peer, transfer->sends)].chunks,
        .own = &self->chunk_growth[transfer->sends][transfer->peer]};
    return true;
}

static bool prepare_all(struct gc_ipc *self, const struct gc_call *call)
{
    struct sharing sharing;
    bool waits = false;

    for (int i = 0; i < call->transfer_count; i++)
        waits |= find_sharing(self, &call->transfers[i], &sharing) && prepare(self, &sharing);
    return waits;
}

void gc_ipc_grow_chunks(struct gc_ipc *self, const struct gc_call *call)
{
    struct sharing sharing;
    int64_t deadline = 0;

    while (!call->captured && prepare_all(self, call) && nap_before(&deadline))
        continue;
    for (int i = 0; i < call->transfer_count; i++)
        if (find_sharing(self, &call->transfers[i], &sharing) && decide(&sharing, call->captured))
            call->transfers[i].tag ^= GC_IPC_GROWN;
}
