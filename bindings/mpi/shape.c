#include "bindings/mpi/shape.h"

static bool is_used(struct gm_flow flow, bool is_root)
{
    return flow.who == GM_EVERYONE || flow.who == (is_root ? GM_ROOT : GM_OTHERS);
}

static bool lay_out_uneven(const struct gm_blocks *blocks, const struct gm_shape *shape, struct gm_side *side)
{
    struct gm_run block = {0};
    MPI_Count low = 0, high = 0;

    side->blocks = blocks;
    for (int rank = 0; rank < shape->ranks; rank++) {
        block = gm_block_after(block, blocks, rank);
        if (block.count < 0)
            return false;
        if (rank == shape->rank)
            side->own = block;
        if (block.count && (!side->elements || block.start < low))
            low = block.start;
        if (block.count && (!side->elements || block.start + block.count > high))
            high = block.start + block.count;
        side->elements += block.count;
    }
    side->bounds = (struct gm_run){low, high - low};
    return true;
}

static bool lay_out(const struct gm_call *call, bool as_send, gm_count count, const struct gm_shape *shape,
                    struct gm_side *side)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const struct gm_flow flow = as_send ? collective->send : collective->recv;

    if (flow.blocks == GM_UNEVEN) {
        const struct gm_blocks *blocks = as_send ? &call->uneven->send : &call->uneven->recv;

        return blocks->counts && (blocks->offsets || collective->reduces) && lay_out_uneven(blocks, shape, side);
    }
    side->elements = side->bounds.count = (MPI_Count)count * (flow.blocks == GM_EVEN ? shape->ranks : 1);
    side->own = (struct gm_run){flow.blocks == GM_EVEN ? (MPI_Count)count * shape->rank : 0, count};
    return count >= 0;
}

/* Complete a side that is laid out. `known` is the other one, which often has the same type. */
static bool describe(const struct gm_buffer *buffer, const struct gm_side *known, struct gm_side *side)
{
    if (known->elements && known->handle == buffer->type)
        side->type = known->type;
    else if (!gm_type_describe(buffer->type, &side->type))
        return false;
    side->address = buffer->address;
    side->handle = buffer->type;
    if (!side->type.size)
        side->elements = side->bounds.count = 0;
    if (side->elements && !side->address && side->type.predefined && !side->bounds.start)
        return false;
    if (side->elements)
        side->device = gm_cuda_locate(gm_offset(gm_side_element(side, side->bounds.start), side->type.first));
    return buffer->address != MPI_IN_PLACE;
}

static struct gm_side own_block_of(const struct gm_side *whole)
{
    struct gm_side part = *whole;

    part.blocks = NULL;
    part.elements = whole->elements ? whole->own.count : 0;
    part.bounds = (struct gm_run){whole->own.start, part.elements};
    part.device = part.elements ? whole->device : GM_HOST;
    return part;
}

/* In place, a reduction's input lies in the receive buffer, laid out as it would be in its own. */
static bool find_reduction(const struct gm_call *call, bool receives, struct gm_shape *shape)
{
    shape->in_place = call->send.address == MPI_IN_PLACE && (receives || call->kind == GM_EXSCAN);
    if (!lay_out(call, true, call->send.count, shape, &shape->send) ||
        !describe(shape->in_place ? &call->recv : &call->send, &shape->recv, &shape->send))
        return false;
    return !receives || (lay_out(call, false, (gm_count)shape->send.own.count, shape, &shape->recv) &&
                         describe(&call->recv, &shape->send, &shape->recv));
}

/* MPI_IN_PLACE stands for the buffer that has one block, or for an all-to-all's input. */
static bool find_copy(const struct gm_call *call, bool sends, bool receives, struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool scatters = collective->recv.blocks == GM_ONE;

    shape->in_place = sends && receives && (scatters ? call->recv.address : call->send.address) == MPI_IN_PLACE;
    if (sends && (scatters || !shape->in_place) &&
        !(lay_out(call, true, call->send.count, shape, &shape->send) &&
          describe(&call->send, &shape->recv, &shape->send)))
        return false;
    if (receives && (!scatters || !shape->in_place) &&
        !(lay_out(call, false, call->recv.count, shape, &shape->recv) &&
          describe(&call->recv, &shape->send, &shape->recv)))
        return false;
    if (shape->in_place && scatters) {
        shape->recv = own_block_of(&shape->send);
        shape->writes = false;
    } else if (shape->in_place) {
        shape->send = collective->send.blocks == GM_ONE ? own_block_of(&shape->recv) : shape->recv;
    }
    shape->self_mismatch = sends && receives && gm_side_own_bytes(&shape->send) != gm_side_own_bytes(&shape->recv);
    return true;
}

/* Where the two sides could differ, this goes by the one that the other ranks have too. */
static size_t block_of(const struct gm_collective *collective, const struct gm_shape *shape, bool receives)
{
    const bool by_recv = receives && !collective->reduces && collective->recv.who != GM_ROOT;
    const struct gm_side *side = by_recv ? &shape->recv : &shape->send;

    if (collective->size_is_private)
        return 0;
    if (!side->blocks)
        return gm_side_own_bytes(side);
    return (gm_side_bytes(side) + (size_t)shape->ranks - 1) / (size_t)shape->ranks;
}

bool gm_shape_of(const struct gm_call *call, int rank, int ranks, struct gm_shape *shape)
{
    static const struct gm_side unused = {.type = {.predefined = true, .dense = true}, .device = GM_HOST};
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool sends = is_used(collective->send, rank == call->root);
    const bool receives = is_used(collective->recv, rank == call->root);

    shape->send = shape->recv = unused;
    shape->rank = rank;
    shape->ranks = ranks;
    shape->writes = receives;
    shape->self_mismatch = false;
    if (call->root < 0 || call->root >= ranks ||
        !(collective->reduces ? find_reduction(call, receives, shape) : find_copy(call, sends, receives, shape)))
        return false;
    shape->block = block_of(collective, shape, receives);
    if (!shape->self_mismatch || collective->size_is_private)
        return true;
    return call->kind != GM_ALLTOALL && gm_side_own_bytes(&shape->send) < gm_side_own_bytes(&shape->recv);
}

static uint64_t digest(uint64_t hash, const struct gm_blocks *blocks, int ranks)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    struct gm_run block = {0};

    for (int rank = 0; blocks->counts && rank < ranks; rank++) {
        block = gm_block_after(block, blocks, rank);
        hash = ((hash ^ hash >> 32) + (uint64_t)block.count) * odd;
        hash = ((hash ^ hash >> 32) + (uint64_t)block.start) * odd;
    }
    return hash;
}

uint64_t gm_shape_digest(const struct gm_call *call, int rank, int ranks)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    uint64_t hash = 1;

    if (is_used(collective->send, rank == call->root) && (call->send.address != MPI_IN_PLACE || collective->reduces))
        hash = digest(hash, &call->uneven->send, ranks);
    return is_used(collective->recv, rank == call->root) ? digest(hash, &call->uneven->recv, ranks) : hash;
}

bool gm_side_next_run(const struct gm_side *side, int ranks, int *next, struct gm_run *run)
{
    if (!side->elements || !side->blocks || !side->blocks->offsets) {
        *run = side->bounds;
        return (*next)++ == 0 && side->elements;
    }
    for (*run = (struct gm_run){0}; *next < ranks; ++*next) {
        const struct gm_run block = gm_block_after(*run, side->blocks, *next);

        if (!run->count)
            *run = block;
        else if (block.count && block.start != run->start + run->count)
            break;
        else
            run->count += block.count;
    }
    return run->count > 0;
}
