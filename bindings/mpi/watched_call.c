#include "bindings/mpi/watched_call.h"

#include <stdlib.h>

#include "bindings/mpi/neighbors.h"

uint64_t gm_hash_text(const char *text, size_t length)
{
    uint64_t hash = 0;

    for (size_t i = 0; text && i < length && text[i]; i++)
        hash = gm_mix(hash, (unsigned char)text[i]);
    return hash;
}

/* Ranks may mix MPI_Comm_dup with MPI_Comm_dup_with_info. */
gpucoll_watched_call_t gm_watched_by_name(const char *name, unsigned waits)
{
    return (gpucoll_watched_call_t){
        name, gm_hash_text(name, sizeof "MPI_Comm_dup" - 1) | 1, {GM_NAMED, (uintptr_t)name}, .waits = waits};
}

static uint64_t hash_blocks(uint64_t hash, const struct gm_side *side, int ranks)
{
    struct gm_run block = {0};

    for (int rank = 0; side->blocks && rank < ranks; rank++) {
        block = gm_block_after(block, side->blocks, rank);
        hash = gm_mix(hash, (uint64_t)(block.count * side->type.size));
    }
    return hash;
}

/* Only what MPI requires to be equal on all ranks. They may spell a type differently, or cut the bytes up otherwise. */
static uint64_t sign(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    uint64_t hash = gm_mix(call->kind, (uint64_t)call->root);

    if (collective->size_is_private || !shape)
        return hash | 1;
    hash = hash_blocks(gm_mix(hash, shape->block), collective->reduces ? &shape->send : &shape->recv, shape->ranks);
    if (collective->reduces)
        hash =
            gm_mix(hash, (uint64_t)shape->send.type.size << 8 | shape->send.type.family << 4 | gm_op_number(call->op));
    return hash | 1;
}

static uint64_t bytes_of(const struct gm_shape *shape)
{
    const size_t sent = gm_side_bytes(&shape->send), received = gm_side_bytes(&shape->recv);

    return sent > received ? sent : received;
}

/* MPI libraries return at once from a call with no data, so programs get by with making one on some ranks only. */
static bool is_empty(const struct gm_call *call, const struct gm_shape *shape)
{
    if (call->kind == GM_BARRIER || gm_collectives[call->kind].size_is_private)
        return false;
    return shape ? !shape->block : !call->uneven && (!call->send.count || !call->recv.count);
}

gpucoll_watched_call_t gm_watched_call(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const bool needs_all = !gm_has_root(collective) && call->kind != GM_SCAN && call->kind != GM_EXSCAN;
    gpucoll_watched_call_t watched = {collective->name, .label = {GM_NAMED, (uintptr_t)collective->name}};

    if (is_empty(call, shape))
        return watched;
    watched.signature = sign(call, shape);
    watched.waits = needs_all ? GPUCOLL_WAITS_FOR_ALL : GPUCOLL_WAITS_FOR_SOME;
    if (shape) {
        watched.bytes = bytes_of(shape);
        gm_label_of(call, shape, false, watched.label);
    }
    return watched;
}

gpucoll_watched_call_t gm_watched_between_groups(const struct gm_call *call)
{
    const char *name = gm_collectives[call->kind].name;

    return (gpucoll_watched_call_t){
        name, gm_mix(call->kind, 0) | 1, {GM_NAMED, (uintptr_t)name}, .waits = GPUCOLL_WAITS_FOR_SOME};
}

static uint64_t bytes_received(const struct gm_call *call, int blocks)
{
    const struct gm_blocks *uneven = call->uneven ? &call->uneven->recv : NULL;
    uint64_t bytes = 0;

    if (!uneven)
        return (uint64_t)(gm_array_bytes(call->recv.count, call->recv.type) * blocks);
    for (int i = 0; uneven->counts && i < blocks; i++)
        bytes += (uint64_t)gm_array_bytes(gm_block_after((struct gm_run){0}, uneven, i).count,
                                          uneven->types ? uneven->types[i] : call->recv.type);
    return bytes;
}

uint64_t gm_bytes_moved(const struct gm_call *call, bool is_among_neighbors)
{
    struct gm_neighbors neighbors = {0};
    struct gm_shape shape;
    int rank = 0, ranks = 0, is_inter = 0;

    PMPI_Comm_test_inter(call->comm, &is_inter);
    if (is_inter)
        return 0;
    if (is_among_neighbors) {
        if (gm_neighbors_of(call->comm, &neighbors))
            free(neighbors.sources);
        return bytes_received(call, neighbors.source_count);
    }
    PMPI_Comm_rank(call->comm, &rank);
    PMPI_Comm_size(call->comm, &ranks);
    if (call->uneven && call->uneven->recv.types)
        return bytes_received(call, ranks);
    return gm_shape_of(call, rank, ranks, &shape) ? bytes_of(&shape) : 0;
}
