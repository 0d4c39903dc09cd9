/* Consecutive elements of one of the program's buffers, and their packed copy on the host. */
#ifndef GM_PIECE_H
#define GM_PIECE_H

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/layout.h"
#include "bindings/mpi/pinned.h"

/* Zeroed, it is closed. */
struct gm_piece {
    const struct gm_layout *layout;
    void *address;
    int device;
    size_t bytes;
    char *packed;          /* in this piece's block, or in that of another piece of the same buffer */
    struct gm_block block; /* may be empty */
};

/* These return an MPI code, and call no error handler. Only the first calls MPI, or needs `type` to exist. */
int gm_piece_open(struct gm_piece *piece, const void *address, MPI_Count count, MPI_Datatype type, int device);

/* Give it a block of at least `bytes`, at whose start `packed` then points. */
int gm_piece_reserve(struct gm_piece *piece, size_t bytes);

/* Copy between the elements and the first `bytes` of their packed form, which lies on `device` or on the host. */
int gm_piece_pack(const struct gm_piece *piece, void *packed, int device, size_t bytes);
int gm_piece_unpack(const struct gm_piece *piece, const void *packed, int device, size_t bytes);

static inline int gm_piece_fetch(const struct gm_piece *piece)
{
    return gm_piece_pack(piece, piece->packed, GM_HOST, piece->bytes);
}

static inline int gm_piece_store(const struct gm_piece *piece, size_t bytes)
{
    return gm_piece_unpack(piece, piece->packed, GM_HOST, bytes);
}

void gm_piece_close(struct gm_piece *piece);

/* Make a committed type of `bytes` bytes that start at `offset`. Its extent is its size. */
int gm_bytes_type(MPI_Count bytes, MPI_Aint offset, MPI_Datatype *type);

#endif
