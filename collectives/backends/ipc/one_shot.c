/* The host's side of the one-shot protocol, which ipc.h describes. */
#include "collectives/backends/ipc/ipc.h"

enum {
    ALIGNMENT = 128,
    LEAST_SLICE = 16 * GC_KERNEL_THREADS, /* a vector for each thread */
    READS_MAX = 16 << 20, /* every rank reads every input, which soon costs more than the leader protocol */
};

static size_t half_channel_bytes(const struct gc_ipc *self)
{
    return GC_IPC_ONE_SHOT_BYTES / (size_t)self->channels / ALIGNMENT * ALIGNMENT;
}

static size_t slice_for(const struct gc_ipc *self, const struct gc_shape *shape)
{
    const size_t channels = (size_t)self->channels, even = (shape->block + channels - 1) / channels;
    const size_t least = gc_min(LEAST_SLICE / (size_t)shape->blocks, shape->block);

    return gc_round_up(even > least ? even : least, ALIGNMENT);
}

bool gc_ipc_fits_one_shot(const struct gc_ipc *self, const struct gc_shape *shape)
{
    const size_t blocks = (size_t)shape->blocks;

    return self->channels && blocks * shape->block <= READS_MAX / (size_t)self->team.size &&
           blocks * slice_for(self, shape) <= half_channel_bytes(self);
}

gpucoll_status_t gc_ipc_one_shot(const struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    struct gc_one_shot_job job = {
        .call = gc_ipc_describe(self, call, shape),
        .slice = slice_for(self, shape),
        .half = half_channel_bytes(self),
        .rank = self->team.rank,
    };

    job.call.area = GC_IPC_ONE_SHOT_AREA;
    job.channels = shape->block ? (int32_t)((shape->block + job.slice - 1) / job.slice) : 1;
    return gc_launch_one_shot(self->kernels, gc_ipc_kernel_type(call), &job, call->stream);
}
