/* The host's side of the leader protocol, which ipc.h describes. */
#include "collectives/backends/ipc/ipc.h"
#include "runtime/cuda/memops.h"
#include "runtime/memory/buffer_index.h"

enum { ALIGNMENT = 256 };

static gc_CUdeviceptr scratch_of(const struct gc_ipc *self, int rank, bool grown)
{
    return grown ? self->grown[GC_IPC_FOR_SCRATCH][rank] : self->control_blocks[rank] + self->scratch_start;
}

static gc_CUdeviceptr flag_of(const struct gc_ipc *self, int rank)
{
    return self->flags + (size_t)rank * sizeof(struct gc_ipc_flag);
}

/* Equal pieces, as few as the scratch allows. */
static size_t pitch_for(const struct gc_ipc *self, const struct gc_shape *shape, bool grown)
{
    const size_t most = gc_ipc_scratch_bytes(self, grown) / (size_t)shape->blocks / ALIGNMENT * ALIGNMENT;
    const size_t pieces = shape->block ? gc_divide_up(shape->block, most) : 1;

    return gc_round_up(gc_divide_up(shape->block, pieces), ALIGNMENT);
}

static gpucoll_status_t run_on_leader(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape,
                                      bool grown)
{
    struct gc_leader_job job = {
        .call = gc_ipc_describe(self, call, shape), .pitch = pitch_for(self, shape, grown), .grown = grown};
    gpucoll_status_t status = grown ? gc_ipc_write_grown_table(self, call->stream) : GPUCOLL_OK;
    struct gc_memops batch;

    batch.count = 0;
    for (; !status && !job.last; job.offset += job.bytes) {
        job.bytes = gc_min(job.pitch, shape->block - job.offset);
        job.last = job.offset + job.bytes == shape->block;
        for (int rank = 1; rank < self->team.size; rank++)
            gc_memops_wait_flag(&batch, flag_of(self, rank), GC_IPC_READY);
        status = gc_ipc_step_with_siblings(self);
        if (!status)
            status = gc_memops_flush(&batch, call->stream);
        if (!status)
            status = gc_launch_leader(self->kernels, gc_ipc_kernel_type(call), &job, shape->blocks, call->stream);
        if (!status)
            status = gc_ipc_step_with_siblings(self);
    }
    return status;
}

static uint64_t on_leader(const struct gc_call *call, const void *buffer, size_t bytes)
{
    const struct gc_registered_buffer *region;

    if (bytes == 0)
        return GC_IPC_UNUSED;
    region = gc_registered_buffer_find(call->regions, buffer, bytes);
    return region && region->remote_base ? region->remote_base + (gc_address(buffer) - gc_address(region->base)) : 0;
}

/* Each write costs the stream time, so those that would change nothing are left out. */
static void write_desc(struct gc_ipc *self, const struct gc_call *call, struct gc_ipc_buffer_desc desc,
                       struct gc_memops *batch)
{
    const gc_CUdeviceptr address =
        self->control_blocks[0] + offsetof(struct gc_ipc_control_block, descs) + (size_t)self->team.rank * sizeof desc;

    self->was_captured |= call->captured;
    if (self->was_captured || desc.send != self->desc.send)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_buffer_desc, send), desc.send);
    if (self->was_captured || desc.recv != self->desc.recv)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_buffer_desc, recv), desc.recv);
    if (self->was_captured || desc.signature != self->desc.signature)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_buffer_desc, signature), desc.signature);
    self->desc = desc;
}

/* Enqueue `batch`, and then the wait for the leader's kernel. */
static gpucoll_status_t hand_over(const struct gc_ipc *self, struct gc_memops *batch, gpucoll_stream_t stream)
{
    gpucoll_status_t status = GPUCOLL_OK;

    gc_memops_write32(batch, flag_of(self, self->team.rank), GC_IPC_READY);
    if (self->siblings.count)
        status = gc_memops_flush(batch, stream);
    for (int step = 0; !status && step < 2; step++)
        status = gc_ipc_step_with_siblings(self);
    gc_memops_wait_flag(batch, flag_of(self, self->team.rank), GC_IPC_DONE);
    return status ? status : gc_memops_flush(batch, stream);
}

static gpucoll_status_t run_on_peer(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape,
                                    bool grown)
{
    const int rank = self->team.rank;
    const struct gc_ipc_buffer_desc desc = {on_leader(call, call->send, (size_t)shape->sends * shape->block),
                                            on_leader(call, call->recv, (size_t)shape->receives * shape->block),
                                            call->signature};
    const size_t pitch = desc.send && desc.recv ? shape->block : pitch_for(self, shape, grown);
    const gc_CUdeviceptr result = scratch_of(self, 0, grown) + (shape->flow.to == GC_EACH ? rank * pitch : 0);
    struct gc_rows_job in = {scratch_of(self, rank, grown), pitch, gc_address(call->send), shape->block,
                             .rows = desc.send ? 0 : shape->sends};
    struct gc_rows_job out = {gc_address(call->recv), shape->block, result, pitch,
                              .rows = desc.recv ? 0 : shape->receives};
    size_t left = shape->block;
    gpucoll_status_t status;
    struct gc_memops batch;

    batch.count = 0;
    write_desc(self, call, desc, &batch);
    do {
        in.bytes = out.bytes = gc_min(pitch, left);
        status = gc_launch_rows(self->kernels, &in, call->stream);
        if (!status)
            status = hand_over(self, &batch, call->stream);
        if (!status)
            status = gc_launch_rows(self->kernels, &out, call->stream);
        in.from += in.bytes;
        out.to += out.bytes;
        left -= in.bytes;
    } while (!status && left);
    return status;
}

gpucoll_status_t gc_ipc_through_leader(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    const bool grown = self->grows && gc_ipc_grow_scratch(self, call, (size_t)shape->blocks * shape->block);
    struct gc_call marked = *call;

    marked.signature ^= grown ? GC_IPC_GROWN : 0;
    return (self->team.rank == 0 ? run_on_leader : run_on_peer)(self, &marked, shape, grown);
}
