#include "bindings/mpi/piece.h"

#include <limits.h>
#include <stdlib.h>

enum direction { PACK, UNPACK };

int gm_piece_open(struct gm_piece *piece, const void *address, MPI_Count count, MPI_Datatype type, int device)
{
    const struct gm_layout *layout;
    const int code = gm_layout_acquire(type, &layout);

    if (code == MPI_SUCCESS)
        *piece = (struct gm_piece){layout, (void *)address, device, .bytes = (size_t)(count * layout->size)};
    return code;
}

int gm_piece_reserve(struct gm_piece *piece, size_t bytes)
{
    if (piece->device == GM_HOST) {
        piece->block.base = malloc(bytes);
    } else {
        if (!gm_cuda_enter(piece->device))
            return MPI_ERR_OTHER;
        gm_block_take(bytes, &piece->block);
        gm_cuda_leave();
    }
    piece->packed = piece->block.base;
    return piece->packed ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

/* `device` is that of the elements or of `packed`, if either is on a GPU. */
static int copy_on(int device, enum direction direction, const struct gm_piece *piece, void *packed, size_t bytes)
{
    bool copied;

    if (device != GM_HOST && !gm_cuda_enter(device))
        return MPI_ERR_OTHER;
    copied = direction == PACK ? gm_layout_pack(piece->layout, piece->address, piece->device, packed, bytes)
                               : gm_layout_unpack(piece->layout, piece->address, piece->device, packed, bytes);
    if (device != GM_HOST)
        gm_cuda_leave();
    return copied ? MPI_SUCCESS : MPI_ERR_OTHER;
}

static int copy_bytes(int device, void *to, const void *from, size_t bytes)
{
    bool copied;

    if (!gm_cuda_enter(device))
        return MPI_ERR_OTHER;
    copied = gm_cuda_copy(to, from, bytes);
    gm_cuda_leave();
    return copied ? MPI_SUCCESS : MPI_ERR_OTHER;
}

/* A kernel on one GPU may not reach the memory of another. */
static int copy_by_host(enum direction direction, const struct gm_piece *piece, void *packed, int device, size_t bytes)
{
    struct gm_piece relay = {.device = device};
    int code = gm_piece_reserve(&relay, bytes);

    if (code == MPI_SUCCESS && direction == UNPACK)
        code = copy_bytes(device, relay.packed, packed, bytes);
    if (code == MPI_SUCCESS)
        code = copy_on(piece->device, direction, piece, relay.packed, bytes);
    if (code == MPI_SUCCESS && direction == PACK)
        code = copy_bytes(device, packed, relay.packed, bytes);
    gm_piece_close(&relay);
    return code;
}

static int copy(enum direction direction, const struct gm_piece *piece, void *packed, int device, size_t bytes)
{
    if (!bytes)
        return MPI_SUCCESS;
    if (device != GM_HOST && piece->device != GM_HOST && device != piece->device)
        return copy_by_host(direction, piece, packed, device, bytes);
    return copy_on(device != GM_HOST ? device : piece->device, direction, piece, packed, bytes);
}

int gm_piece_pack(const struct gm_piece *piece, void *packed, int device, size_t bytes)
{
    return copy(PACK, piece, packed, device, bytes);
}

int gm_piece_unpack(const struct gm_piece *piece, const void *packed, int device, size_t bytes)
{
    return copy(UNPACK, piece, (void *)packed, device, bytes);
}

void gm_piece_close(struct gm_piece *piece)
{
    if (piece->device == GM_HOST)
        free(piece->block.base);
    else if (piece->block.base)
        gm_block_give_back(&piece->block);
    if (piece->layout)
        gm_layout_release(piece->layout);
    *piece = (struct gm_piece){0};
}

static int create_huge_type(MPI_Count bytes, MPI_Aint offset, MPI_Datatype *type)
{
    enum { CHUNK = 1 << 30 };
    const int counts[] = {(int)(bytes / CHUNK), (int)(bytes % CHUNK)};
    const MPI_Aint offsets[] = {offset, offset + (MPI_Aint)counts[0] * CHUNK};
    MPI_Datatype parts[] = {MPI_DATATYPE_NULL, MPI_BYTE};
    int code = PMPI_Type_contiguous(CHUNK, MPI_BYTE, &parts[0]);

    if (code != MPI_SUCCESS)
        return code;
    code = PMPI_Type_create_struct(2, counts, offsets, parts, type);
    PMPI_Type_free(&parts[0]);
    return code;
}

int gm_bytes_type(MPI_Count bytes, MPI_Aint offset, MPI_Datatype *type)
{
    const int code = bytes > INT_MAX ? create_huge_type(bytes, offset, type)
                                     : PMPI_Type_create_hindexed(1, &(int){(int)bytes}, &offset, MPI_BYTE, type);

    return code == MPI_SUCCESS ? PMPI_Type_commit(type) : code;
}
