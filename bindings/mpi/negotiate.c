#include "bindings/mpi/negotiate.h"

#include <gpucoll_handles.h>
#include <stdatomic.h>

#include "bindings/mpi/pack.h"

/* Two threads whose collectives share a GPU could each wait behind the other's. The second goes through the host. */
static atomic_flag device_in_use = ATOMIC_FLAG_INIT;

bool gm_may_be_large(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool has_one_block = collective->send.blocks == GM_ONE && collective->recv.blocks == GM_ONE;

    return collective->size_is_private ||
           shape->block * (size_t)(has_one_block ? 1 : shape->ranks) >= GM_LEAST_NEGOTIATED_BYTES;
}

bool gm_device_enter(const struct gm_pool_entry *entry, const struct gm_call *call, const struct gm_shape *shape)
{
    const bool is_idle = !shape->send.elements && !shape->recv.elements;
    const int device = is_idle ? gpucoll_device(entry->device) : gm_shape_device(shape);

    if (device == GM_HOST || (shape->send.elements && shape->send.device != device) ||
        (shape->recv.elements && shape->recv.device != device) || !gm_native_fits(call, shape) ||
        (gm_reduces_floats(call, shape) && !gpucoll_float_mode_is_default()) ||
        (entry->device_tried && gpucoll_device(entry->device) != device) || gm_stream_is_lost(&entry->stream) ||
        atomic_flag_test_and_set(&device_in_use))
        return false;
    if (gm_cuda_enter(device))
        return true;
    atomic_flag_clear(&device_in_use);
    return false;
}

void gm_device_leave(void)
{
    gm_cuda_leave();
    atomic_flag_clear(&device_in_use);
}

unsigned gm_flags_of(const struct gm_call *call, const struct gm_shape *shape, bool entered)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const size_t sent = gm_side_bytes(&shape->send), received = gm_side_bytes(&shape->recv);
    const size_t bytes = sent > received ? sent : received;
    unsigned flags = entered ? 0 : GM_CANNOT_USE_DEVICE;

    if (!collective->size_is_private || bytes >= GM_LEAST_NEGOTIATED_BYTES)
        flags |= GM_IS_LARGE;
    if (bytes >= GM_BYTES_WORTH_A_TURN)
        flags |= GM_IS_WORTH_A_TURN;
    if (gm_wins_on_host(call->kind, collective->size_is_private ? bytes : shape->block, shape->ranks))
        flags |= GM_SUITS_HOST;
    if (shape->self_mismatch || (!collective->reduces && !(shape->send.type.dense && shape->recv.type.dense)))
        flags |= GM_PREFERS_MPI;
    return flags;
}

gpucoll_status_t gm_combine_flags(gpucoll_comm_t host, enum gm_kind kind, unsigned *flags)
{
    gpucoll_status_t status;

    /* The layout keeps this from matching the program's own all-reduce, or another collective's negotiation. */
    gpucoll_comm_set_layout(host, 1 + (uint64_t)kind);
    status = gpucoll_allreduce(flags, flags, 1, GPUCOLL_UINT32, GPUCOLL_BOR, host, GPUCOLL_HOST, NULL);
    gpucoll_comm_set_layout(host, 0);
    return status;
}

bool gm_device_serves(struct gm_pool_entry *entry, MPI_Comm comm, enum gm_kind kind, int device, unsigned flags)
{
    if (!(flags & GM_IS_LARGE) || (flags & GM_CANNOT_USE_DEVICE))
        return false;
    if (!entry->device_tried)
        gm_pool_open_device(entry, comm, device);
    return entry->device && (entry->device_reduces || !gm_collectives[kind].reduces) &&
           (!entry->takes_turns || (flags & GM_IS_WORTH_A_TURN));
}
