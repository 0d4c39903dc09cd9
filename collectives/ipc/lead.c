/* The host's side of the lead protocol, which ipc.h describes. */
#include <time.h>

#include "collectives/ipc/ipc.h"
#include "runtime/memops.h"
#include "runtime/region.h"
#include "runtime/worker.h"

enum {
    ALIGNMENT = 256,
    UNUSED = ALIGNMENT, /* offered for a buffer that the call does not use: not 0, and never followed */
    NAPS_FOR_THE_BOARD = 200,
    NAP_NS = 1000000,
};

static gc_CUdeviceptr flag_of(const struct gc_ipc *self, int rank)
{
    return self->flags + (size_t)rank * sizeof(struct gc_ipc_flag);
}

/* Equal pieces, as few as the scratch allows. */
static size_t pitch_for(const struct gc_ipc *self, const struct gc_shape *shape)
{
    const size_t most = self->scratch_bytes / (size_t)shape->blocks / ALIGNMENT * ALIGNMENT;
    const size_t pieces = shape->block ? (shape->block + most - 1) / most : 1;

    return gc_round_up((shape->block + pieces - 1) / pieces, ALIGNMENT);
}

static gpucoll_status_t lead(const struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    struct gc_lead_job job = {.call = gc_ipc_describe(self, call, shape), .pitch = pitch_for(self, shape)};
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    job.call.area = GC_IPC_SCRATCH;
    batch.count = 0;
    for (; !status && !job.last; job.offset += job.bytes) {
        job.bytes = gc_min(job.pitch, shape->block - job.offset);
        job.last = job.offset + job.bytes == shape->block;
        for (int rank = 1; rank < self->team.size; rank++)
            gc_memops_wait_flag(&batch, flag_of(self, rank), GC_IPC_READY);
        status = gc_memops_flush(&batch, call->stream);
        if (!status)
            status = gc_launch_lead(self->kernels, gc_ipc_kernel_type(call), &job, shape->blocks, call->stream);
    }
    return status;
}

static uint64_t on_leader(const struct gc_call *call, const void *buffer, size_t bytes)
{
    const struct gc_region *region;

    if (bytes == 0)
        return UNUSED;
    region = gc_region_find(call->regions, buffer, bytes);
    return region && region->on_leader ? region->on_leader + (gc_address(buffer) - gc_address(region->base)) : 0;
}

/* Each write costs the stream time, so those that would change nothing are left out. */
static void write_offer(struct gc_ipc *self, const struct gc_call *call, struct gc_ipc_offer offer,
                        struct gc_memops *batch)
{
    const gc_CUdeviceptr address =
        self->boards[0] + offsetof(struct gc_ipc_board, offers) + (size_t)self->team.rank * sizeof offer;

    self->was_captured |= call->captured;
    if (self->was_captured || offer.send != self->offer.send)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_offer, send), offer.send);
    if (self->was_captured || offer.recv != self->offer.recv)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_offer, recv), offer.recv);
    if (self->was_captured || offer.signature != self->offer.signature)
        gc_memops_write64(batch, address + offsetof(struct gc_ipc_offer, signature), offer.signature);
    self->offer = offer;
}

static gpucoll_status_t follow(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    const int rank = self->team.rank;
    const struct gc_ipc_offer offer = {on_leader(call, call->send, (size_t)shape->sends * shape->block),
                                       on_leader(call, call->recv, (size_t)shape->receives * shape->block),
                                       call->signature};
    const size_t pitch = offer.send && offer.recv ? shape->block : pitch_for(self, shape);
    const gc_CUdeviceptr result = self->boards[0] + GC_IPC_SCRATCH + (shape->flow.to == GC_EACH ? rank * pitch : 0);
    struct gc_rows_job in = {self->boards[rank] + GC_IPC_SCRATCH, pitch, gc_address(call->send), shape->block,
                             .rows = offer.send ? 0 : shape->sends};
    struct gc_rows_job out = {gc_address(call->recv), shape->block, result, pitch,
                              .rows = offer.recv ? 0 : shape->receives};
    size_t left = shape->block;
    gpucoll_status_t status;
    struct gc_memops batch;

    batch.count = 0;
    write_offer(self, call, offer, &batch);
    do {
        in.bytes = out.bytes = gc_min(pitch, left);
        gc_memops_write32(&batch, flag_of(self, rank), GC_IPC_READY);
        gc_memops_wait_flag(&batch, flag_of(self, rank), GC_IPC_DONE);
        status = gc_launch_rows(self->kernels, &in, call->stream);
        if (!status)
            status = gc_memops_flush(&batch, call->stream);
        if (!status)
            status = gc_launch_rows(self->kernels, &out, call->stream);
        in.from += in.bytes;
        out.to += out.bytes;
        left -= in.bytes;
    } while (!status && left);
    return status;
}

gpucoll_status_t gc_ipc_lead(struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    return self->team.rank == 0 ? lead(self, call, shape) : follow(self, call, shape);
}

static void *break_board(void *context)
{
    struct gc_ipc *self = context;
    gc_CUstream stream = NULL;
    struct gc_memops batch;

    batch.count = 0;
    gc_memops_write32(&batch, self->boards[0] + offsetof(struct gc_ipc_board, broken), 1);
    gc_cuda.cuCtxSetCurrent(self->team.gpu->context);
    if (gc_gpu_stream(&stream) == GPUCOLL_OK) {
        if (gc_memops_flush(&batch, stream) == GPUCOLL_OK)
            gc_cuda.cuStreamSynchronize(stream);
        gc_cuda.cuStreamDestroy(stream);
    }
    atomic_store(&self->has_broken, true);
    return NULL;
}

/* The write may queue behind the very wait that is to be ended, so it gets a thread and a time limit. */
void gc_ipc_disarm(struct gc_ipc *self)
{
    self->is_breaking = gc_thread_start(&self->breaker, "gpucoll-abort", break_board, self) == GPUCOLL_OK;
    for (int i = 0; self->is_breaking && i < NAPS_FOR_THE_BOARD && !atomic_load(&self->has_broken); i++)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}
