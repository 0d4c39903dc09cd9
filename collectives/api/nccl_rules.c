/* Communicators that behave as NCCL's. */
#include "gpucoll_nccl_rules.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/api/submit.h"
#include "collectives/core/create.h"
#include "collectives/core/leave.h"
#include "runtime/bootstrap/mpi.h"

uint64_t gpucoll_comm_key(gpucoll_comm_t comm)
{
    return comm ? comm->id : 0;
}

/* `ranks` is zeroed, with room for all. */
static gpucoll_status_t shrink(gpucoll_comm_t comm, const int *excluded, int count, int *ranks, gpucoll_comm_t *part)
{
    int size = 0, own = 0;

    for (int i = 0; i < count; i++) {
        if (excluded[i] < 0 || excluded[i] >= comm->team.size || excluded[i] == comm->team.rank)
            return gc_fail(GPUCOLL_ERR_ARGUMENT,
                           "shrink: rank %d cannot exclude rank %d.\nExclude other ranks, from 0 to %d.",
                           comm->team.rank, excluded[i], comm->team.size - 1);
        ranks[excluded[i]] = GC_NO_RANK;
    }
    for (int rank = 0; rank < comm->team.size; rank++) {
        if (rank == comm->team.rank)
            own = size;
        if (ranks[rank] != GC_NO_RANK)
            ranks[size++] = rank;
    }
    return gc_comm_shrink(comm, ranks, size, own, part);
}

gpucoll_status_t gpucoll_comm_shrink(gpucoll_comm_t comm, const int *excluded, int count, gpucoll_comm_t *part)
{
    gpucoll_status_t status;
    int *ranks;

    if (!comm || !comm->team.bootstrap)
        return gc_comm_check(comm, __func__);
    if (!part || (count > 0 && !excluded))
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: part or excluded is NULL.\nPass an address.", __func__);
    *part = NULL;
    if (gc_bootstrap_is_mpi(comm->team.bootstrap))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "%s: MPI cannot go on without a rank.\nUse gpucoll_comm_from_id.",
                       __func__);
    ranks = calloc((size_t)comm->team.size, sizeof *ranks);
    status = ranks ? shrink(comm, excluded, count, ranks, part) : gc_fail_errno(ENOMEM, "make a communicator");
    free(ranks);
    return status;
}

gpucoll_status_t gpucoll_comm_poll(gpucoll_comm_t comm, int *idle)
{
    gpucoll_status_t status;
    bool is_idle;

    if (!comm)
        return gc_comm_check(comm, __func__);
    status = gc_comm_poll(comm, idle ? &is_idle : NULL);
    if (idle)
        *idle = is_idle;
    return status;
}

gpucoll_status_t gpucoll_comm_flush(gpucoll_comm_t comm)
{
    return comm ? gc_comm_await_idle(comm) : gc_comm_check(comm, __func__);
}

void gpucoll_comm_interrupt(gpucoll_comm_t comm)
{
    if (comm)
        gc_comm_interrupt(comm);
}

gpucoll_status_t gpucoll_comm_leave(gpucoll_comm_t comm, int give_up)
{
    if (comm)
        comm->site = NULL;
    return comm ? gc_comm_leave(comm, give_up) : gc_comm_check(comm, __func__);
}

static gpucoll_status_t check_scale(gpucoll_comm_t comm, const struct gc_call *call, const void *factor)
{
    gpucoll_status_t status = gc_call_check(call, 0, 1);

    if (!status && (!factor || gc_types[call->type].family > GC_FLOAT))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "scale: there is no real factor.\nPass the address of one element.");
    if (!status && !comm->device.log.kernels)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "scaling needs gpucoll's own GPU kernels, which are not loaded.\n"
                                                  "Run with GPUCOLL_LOG=info to see why.");
    if (!status)
        status = gc_admit_buffer(comm, call->stream, "scale", "from", call->send, call->type, gc_call_block(call));
    return status ? status
                  : gc_admit_buffer(comm, call->stream, "scale", "to", call->recv, call->type, gc_call_block(call));
}

gpucoll_status_t gpucoll_scale(gpucoll_comm_t comm, void *to, const void *from, size_t count, gpucoll_type_t type,
                               const void *factor, int factor_on_device, gpucoll_stream_t stream)
{
    const struct gc_call call = {GC_ALLREDUCE, type,           GPUCOLL_PROD,    .send = from,
                                 .recv = to,   .count = count, .stream = stream};
    struct gc_convert_job job = {.to_type = type, .from_type = type, .divisor = 1, .has_factor = true};
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    bool pushed;

    if (status || (status = check_scale(comm, &call, factor)) != GPUCOLL_OK || count == 0)
        return status;
    job.rows = (struct gc_rows_job){gc_address(to), 0, gc_address(from), 0, gc_call_block(&call), 1};
    if (factor_on_device)
        job.factor_at = gc_address(factor);
    else
        memcpy(&job.factor, factor, gc_types[type].size);
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = gc_launch_convert(comm->device.log.kernels, &job, stream);
    gc_gpu_leave(pushed);
    return status;
}
