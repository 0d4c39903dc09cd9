/* Setting up the ipc back end, and choosing between its protocols. */
#include "collectives/backends/ipc/ipc.h"

#include <stdlib.h>

enum {
    /* Each piece of a call costs every rank a turn on the GPU, so this is all that the memory budget leaves. */
    SCRATCH_BYTES = 88 << 20,
    LEAST_SCRATCH_BYTES = 2 << 20,
    SCRATCH_PER_P2P = 4, /* p2p chunks take a quarter as much again */
};

_Static_assert(sizeof(struct gc_ipc_control_block) <= GC_IPC_ONE_SHOT_AREA, "the one-shot area follows it");

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;
    const struct gc_shape shape = gc_call_shape(call, self->team.rank, self->team.size);

    if (call->kind == GC_P2P_BATCH)
        return gc_ipc_p2p(self, call);
    return gc_ipc_fits_one_shot(self, &shape) ? gc_ipc_one_shot(self, call, &shape)
                                              : gc_ipc_through_leader(self, call, &shape);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct gc_ipc *self = (struct gc_ipc *)engine;
    const char *name = self->team.settings->name;
    uint64_t signatures[GC_IPC_RANKS];

    if (!gc_ipc_flags(self)[self->team.rank].aborted && !gc_ipc_mailboxes(self)->aborted)
        return GPUCOLL_OK;
    atomic_thread_fence(memory_order_acquire);
    for (int rank = 0; rank < self->team.size; rank++)
        signatures[rank] = gc_ipc_flags(self)[rank].signature;
    if (gc_ipc_flags(self)[0].signature)
        return gc_call_mismatch(signatures, self->comm_ranks, self->team.size, name);
    for (int i = 0; i < self->team.size * self->team.size; i++)
        if (gc_ipc_mailboxes(self)[i].bad_sent)
            return gc_call_refuse(gc_ipc_mailboxes(self)[i].bad_sent, self->comm_ranks[i / self->team.size],
                                  gc_ipc_mailboxes(self)[i].bad_expected, self->comm_ranks[i % self->team.size], name);
    return gc_fail(GPUCOLL_ERR_PEER,
                   "another rank on this GPU gave up communicator \"%s\" after a fault.\nSee its error.", name);
}

static void close_ipc(struct gc_engine *engine)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;

    if (self->has_halt_thread)
        pthread_join(self->halt_thread, NULL);
    for (int rank = 0; rank < self->team.size; rank++)
        if (rank != self->team.rank)
            GC_CU_RELEASE(self->team.gpu, cuIpcCloseMemHandle, self->control_blocks[rank]);
    *self->team.exported = self->control_blocks[self->team.rank];
    if (self->flags)
        GC_CU_RELEASE(self->team.gpu, cuMemHostUnregister, self->segment.base);
    gc_shm_segment_close(&self->segment);
    gc_kernels_release(self->kernels);
    free(self->comm_ranks);
    free(self);
}

/* On a GPU that is nearly full, less scratch only means more pieces. */
static gpucoll_status_t allocate(struct gc_ipc *self, gc_CUipcMemHandle *handle)
{
    gc_CUdeviceptr *control_block = &self->control_blocks[self->team.rank];
    gpucoll_status_t status;

    for (self->scratch_bytes = SCRATCH_BYTES;; self->scratch_bytes /= 4) {
        const size_t p2p_bytes =
            gc_engine_runs(&self->engine, GC_P2P_BATCH) ? self->scratch_bytes / SCRATCH_PER_P2P : 0;

        status = gc_gpu_alloc(control_block, GC_IPC_SCRATCH + self->scratch_bytes + p2p_bytes,
                              sizeof(struct gc_ipc_control_block));
        if (status != GPUCOLL_ERR_MEMORY || self->scratch_bytes / 4 < LEAST_SCRATCH_BYTES)
            break;
    }
    return status ? status : GC_CU(cuIpcGetMemHandle, handle, *control_block);
}

static gpucoll_status_t map_control_blocks(struct gc_ipc *self, const gc_CUipcMemHandle *handles)
{
    const gc_CUdeviceptr table =
        self->control_blocks[self->team.rank] + offsetof(struct gc_ipc_control_block, control_blocks);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int rank = 0; !status && rank < self->team.size; rank++) {
        gc_CUdeviceptr control_block = self->control_blocks[rank];

        if (rank != self->team.rank)
            status = GC_CU(cuIpcOpenMemHandle, &control_block, handles[rank], GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        if (!status)
            self->control_blocks[rank] = control_block;
    }
    return status ? status : gc_gpu_write(table, self->control_blocks, sizeof self->control_blocks);
}

static gpucoll_status_t share_memory(struct gc_ipc *self)
{
    const struct gc_team *team = &self->team;
    gc_CUipcMemHandle mine = {0}, *handles;
    const size_t mailboxes = (size_t)team->size * (size_t)team->size;
    gpucoll_status_t status = gc_shm_segment_open(
        &self->segment, team, team->rank == 0 ? GC_IPC_MAILBOXES + mailboxes * sizeof(struct gc_ipc_mailbox) : 0);

    for (size_t i = 0; !status && team->rank == 0 && i < mailboxes; i++)
        gc_ipc_mailboxes(self)[i].state = GC_IPC_DONE;
    if (!status)
        status = gc_team_agree(team, gc_gpu_pin(self->segment.base, self->segment.bytes, &self->flags));
    if (!status)
        status = gc_team_agree(team, allocate(self, &mine));
    if (status)
        return status;
    self->scratch_bytes = (size_t)gc_team_reduce(team, (int)self->scratch_bytes, GC_TEAM_MIN);
    self->chunk_bytes = self->scratch_bytes / SCRATCH_PER_P2P / (size_t)(team->size - 1) / 256 * 256;
    handles = gc_team_gather(team, &mine, sizeof mine);
    status = handles ? gc_team_agree(team, map_control_blocks(self, handles)) : GPUCOLL_ERR_MEMORY;
    free(handles);
    return status;
}

/* One-shot kernels wait for each other, so every block of every rank must be sure of a multiprocessor. */
static int count_channels(const struct gc_team *team)
{
    const int channels = team->gpu->has_mps ? team->gpu->multiprocessors / team->size : 0;

    return gc_team_reduce(team, channels < GC_IPC_CHANNELS ? channels : GC_IPC_CHANNELS, GC_TEAM_MIN);
}

static gpucoll_status_t open_ipc(const struct gc_team *team, struct gc_engine **engine)
{
    gpucoll_status_t status;
    struct gc_ipc *self;

    if (team->size > GC_IPC_RANKS)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%d ranks share one GPU, and the limit is %d.\nStart fewer ranks.",
                       team->size, GC_IPC_RANKS);
    self = gc_team_calloc(team, sizeof *self);
    if (!self)
        return GPUCOLL_ERR_MEMORY;
    self->engine = (struct gc_engine){.run = run,
                                      .check = check,
                                      .halt = gc_ipc_halt,
                                      .close = close_ipc,
                                      .kinds = GC_BASIC_KINDS | 1 << GC_GATHER | 1 << GC_SCATTER};
    /* Inside a hierarchy, sends and receives go to another engine, which needs the memory. */
    if (team->size == team->bootstrap->size)
        self->engine.kinds |= 1 << GC_P2P_BATCH;
    self->team = *team;
    self->channels = count_channels(team);
    self->comm_ranks = gc_team_gather(team, &team->bootstrap->rank, sizeof *self->comm_ranks);
    status = self->comm_ranks ? gc_team_agree(team, gc_kernels_acquire(team->gpu, &self->kernels)) : GPUCOLL_ERR_MEMORY;
    if (!status)
        status = share_memory(self);
    if (status)
        close_ipc(&self->engine);
    else
        *engine = &self->engine;
    return status;
}

static gpucoll_status_t probe(const struct gc_gpu *gpu)
{
    const gpucoll_status_t status = gc_kernels_probe(gpu);

    return status ? status : gc_gpu_check_memops(gpu);
}

const struct gc_backend gc_ipc_backend = {
    .name = "ipc", .space = GC_DEVICE, .scope = GC_SAME_GPU, .probe = probe, .open = open_ipc};
