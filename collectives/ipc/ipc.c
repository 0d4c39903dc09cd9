/* Setting up the ipc back end, and choosing between its protocols. */
#include "collectives/ipc/ipc.h"

#include <stdlib.h>

enum {
    /* Each piece of a call costs every rank a turn on the GPU, so this is all that the memory budget leaves. */
    SCRATCH_BYTES = 88 << 20,
    LEAST_SCRATCH_BYTES = 2 << 20,
    SCRATCH_PER_MAIL = 4, /* the letters take a quarter as much again */
};

_Static_assert(sizeof(struct gc_ipc_board) <= GC_IPC_SPIN_AREA, "the board ends before the spinning area");

static volatile struct gc_ipc_flag *flags_of(const struct gc_ipc *self)
{
    return (struct gc_ipc_flag *)self->segment.base;
}

/* By sender, and then by receiver. */
static volatile struct gc_ipc_box *boxes_of(const struct gc_ipc *self)
{
    return (struct gc_ipc_box *)(self->segment.base + GC_IPC_BOXES);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;
    const struct gc_shape shape = gc_call_shape(call, self->team.rank, self->team.size);

    if (call->kind == GC_EXCHANGE)
        return gc_ipc_exchange(self, call);
    return gc_ipc_may_spin(self, &shape) ? gc_ipc_spin(self, call, &shape) : gc_ipc_lead(self, call, &shape);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct gc_ipc *self = (struct gc_ipc *)engine;
    const char *name = self->team.health->settings->name;
    uint64_t signatures[GC_IPC_RANKS];

    if (!flags_of(self)[self->team.rank].aborted && !boxes_of(self)->aborted)
        return GPUCOLL_OK;
    atomic_thread_fence(memory_order_acquire);
    for (int rank = 0; rank < self->team.size; rank++)
        signatures[rank] = flags_of(self)[rank].signature;
    if (flags_of(self)[0].signature)
        return gc_call_mismatch(signatures, self->names, self->team.size, name);
    for (int i = 0; i < self->team.size * self->team.size; i++)
        if (boxes_of(self)[i].refused)
            return gc_call_refuse(boxes_of(self)[i].refused, self->names[i / self->team.size], boxes_of(self)[i].wanted,
                                  self->names[i % self->team.size], name);
    return gc_fail(GPUCOLL_ERR_PEER,
                   "another rank on this GPU gave up communicator \"%s\" after a fault.\nSee its error.", name);
}

static void halt(struct gc_engine *engine)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;

    gc_ipc_disarm(self);
    for (int rank = 0; rank < self->team.size; rank++)
        flags_of(self)[rank].aborted = 1;
    for (int i = 0; i < self->team.size * self->team.size; i++)
        boxes_of(self)[i].aborted = 1;
}

static void close_ipc(struct gc_engine *engine)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;

    if (self->is_breaking)
        pthread_join(self->breaker, NULL);
    for (int rank = 0; rank < self->team.size; rank++)
        if (rank != self->team.rank && self->boards[rank])
            gc_cuda.cuIpcCloseMemHandle(self->boards[rank]);
    /* Freeing a buffer that another process has open is undefined. */
    if (gc_team_leave(&self->team) && self->boards[self->team.rank])
        gc_cuda.cuMemFree(self->boards[self->team.rank]);
    if (self->flags)
        gc_cuda.cuMemHostUnregister(self->segment.base);
    gc_segment_close(&self->segment);
    gc_kernels_release(self->kernels);
    gc_team_free(&self->team);
    free(self->names);
    free(self);
}

/* On a GPU that is nearly full, less scratch only means more pieces. */
static gpucoll_status_t allocate(struct gc_ipc *self, gc_CUipcMemHandle *handle)
{
    gc_CUdeviceptr *board = &self->boards[self->team.rank];
    gpucoll_status_t status;

    for (self->scratch_bytes = SCRATCH_BYTES;; self->scratch_bytes /= 4) {
        const size_t mail = gc_engine_runs(&self->engine, GC_EXCHANGE) ? self->scratch_bytes / SCRATCH_PER_MAIL : 0;

        status = gc_gpu_alloc(board, GC_IPC_SCRATCH + self->scratch_bytes + mail, sizeof(struct gc_ipc_board));
        if (status != GPUCOLL_ERR_MEMORY || self->scratch_bytes / 4 < LEAST_SCRATCH_BYTES)
            break;
    }
    return status ? status : GC_CU(cuIpcGetMemHandle, handle, *board);
}

static gpucoll_status_t map_boards(struct gc_ipc *self, const gc_CUipcMemHandle *handles)
{
    const gc_CUdeviceptr table = self->boards[self->team.rank] + offsetof(struct gc_ipc_board, boards);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int rank = 0; !status && rank < self->team.size; rank++) {
        gc_CUdeviceptr board = self->boards[rank];

        if (rank != self->team.rank)
            status = GC_CU(cuIpcOpenMemHandle, &board, handles[rank], GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        if (!status)
            self->boards[rank] = board;
    }
    return status ? status : gc_gpu_write(table, self->boards, sizeof self->boards);
}

static gpucoll_status_t share_memory(struct gc_ipc *self)
{
    const struct gc_team *team = &self->team;
    gc_CUipcMemHandle mine = {0}, *handles;
    const size_t boxes = (size_t)team->size * (size_t)team->size;
    gpucoll_status_t status =
        gc_segment_open(&self->segment, team, team->rank == 0 ? GC_IPC_BOXES + boxes * sizeof(struct gc_ipc_box) : 0);

    for (size_t i = 0; !status && team->rank == 0 && i < boxes; i++)
        boxes_of(self)[i].state = GC_IPC_DONE;
    if (!status)
        status = gc_team_agree(team, gc_gpu_pin(self->segment.base, self->segment.bytes, &self->flags));
    if (!status)
        status = gc_team_agree(team, allocate(self, &mine));
    if (status)
        return status;
    self->scratch_bytes = (size_t)gc_team_reduce(team, (int)self->scratch_bytes, MPI_MIN);
    self->letter_bytes = self->scratch_bytes / SCRATCH_PER_MAIL / (size_t)(team->size - 1) / 256 * 256;
    handles = gc_team_gather(team, &mine, sizeof mine);
    status = handles ? gc_team_agree(team, map_boards(self, handles)) : GPUCOLL_ERR_MEMORY;
    free(handles);
    return status;
}

/* Kernels may spin only if every block of every rank is sure of a multiprocessor. */
static int count_lanes(const struct gc_team *team)
{
    const int lanes = team->gpu->has_mps ? team->gpu->multiprocessors / team->size : 0;

    return gc_team_reduce(team, lanes < GC_IPC_LANES ? lanes : GC_IPC_LANES, MPI_MIN);
}

static gpucoll_status_t open_ipc(const struct gc_team *team, struct gc_engine **engine)
{
    gpucoll_status_t status;
    struct gc_ipc *self;
    int everyone;

    if (team->size > GC_IPC_RANKS)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%d ranks share one GPU, and the limit is %d.\nStart fewer ranks.",
                       team->size, GC_IPC_RANKS);
    self = gc_team_calloc(team, sizeof *self);
    if (!self)
        return GPUCOLL_ERR_MEMORY;
    self->engine = (struct gc_engine){.run = run,
                                      .check = check,
                                      .halt = halt,
                                      .close = close_ipc,
                                      .kinds = GC_BASIC_KINDS | 1 << GC_GATHER | 1 << GC_SCATTER};
    /* A hierarchy brings no exchange here, and needs the memory. */
    MPI_Comm_size(team->health->mpi, &everyone);
    if (team->size == everyone)
        self->engine.kinds |= 1 << GC_EXCHANGE;
    gc_team_copy(team, &self->team);
    self->lanes = count_lanes(team);
    self->names = gc_team_gather(team, &team->health->rank, sizeof *self->names);
    status = self->names ? gc_team_agree(team, gc_kernels_acquire(team->gpu, &self->kernels)) : GPUCOLL_ERR_MEMORY;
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
