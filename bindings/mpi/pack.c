#include "bindings/mpi/pack.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "bindings/mpi/piece.h"
#include "bindings/mpi/report.h"

bool gm_native_translate(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native)
{
    *native = (struct gm_native_call){.type = GPUCOLL_UINT8, .root = call->root, .stream = GPUCOLL_HOST};
    return !gm_collectives[call->kind].reduces || gm_type_reduction(&shape->send.type, call->op, native);
}

static bool is_usable(const struct gm_call *call, const struct gm_side *side)
{
    const size_t size = (size_t)side->type.size, part = side->type.family >= GM_COMPLEX ? size / 2 : size;
    const size_t alignment = gm_collectives[call->kind].reduces ? part : 1;

    return !side->elements || (side->type.dense && ((uintptr_t)side->address & (alignment - 1)) == 0);
}

/* gpucoll works in place on the rank's own block, whereas MPI scatters a reduction to the start of the buffer. */
static bool collide(const struct gm_call *call, const struct gm_shape *shape)
{
    const struct gm_collective *collective = &gm_collectives[call->kind];
    const struct gm_side *send = &shape->send, *recv = &shape->recv;
    const uintptr_t from = (uintptr_t)gm_side_element(send, send->bounds.start),
                    to = (uintptr_t)gm_side_element(recv, recv->bounds.start);

    if (!send->elements || !recv->elements || from >= to + (size_t)(recv->bounds.count * recv->type.extent) ||
        to >= from + (size_t)(send->bounds.count * send->type.extent))
        return false;
    if (collective->send.blocks != GM_ONE && collective->recv.blocks != GM_ONE)
        return !shape->in_place;
    return gm_side_element(send, send->own.start) != gm_side_element(recv, recv->own.start);
}

bool gm_native_fits(const struct gm_call *call, const struct gm_shape *shape)
{
    return is_usable(call, &shape->send) && is_usable(call, &shape->recv) && !shape->self_mismatch &&
           !collide(call, shape);
}

/* How many of gpucoll's elements one of the side's makes. A copy moves bytes. */
static size_t scale_of(const struct gm_call *call, const struct gm_side *side)
{
    return gm_collectives[call->kind].reduces ? 1 : (size_t)side->type.size;
}

/* Return where the side starts for gpucoll. In `packed`, if there is one, each block follows the one before. */
static void *buffer_of_side(const struct gm_call *call, const struct gm_side *side, int ranks, void *packed,
                            const struct gm_table *table)
{
    const size_t scale = scale_of(call, side);
    struct gm_run block = {0};
    size_t before = 0;

    for (int rank = 0; side->blocks && table && rank < ranks; rank++) {
        block = gm_block_after(block, side->blocks, rank);
        table->counts[rank] = (size_t)block.count * scale;
        table->offsets[rank] = packed || !block.count ? before : (size_t)(block.start - side->bounds.start) * scale;
        before += table->counts[rank];
    }
    return packed || !side->elements ? packed : gm_side_element(side, side->bounds.start);
}

static void set_buffers(const struct gm_call *call, const struct gm_shape *shape, void *send, void *recv,
                        struct gm_native_call *native)
{
    const struct gm_side *side = shape->recv.own.count ? &shape->recv : &shape->send;

    native->send = buffer_of_side(call, &shape->send, shape->ranks, send, native->sent);
    native->recv = buffer_of_side(call, &shape->recv, shape->ranks, recv, native->received);
    native->count = (size_t)side->own.count * scale_of(call, side);
}

void gm_native_set_buffers(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native)
{
    set_buffers(call, shape, NULL, NULL, native);
}

int gm_error_of(const struct gm_call *call, gpucoll_status_t status)
{
    if (!status)
        return MPI_SUCCESS;
    gm_log(GM_LOG_ERROR, "%s: %s", gm_collectives[call->kind].name, gpucoll_last_error());
    return status == GPUCOLL_ERR_MEMORY ? MPI_ERR_NO_MEM : MPI_ERR_OTHER;
}

int gm_mpi_code(const struct gm_call *call, gpucoll_status_t status)
{
    return status ? gm_raise(call->comm, gm_error_of(call, status)) : MPI_SUCCESS;
}

gpucoll_status_t gm_native_call(const struct gm_call *call, const struct gm_native_call *native)
{
    const gpucoll_status_t status = gm_collectives[call->kind].gpucoll(native);

    return status || native->stream == GPUCOLL_HOST ? status : gpucoll_sync(native->comm, native->stream);
}

int gm_native_run(const struct gm_call *call, const struct gm_native_call *native)
{
    return gm_mpi_code(call, gm_native_call(call, native));
}

/* A reduction's elements keep their padding. */
static size_t packed_bytes(const struct gm_call *call, const struct gm_side *side, MPI_Count elements)
{
    return (size_t)(elements * (gm_collectives[call->kind].reduces ? side->type.extent : side->type.size));
}

/* The padding of MPI_DOUBLE_INT may hold something else of the program's. */
static void copy_elements(char *to, const char *from, MPI_Count count, const struct gm_type *type)
{
    if (type->dense)
        memcpy(to, from, (size_t)(count * type->size));
    for (MPI_Count i = 0; !type->dense && i < count; i++)
        memcpy(to + i * type->extent, from + i * type->extent, (size_t)type->size);
}

enum direction { PACK, UNPACK };

static int convert_run(enum direction direction, const struct gm_side *side, struct gm_run run, char *packed)
{
    struct gm_piece piece = {0};
    int code = gm_piece_open(&piece, gm_side_element(side, run.start), run.count, side->handle, GM_HOST);

    if (code == MPI_SUCCESS)
        code = direction == PACK ? gm_piece_pack(&piece, packed, GM_HOST, piece.bytes)
                                 : gm_piece_unpack(&piece, packed, GM_HOST, piece.bytes);
    gm_piece_close(&piece);
    return code;
}

static int convert(enum direction direction, const struct gm_call *call, const struct gm_side *side, int ranks,
                   char *packed)
{
    int code = MPI_SUCCESS;
    struct gm_run run;

    for (int next = 0; code == MPI_SUCCESS && gm_side_next_run(side, ranks, &next, &run);) {
        char *address = gm_side_element(side, run.start);

        if (side->type.dense || gm_collectives[call->kind].reduces)
            copy_elements(direction == PACK ? packed : address, direction == PACK ? address : packed, run.count,
                          &side->type);
        else
            code = convert_run(direction, side, run, packed);
        packed += packed_bytes(call, side, run.count);
    }
    return code == MPI_SUCCESS ? code : gm_raise(call->comm, code);
}

int gm_native_run_packed(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native)
{
    const bool packs = !is_usable(call, &shape->send) || shape->self_mismatch;
    const bool unpacks = !is_usable(call, &shape->recv) || (!packs && collide(call, shape));
    /* An all-to-all is in place on every rank or on none. */
    const bool swaps = shape->in_place && call->kind == GM_ALLTOALL;
    const size_t sent =
        shape->self_mismatch ? gm_side_own_bytes(&shape->recv) : packed_bytes(call, &shape->send, shape->send.elements);
    char *send = packs ? calloc(1, sent) : NULL;
    char *recv = swaps || !unpacks ? NULL : malloc(packed_bytes(call, &shape->recv, shape->recv.elements));
    char *result = swaps ? send : recv;
    int code = (packs && !send) || (unpacks && !result) ? gm_raise(call->comm, MPI_ERR_NO_MEM) : MPI_SUCCESS;

    set_buffers(call, shape, send, result, native);
    if (code == MPI_SUCCESS && send)
        code = convert(PACK, call, &shape->send, shape->ranks, send);
    if (code == MPI_SUCCESS)
        code = gm_native_run(call, native);
    if (code == MPI_SUCCESS && result && shape->writes)
        code = convert(UNPACK, call, &shape->recv, shape->ranks, result);
    free(recv);
    free(send);
    return code;
}
