#include "bindings/mpi/shape.h"

static bool is_used(struct gm_flow flow, bool is_root)
{
    return flow.who == GM_EVERYONE || flow.who == (is_root ? GM_ROOT : GM_OTHERS);
}

static void leave_unused(struct gm_side *side)
{
    *side = (struct gm_side){.type = {.predefined = true, .dense = true}, .device = GM_HOST};
}

/* `known` is the other side, which often has the same type. */
static bool describe(const struct gm_buffer *buffer, int blocks, const struct gm_side *known, struct gm_side *side)
{
    if (buffer->count < 0 || buffer->address == MPI_IN_PLACE)
        return false;
    if (known && known->elements && known->handle == buffer->type)
        side->type = known->type;
    else if (!gm_type_describe(buffer->type, &side->type))
        return false;
    side->address = buffer->address;
    side->elements = side->type.size ? (MPI_Count)buffer->count * blocks : 0;
    side->handle = buffer->type;
    if (side->elements && !side->address && side->type.predefined)
        return false;
    side->device = side->elements ? gm_cuda_locate(gm_offset(side->address, side->type.first)) : GM_HOST;
    return true;
}

static void find_input_in_place(const struct gm_call *call, struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];

    shape->send = shape->recv;
    shape->send.elements = (MPI_Count)call->recv.count * (collective->send.each ? shape->ranks : 1);
    if (collective->recv.each && !collective->send.each)
        shape->send.address =
            gm_offset(shape->recv.address, shape->send.elements * shape->rank * shape->recv.type.extent);
}

bool gm_shape_of(const struct gm_call *call, int rank, int ranks, struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool sends = is_used(collective->send, rank == call->root);
    const bool receives = is_used(collective->recv, rank == call->root);
    size_t sent, received;

    shape->rank = rank;
    shape->ranks = ranks;
    shape->in_place = collective->may_be_in_place && receives && call->send.address == MPI_IN_PLACE;
    if (call->root < 0 || call->root >= ranks)
        return false;
    if (!receives)
        leave_unused(&shape->recv);
    else if (!describe(&call->recv, collective->recv.each ? ranks : 1, NULL, &shape->recv))
        return false;
    if (!sends)
        leave_unused(&shape->send);
    else if (shape->in_place)
        find_input_in_place(call, shape);
    else if (!describe(&call->send, collective->send.each ? ranks : 1, &shape->recv, &shape->send))
        return false;
    received = (size_t)(call->recv.count * shape->recv.type.size);
    sent = shape->in_place ? received : (size_t)(call->send.count * shape->send.type.size);
    shape->block = sends ? sent : received;
    return !sends || !receives || sent == received;
}
