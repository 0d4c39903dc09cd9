/* Setting up the ipc back end, and choosing between its protocols. */
#include "collectives/backends/ipc/ipc.h"

#include <stdlib.h>

#include "collectives/backends/peer/peer.h"

enum {
    LEAST_SCRATCH_BYTES = 2 << 20,
    BYTES_BEFORE_GROWTH = 4 << 20, /* in all; the driver hands out multiples of 2 MiB */
};

_Static_assert(sizeof(struct gc_ipc_control_block) <= GC_PACKET_AREA, "the packet area follows it");

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;
    const struct gc_shape shape = gc_call_shape(call, self->team.rank, self->team.size);

    if (call->captured && self->siblings.exist)
        return gc_ipc_refuse_capture(call);
    if (call->kind == GC_P2P_BATCH)
        return self->lanes ? gc_peer_messages(self, call) : gc_ipc_p2p(self, call);
    return self->lanes ? gc_peer_collective(self, call, &shape) : gc_ipc_through_leader(self, call, &shape);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct gc_ipc *self = (struct gc_ipc *)engine;
    struct gc_fault *fault = self->team.fault;
    const uint64_t shown = self->grows ? ~(uint64_t)GC_IPC_GROWN : UINT64_MAX;
    uint64_t signatures[GC_IPC_RANKS];

    if (!gc_ipc_flags(self)[self->team.rank].aborted && !gc_ipc_mailboxes(self)->aborted)
        return GPUCOLL_OK;
    atomic_thread_fence(memory_order_acquire);
    for (int rank = 0; rank < self->team.size; rank++)
        signatures[rank] = gc_ipc_flags(self)[rank].signature & shown;
    if (gc_ipc_flags(self)[0].signature)
        return gc_call_mismatch(signatures, self->comm_ranks, self->team.size, fault);
    for (int i = 0; i < self->team.size * self->team.size; i++)
        if (gc_ipc_mailboxes(self)[i].bad_sent)
            return gc_call_refuse(gc_ipc_mailboxes(self)[i].bad_sent & shown, self->comm_ranks[i / self->team.size],
                                  gc_ipc_mailboxes(self)[i].bad_expected & shown, self->comm_ranks[i % self->team.size],
                                  fault);
    return gc_fail(GPUCOLL_ERR_PEER, "another rank on this host gave up communicator %s after a fault.\nSee its error.",
                   gc_roster_title(&fault->roster).text);
}

static size_t first_scratch_bytes(const struct gc_ipc *self)
{
    const size_t share = (BYTES_BEFORE_GROWTH - self->scratch_start) / (GC_IPC_SCRATCH_PER_P2P + 1) / 256 * 256;

    return self->grows ? share * GC_IPC_SCRATCH_PER_P2P : GC_IPC_SCRATCH_BYTES;
}

/* On a GPU that is nearly full, less scratch only means more pieces. */
static gpucoll_status_t allocate(struct gc_ipc *self, struct gc_ipc_export *mine)
{
    gpucoll_status_t status;

    self->scratch_start = GC_PACKET_AREA + (self->lanes ? 2 * GC_PACKET_HALF : 0);
    for (self->scratch_bytes = first_scratch_bytes(self);; self->scratch_bytes /= 4) {
        const size_t p2p_bytes =
            gc_engine_runs(&self->engine, GC_P2P_BATCH) ? self->scratch_bytes / GC_IPC_SCRATCH_PER_P2P : 0;

        status =
            gc_gpu_alloc(&mine->address, self->scratch_start + self->scratch_bytes + p2p_bytes, self->scratch_start);
        if (status != GPUCOLL_ERR_MEMORY || self->scratch_bytes / 4 < LEAST_SCRATCH_BYTES)
            break;
    }
    self->control_blocks[self->team.rank] = mine->address;
    return status ? status : GC_CU(cuIpcGetMemHandle, &mine->handle, mine->address);
}

static gpucoll_status_t map_control_blocks(struct gc_ipc *self, const struct gc_ipc_export *offers)
{
    const gc_CUdeviceptr table =
        self->control_blocks[self->team.rank] + offsetof(struct gc_ipc_control_block, control_blocks);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int rank = 0; !status && rank < self->team.size; rank++)
        status = gc_ipc_map(self, rank, &offers[rank], &self->control_blocks[rank]);
    return status ? status : gc_gpu_write(table, self->control_blocks, sizeof self->control_blocks);
}

static gpucoll_status_t share_memory(struct gc_ipc *self)
{
    const struct gc_team *team = &self->team;
    struct gc_ipc_export mine = {0}, *offers;
    const size_t mailboxes = (size_t)team->size * (size_t)team->size;
    const size_t bytes = GC_IPC_MAILBOXES + sizeof(struct gc_ipc_host_state) +
                         mailboxes * (sizeof(struct gc_ipc_mailbox) + sizeof(struct gc_ipc_host_pair));
    gpucoll_status_t status = gc_shm_segment_open(&self->segment, team, team->rank == 0 ? bytes : 0, 0);

    for (size_t i = 0; !status && team->rank == 0 && i < mailboxes; i++)
        gc_ipc_mailboxes(self)[i].state = GC_IPC_DONE;
    if (!status)
        status = gc_team_agree(team, gc_gpu_pin(self->segment.base, self->segment.bytes, &self->flags));
    if (!status)
        status = gc_team_agree(team, allocate(self, &mine));
    if (status)
        return status;
    self->scratch_bytes = (size_t)gc_team_reduce(team, (int)self->scratch_bytes, GC_TEAM_MIN);
    offers = gc_team_gather(team, &mine, sizeof mine);
    status = offers ? gc_team_agree(team, map_control_blocks(self, offers)) : GPUCOLL_ERR_MEMORY;
    free(offers);
    return status;
}

static int count_lanes(const struct gc_ipc *self)
{
    const struct gc_team *team = &self->team;
    const bool run_at_once = !self->siblings.count && (team->gpu->has_mps || !self->shares_gpu);

    return gc_team_reduce(team, run_at_once ? gc_peer_count_lanes(team) : 0, GC_TEAM_MIN);
}

static bool is_one_kernel(const struct gc_ipc *self, const struct gc_call *call)
{
    size_t bytes = 0;

    if (call->kind != GC_P2P_BATCH)
        return gc_call_block(call) * (size_t)gc_call_shape(call, 0, self->team.size).blocks < GC_PEER_GATED_BYTES;
    for (int i = 0; i < call->transfer_count; i++) {
        if (call->transfers[i].peer == self->team.rank)
            return false;
        bytes += call->transfers[i].bytes;
    }
    return call->transfer_count > 0 && call->transfer_count <= GC_PEER_MESSAGES && bytes < GC_PEER_GATED_BYTES;
}

static bool time_next(struct gc_engine *engine, const struct gc_call *call, uint64_t times)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;

    self->times = is_one_kernel(self, call) ? times : 0;
    return self->times != 0;
}

static gpucoll_status_t choose_protocols(struct gc_ipc *self)
{
    self->lanes = count_lanes(self);
    if (self->lanes) {
        self->engine.kinds |= 1 << GC_ALLTOALL;
        self->engine.time_next = time_next;
    }
    if (self->lanes || self->shares_gpu)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "the GPU has fewer multiprocessors than ranks.\nStart fewer ranks.");
}

static gpucoll_status_t open_engine(const struct gc_team *team, bool shares_gpu, struct gc_engine **engine)
{
    gpucoll_status_t status;
    struct gc_ipc *self;

    if (team->size > GC_IPC_RANKS)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%d ranks share one %s, and the limit is %d.\nStart fewer ranks.",
                       team->size, shares_gpu ? "GPU" : "host", GC_IPC_RANKS);
    self = gc_team_calloc(team, sizeof *self);
    if (!self)
        return GPUCOLL_ERR_MEMORY;
    self->engine = (struct gc_engine){.run = run,
                                      .check = check,
                                      .halt = gc_ipc_halt,
                                      .close = gc_ipc_close,
                                      .kinds = GC_BASIC_KINDS | 1 << GC_GATHER | 1 << GC_SCATTER};
    /* Inside a hierarchy, sends and receives go to another engine, which needs the memory. */
    if (team->size == team->bootstrap->size)
        self->engine.kinds |= 1 << GC_P2P_BATCH;
    self->team = *team;
    self->shares_gpu = shares_gpu;
    self->grows = team->settings->nccl_rules;
    self->comm_ranks = gc_team_copy_members(team);
    status = self->comm_ranks ? gc_team_agree(team, gc_kernels_acquire(team->gpu, &self->kernels)) : GPUCOLL_ERR_MEMORY;
    if (!status)
        status = gc_siblings_find(team, &self->siblings);
    if (!status)
        status = choose_protocols(self);
    if (!status)
        status = share_memory(self);
    if (status)
        gc_ipc_close(&self->engine);
    else
        *engine = &self->engine;
    return status;
}

gpucoll_status_t gc_peer_open(const struct gc_team *team, struct gc_engine **engine)
{
    return open_engine(team, false, engine);
}

static gpucoll_status_t open_ipc(const struct gc_team *team, struct gc_engine **engine)
{
    return open_engine(team, true, engine);
}

static gpucoll_status_t probe(const struct gc_gpu *gpu)
{
    const gpucoll_status_t status = gc_kernels_probe(gpu);

    return status ? status : gc_gpu_check_memops(gpu);
}

const struct gc_backend gc_ipc_backend = {.name = "ipc",
                                          .space = GC_DEVICE,
                                          .scope = GC_SAME_GPU,
                                          .probe = probe,
                                          .open = open_ipc,
                                          .reclaim = gc_ipc_reclaim};
