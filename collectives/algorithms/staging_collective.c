/* Staging a collective. Each step takes the same piece of every block. staging.h has the protocol. */
#include "collectives/algorithms/staging.h"

enum {
    LEAST_PIECE_BYTES = 128 << 10, /* smaller pieces cost more in synchronisation than their overlap gains */
    PITCH_MAX = INT32_MAX,
};

/* How a call is divided. The caller and the worker each work it out. */
struct layout {
    struct gc_shape shape;
    size_t piece, pieces; /* elements of each block at a time */
};

static struct layout layout_of(const struct gc_staging *self, const struct gc_call *call)
{
    struct layout layout = {.shape = gc_call_shape(call, self->rank, self->ranks)};
    const size_t blocks = (size_t)layout.shape.blocks, quarter = blocks * layout.shape.block / GC_STAGING_SLOTS;
    const size_t bytes =
        gc_min(quarter < LEAST_PIECE_BYTES ? LEAST_PIECE_BYTES : quarter, GC_STAGING_SLOT_BYTES) / blocks;

    layout.piece = (bytes < 64 ? 16 : bytes / 64 * 64) / gc_types[call->type].size;
    layout.pieces = call->count ? (call->count + layout.piece - 1) / layout.piece : 1;
    return layout;
}

/* The host's call for one piece. */
static struct gc_call host_call(const struct gc_staging *self, const struct gc_call *call, const struct layout *layout,
                                size_t index)
{
    struct gc_call piece = gc_call_in_place(call, self->rank, gc_staging_slot(self, index),
                                            gc_min(layout->piece, call->count - index * layout->piece));

    piece.regions = &self->region;
    piece.stream = GPUCOLL_HOST;
    piece.captured = false;
    piece.compared = index > 0;
    return piece;
}

static gpucoll_status_t serve_piece(struct gc_staging *self, const struct gc_call *call, const struct layout *layout,
                                    size_t index)
{
    const struct gc_call piece = host_call(self, call, layout, index);
    const gpucoll_status_t status = gc_staging_await(self, index);

    return status ? status : gc_staging_run_step(self, index, &piece);
}

gpucoll_status_t gc_staging_serve_collective(struct gc_staging *self)
{
    const union gc_staging_header header = self->control->header;
    const struct gc_call call = {.kind = header.kind,
                                 .type = header.type,
                                 .op = header.op,
                                 .root = header.root,
                                 .count = self->control->count,
                                 .signature = self->control->signature};
    const struct layout layout = layout_of(self, &call);
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t index = 0; !status && index < layout.pieces; index++)
        status = serve_piece(self, &call, &layout, index);
    return status;
}

/* Copy `rows` rows between the device and a slot, on a copy engine. */
static gpucoll_status_t copy_rows(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t bytes,
                                  int rows, gpucoll_stream_t stream)
{
    const gc_CUDA_MEMCPY2D copy = {
        .srcMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .srcDevice = gc_address(from),
        .srcPitch = from_pitch,
        .dstMemoryType = GC_CU_MEMORYTYPE_UNIFIED,
        .dstDevice = gc_address(to),
        .dstPitch = to_pitch,
        .WidthInBytes = bytes,
        .Height = (size_t)rows,
    };
    gpucoll_status_t status = GPUCOLL_OK;

    if (bytes == 0 || rows == 0)
        return GPUCOLL_OK;
    if (rows == 1 || to_pitch == from_pitch)
        return GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes * (size_t)rows, stream);
    if (to_pitch <= PITCH_MAX && from_pitch <= PITCH_MAX)
        return GC_CU(cuMemcpy2DAsync, &copy, stream);
    for (size_t row = 0; !status && row < (size_t)rows; row++)
        status =
            GC_CU(cuMemcpyAsync, gc_address(to + row * to_pitch), gc_address(from + row * from_pitch), bytes, stream);
    return status;
}

/* This leaves the last write in `batch`, to go with the wait that may follow it. */
static gpucoll_status_t copy_in(struct gc_staging *self, const struct gc_call *call, const struct layout *layout,
                                size_t index, struct gc_memops *batch)
{
    const struct gc_call piece = host_call(self, call, layout, index);
    const size_t bytes = gc_call_block(&piece), offset = index * layout->piece * gc_types[call->type].size;
    gpucoll_status_t status = gc_memops_flush(batch, call->stream);

    if (!status)
        status = copy_rows((char *)piece.send, bytes, gc_offset(call->send, offset), layout->shape.block, bytes,
                           layout->shape.sends, call->stream);
    if (index == 0) {
        const union gc_staging_header header = {
            .kind = call->kind, .type = call->type, .op = call->op, .root = call->root};

        gc_memops_write64(batch, gc_staging_address(self, &self->control->header), header.bits);
        gc_memops_write64(batch, gc_staging_address(self, &self->control->count), call->count);
        gc_memops_write64(batch, gc_staging_address(self, &self->control->signature), call->signature);
    }
    gc_memops_write32(batch, gc_staging_address(self, gc_staging_flag(self, index)), GC_STAGING_READY);
    return status;
}

static gpucoll_status_t copy_out(struct gc_staging *self, const struct gc_call *call, const struct layout *layout,
                                 size_t index, struct gc_memops *batch)
{
    const struct gc_call piece = host_call(self, call, layout, index);
    const size_t bytes = gc_call_block(&piece), offset = index * layout->piece * gc_types[call->type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    if (gc_staging_caller_serves(self, call)) {
        status = gc_memops_flush(batch, call->stream);
        if (!status)
            status = serve_piece(self, call, layout, index);
    }
    gc_memops_wait_flag(batch, gc_staging_address(self, gc_staging_flag(self, index)), GC_STAGING_DONE);
    if (!status)
        status = gc_memops_flush(batch, call->stream);
    if (!status)
        status = copy_rows(gc_offset(call->recv, offset), layout->shape.block, piece.recv, bytes, bytes,
                           layout->shape.receives, call->stream);
    return status;
}

gpucoll_status_t gc_staging_enqueue_collective(struct gc_staging *self, const struct gc_call *call,
                                               struct gc_memops *batch)
{
    const struct layout layout = layout_of(self, call);
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t sent = 0, received = 0; !status && received < layout.pieces;) {
        if (sent < layout.pieces && sent < received + GC_STAGING_SLOTS)
            status = copy_in(self, call, &layout, sent++, batch);
        else
            status = copy_out(self, call, &layout, received++, batch);
    }
    return status;
}
