/* The host's side of the spin protocol, which ipc.h describes. */
#include "collectives/ipc/ipc.h"

enum {
    ALIGNMENT = 128,
    LEAST_SLICE = 16 * GC_KERNEL_THREADS, /* a vector for each thread */
    READS_MAX = 16 << 20,                 /* every rank reads every input, which soon costs more than a hand-over */
};

static size_t half_of_lane(const struct gc_ipc *self)
{
    return GC_IPC_SPIN_BYTES / (size_t)self->lanes / ALIGNMENT * ALIGNMENT;
}

static size_t slice_for(const struct gc_ipc *self, const struct gc_shape *shape)
{
    const size_t lanes = (size_t)self->lanes, even = (shape->block + lanes - 1) / lanes;
    const size_t least = gc_min(LEAST_SLICE / (size_t)shape->blocks, shape->block);

    return gc_round_up(even > least ? even : least, ALIGNMENT);
}

bool gc_ipc_may_spin(const struct gc_ipc *self, const struct gc_shape *shape)
{
    const size_t blocks = (size_t)shape->blocks;

    return self->lanes && blocks * shape->block <= READS_MAX / (size_t)self->team.size &&
           blocks * slice_for(self, shape) <= half_of_lane(self);
}

gpucoll_status_t gc_ipc_spin(const struct gc_ipc *self, const struct gc_call *call, const struct gc_shape *shape)
{
    struct gc_spin_job job = {
        .call = gc_ipc_describe(self, call, shape),
        .slice = slice_for(self, shape),
        .half = half_of_lane(self),
        .rank = self->team.rank,
    };

    job.call.area = GC_IPC_SPIN_AREA;
    job.lanes = shape->block ? (int32_t)((shape->block + job.slice - 1) / job.slice) : 1;
    return gc_launch_spin(self->kernels, gc_ipc_kernel_type(call), &job, call->stream);
}
