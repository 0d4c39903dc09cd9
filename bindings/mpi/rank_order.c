/*
 * A small input is gathered whole. A large one is cut into a part for each rank, which collects and combines it a piece
 * at a time. Either way the inputs end as rows in rank order, and each row is combined into the next.
 */
#include "bindings/mpi/rank_order.h"

#include <gpucoll_handles.h>
#include <stdlib.h>
#include <string.h>

enum {
    GATHERED_MAX = 32 << 10, /* what each rank may receive, before cutting pays for its second step */
    ROWS_BYTES = 512 << 10,  /* stay in the cache */
    LEAST_ROW_BYTES = 4 << 10,
};

struct reduction {
    const struct gm_call *call;
    const struct gm_shape *shape;
    size_t size; /* of an element */
    struct gm_native_call native;
    bool is_ours; /* gpucoll has the type, as `native` says */
};

/* The rows, and MPI's arrays for them, in bytes. */
struct rows {
    size_t pitch;
    char *by_part, *by_source; /* a piece of each part of this rank's data, and of each rank's data in this part */
    int *part_bytes, *own_bytes, *offsets;
};

static bool scans(const struct gm_call *call)
{
    return call->kind == GM_SCAN || call->kind == GM_EXSCAN;
}

static bool scatters(const struct gm_call *call)
{
    return gm_collectives[call->kind].send.blocks != GM_ONE;
}

/* How many ranks, from the first on, have a part in the result of `rank`. */
static int sources_of(const struct reduction *self, int rank)
{
    return scans(self->call) ? rank + (self->call->kind == GM_SCAN) : self->shape->ranks;
}

/* Leave in each of `count` rows the result of those up to it, and return the last. */
static char *accumulate(const struct reduction *self, char *row, size_t pitch, int count, size_t bytes)
{
    for (; bytes && count > 1; count--, row += pitch) {
        if (self->is_ours)
            gpucoll_reduce_local(row, row + pitch, bytes / self->size, self->native.type, self->native.op);
        else
            PMPI_Reduce_local(row, row + pitch, (int)(bytes / self->size), self->shape->send.handle, self->call->op);
    }
    return row;
}

static int gather_whole(const struct reduction *self)
{
    const struct gm_call *call = self->call;
    const struct gm_shape *shape = self->shape;
    const int bytes = (int)gm_side_bytes(&shape->send);
    const size_t own = gm_side_bytes(&shape->recv);
    char *rows = malloc((size_t)bytes * (size_t)shape->ranks);
    int code;

    if (!rows)
        return gm_raise(call->comm, MPI_ERR_NO_MEM);
    code = call->kind == GM_REDUCE
               ? PMPI_Gather(shape->send.address, bytes, MPI_BYTE, rows, bytes, MPI_BYTE, call->root, call->comm)
               : PMPI_Allgather(shape->send.address, bytes, MPI_BYTE, rows, bytes, MPI_BYTE, call->comm);
    if (code == MPI_SUCCESS && own)
        memcpy(shape->recv.address,
               accumulate(self, rows + (size_t)shape->send.own.start * self->size, (size_t)bytes,
                          sources_of(self, shape->rank), own),
               own);
    free(rows);
    return code;
}

/* The part of `rank`, which comes after `before`. */
static struct gm_run part_after(const struct reduction *self, struct gm_run before, int rank)
{
    const struct gm_side *send = &self->shape->send;
    const MPI_Count even = (send->elements + self->shape->ranks - 1) / self->shape->ranks;
    const MPI_Count start = before.start + before.count, left = send->elements - start;

    return send->blocks ? gm_block_after(before, send->blocks, rank)
                        : (struct gm_run){start, even < left ? even : left};
}

static size_t longest_part(const struct reduction *self)
{
    struct gm_run part = {0};
    MPI_Count longest = 0;

    for (int rank = 0; rank < self->shape->ranks; rank++) {
        part = part_after(self, part, rank);
        longest = part.count > longest ? part.count : longest;
    }
    return (size_t)longest * self->size;
}

/* Fill the arrays for the piece that starts `done` bytes into each part. */
static void cut(const struct reduction *self, const struct rows *rows, size_t done)
{
    struct gm_run part = {0};

    for (int rank = 0; rank < self->shape->ranks; rank++) {
        size_t left;

        part = part_after(self, part, rank);
        left = (size_t)part.count * self->size > done ? (size_t)part.count * self->size - done : 0;
        rows->part_bytes[rank] = (int)(left < rows->pitch ? left : rows->pitch);
        rows->offsets[rank] = rank * (int)rows->pitch;
    }
    for (int rank = 0; rank < self->shape->ranks; rank++)
        rows->own_bytes[rank] = rows->part_bytes[self->shape->rank];
}

enum direction { PACK, UNPACK };

static void copy_pieces(const struct reduction *self, const struct rows *rows, size_t done, enum direction direction)
{
    char *whole = direction == PACK ? self->shape->send.address : self->shape->recv.address;
    struct gm_run part = {0};

    for (int rank = 0; rank < self->shape->ranks; rank++) {
        char *row = rows->by_part + rows->offsets[rank], *piece;

        part = part_after(self, part, rank);
        if (!rows->part_bytes[rank])
            continue;
        piece = whole + (size_t)part.start * self->size + done;
        memcpy(direction == PACK ? row : piece, direction == PACK ? piece : row, (size_t)rows->part_bytes[rank]);
    }
}

/* Bring the results of all parts into rows->by_part, on the ranks that want them. */
static int share(const struct reduction *self, const struct rows *rows, const char *total)
{
    const struct gm_call *call = self->call;
    const int bytes = rows->own_bytes[0];

    /* In an exclusive scan each rank gets the row before its own, and the first gets one that it does not use. */
    if (scans(call))
        return PMPI_Alltoallv(rows->by_source - (call->kind == GM_EXSCAN ? rows->pitch : 0), rows->own_bytes,
                              rows->offsets, MPI_BYTE, rows->by_part, rows->part_bytes, rows->offsets, MPI_BYTE,
                              call->comm);
    if (call->kind == GM_REDUCE)
        return PMPI_Gatherv(total, bytes, MPI_BYTE, rows->by_part, rows->part_bytes, rows->offsets, MPI_BYTE,
                            call->root, call->comm);
    return PMPI_Allgatherv(total, bytes, MPI_BYTE, rows->by_part, rows->part_bytes, rows->offsets, MPI_BYTE,
                           call->comm);
}

/* A scatter in place overwrites only what it has packed: no byte lies further into its part than into the buffer. */
static int reduce_piece(const struct reduction *self, const struct rows *rows, size_t done)
{
    const struct gm_shape *shape = self->shape;
    const char *total;
    size_t bytes;
    int code;

    cut(self, rows, done);
    copy_pieces(self, rows, done, PACK);
    code = PMPI_Alltoallv(rows->by_part, rows->part_bytes, rows->offsets, MPI_BYTE, rows->by_source, rows->own_bytes,
                          rows->offsets, MPI_BYTE, self->call->comm);
    if (code != MPI_SUCCESS)
        return code;
    bytes = (size_t)rows->own_bytes[0];
    total = accumulate(self, rows->by_source, rows->pitch, sources_of(self, shape->ranks - 1), bytes);
    if (scatters(self->call)) {
        if (bytes)
            memcpy(shape->recv.address + done, total, bytes);
        return code;
    }
    code = share(self, rows, total);
    if (code == MPI_SUCCESS && shape->recv.elements)
        copy_pieces(self, rows, done, UNPACK);
    return code;
}

static int reduce_parts(const struct reduction *self)
{
    const size_t ranks = (size_t)self->shape->ranks, longest = longest_part(self);
    const size_t fits = ROWS_BYTES / ranks > LEAST_ROW_BYTES ? ROWS_BYTES / ranks : LEAST_ROW_BYTES;
    const size_t pitch = longest < fits ? longest : fits / self->size * self->size;
    char *memory = malloc((2 * ranks + 1) * pitch); /* NOLINT(clang-analyzer-optin.portability.UnixAPI): never 0 */
    int *arrays = calloc(3 * ranks, sizeof *arrays), code = MPI_SUCCESS;

    if (memory && arrays) {
        const struct rows rows = {pitch,  memory,         memory + (ranks + 1) * pitch,
                                  arrays, arrays + ranks, arrays + 2 * ranks};

        memset(rows.by_source - pitch, 0, pitch);
        for (size_t done = 0; code == MPI_SUCCESS && done < longest; done += pitch)
            code = reduce_piece(self, &rows, done);
    } else {
        code = gm_raise(self->call->comm, MPI_ERR_NO_MEM);
    }
    free(arrays);
    free(memory);
    return code;
}

int gm_reduce_in_rank_order(const struct gm_call *call, const struct gm_shape *shape)
{
    struct reduction self = {call, shape, .size = (size_t)shape->send.type.size};

    self.is_ours = gm_type_reduction(&shape->send.type, call->op, &self.native);
    return gm_side_bytes(&shape->send) <= GATHERED_MAX / (size_t)shape->ranks ? gather_whole(&self)
                                                                              : reduce_parts(&self);
}
