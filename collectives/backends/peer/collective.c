/* The host's side of a collective in the peer kernels: choosing its protocol, lanes and pieces. */
#include "collectives/backends/peer/peer.h"

enum {
    ALIGNMENT = 128,
    LEAST_PACKET_TILE = 2 << 10, /* or a lane costs more than it saves */
    LEAST_STEP = 16 << 10,       /* bytes of a lane's larger buffer */
    STEP = 64 << 10,             /* a full set of loads in flight */
    LANES_BETWEEN_GPUS = 32,     /* fill the links, and leave the rest of the GPU to the program */
};

int gc_peer_count_lanes(const struct gc_team *team)
{
    const struct gc_gpu *gpu = team->gpu;
    const size_t most = gpu->sharers > 1 ? GC_PEER_LANES : LANES_BETWEEN_GPUS;

    return (int)gc_min(gc_min((size_t)(gpu->multiprocessors / gpu->sharers), most), GC_PEER_LINKS / team->size);
}

/* Spread `bytes` over at most `lanes` lanes, in pieces of `least` to `most` bytes. */
static void deal(struct gc_peer_job *job, size_t bytes, size_t lanes, size_t least, size_t most)
{
    const size_t rounds = gc_divide_up(bytes ? bytes : 1, lanes * most), even = gc_divide_up(bytes, lanes * rounds);
    size_t pieces;

    job->piece = (uint32_t)gc_min(gc_round_up(even > least ? even : least, ALIGNMENT), most);
    pieces = gc_divide_up(bytes ? bytes : 1, job->piece);
    job->lanes = (int32_t)gc_min(pieces, lanes);
    job->pieces = (uint32_t)gc_divide_up(pieces, (size_t)job->lanes);
}

static bool plan_packets(const struct gc_ipc *self, const struct gc_shape *shape, struct gc_peer_job *job)
{
    const size_t ranks = (size_t)self->team.size, rows = shape->flow.from < 0 ? ranks : 1;

    job->protocol = GC_PACKETS;
    job->packet_pitch = (uint32_t)(GC_PEER_PACKET_BYTES / ranks / ALIGNMENT * ALIGNMENT);
    if (shape->block > job->packet_pitch)
        return false;
    deal(job, shape->block, (size_t)self->lanes, LEAST_PACKET_TILE / ranks,
         GC_PACKET_TILE / rows / ALIGNMENT * ALIGNMENT);
    return job->pieces == 1;
}

static bool shares_reduction(const struct gc_shape *shape)
{
    return shape->flow.from == GC_ALL && shape->flow.to != GC_EACH;
}

/* Two shots move less, and wait once more. */
static bool takes_two_shots(const struct gc_ipc *self, const struct gc_shape *shape)
{
    return shares_reduction(shape) && shape->block * self->team.size > GC_PEER_ONE_SHOT_BYTES;
}

static void plan_steps(const struct gc_ipc *self, const struct gc_shape *shape, struct gc_peer_job *job)
{
    const bool splits = takes_two_shots(self, shape);
    const size_t ranks = (size_t)self->team.size, parts = splits ? ranks : 1, rows = parts * (size_t)shape->blocks;
    const size_t first_slots = !splits && (job->shares_slots || shape->flow.from >= 0) ? 1 : ranks;
    const size_t slots = first_slots + (!splits ? 0 : job->shares_slots ? 1 : ranks);
    const size_t room = gc_ipc_scratch_bytes(self, job->grown) / GC_PEER_STAGES / slots;
    const size_t lanes = gc_min((size_t)self->lanes, room / ALIGNMENT);

    job->protocol = splits ? GC_TWO_SHOT : GC_ONE_SHOT;
    deal(job, gc_divide_up(shape->block, parts), lanes, LEAST_STEP / rows,
         gc_min(STEP / rows, room / lanes) / ALIGNMENT * ALIGNMENT);
    job->stage_bytes = (uint32_t)slots * job->piece;
    job->stride = (uint32_t)(parts * (size_t)job->lanes * job->piece);
}

static struct gc_peer_buffer on_peers(const struct gc_call *call, const void *buffer, size_t bytes)
{
    const struct gc_registered_buffer *region = bytes ? gc_registered_buffer_find(call->regions, buffer, bytes) : NULL;

    if (!region || !gc_ipc_bases_on_peers(region))
        return (struct gc_peer_buffer){.offset = bytes ? 0 : GC_IPC_UNUSED};
    return (struct gc_peer_buffer){gc_ipc_bases_on_peers(region), gc_address(buffer) - gc_address(region->base)};
}

/* Only a reduction that the ranks share writes to the buffers of others. */
static void name_buffers(const struct gc_call *call, const struct gc_shape *shape, struct gc_peer_job *job)
{
    const bool is_written = shares_reduction(shape);
    const size_t parts = is_written ? (size_t)job->call.ranks : 1;

    job->direct_piece = gc_round_up(gc_divide_up(shape->block, (size_t)job->lanes * parts), ALIGNMENT);
    job->has_buffers = call->regions && !call->in_place;
    job->send = on_peers(call, call->send, (size_t)shape->sends * shape->block);
    job->recv = on_peers(call, call->recv, is_written ? (size_t)shape->receives * shape->block : 0);
}

static gpucoll_status_t pass_gate(const struct gc_ipc *self, const struct gc_peer_job *job, gpucoll_stream_t stream)
{
    struct gc_peer_job gate = {.call = job->call, .rank = job->rank, .lanes = 1, .protocol = GC_PACKETS};

    gate.call.block = 0;
    return gc_launch_peer(self->kernels, GC_JUST_BYTES, &gate, stream);
}

gpucoll_status_t gc_peer_collective(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    const size_t bytes = (size_t)shape->blocks * shape->block;
    const bool is_large = bytes >= GC_PEER_GATED_BYTES;
    struct gc_peer_job job = {
        .call = gc_ipc_describe(self, call, shape), .times = self->times, .rank = self->team.rank};
    gpucoll_status_t status = GPUCOLL_OK;

    self->times = 0;
    if (!plan_packets(self, shape, &job)) {
        job.grown = self->grows && gc_ipc_grow_scratch(self, call, bytes);
        job.call.signature ^= job.grown ? GC_IPC_GROWN : 0;
        job.shares_slots = self->shares_gpu && shape->flow.to == GC_ALL;
        plan_steps(self, shape, &job);
        name_buffers(call, shape, &job);
    }
    if (job.grown)
        status = gc_ipc_write_grown_table(self, call->stream);
    if (!status && is_large)
        status = pass_gate(self, &job, call->stream);
    return status ? status : gc_launch_peer(self->kernels, gc_ipc_kernel_type(call), &job, call->stream);
}
