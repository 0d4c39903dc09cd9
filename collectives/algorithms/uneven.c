#include "collectives/algorithms/uneven.h"

#include <string.h>

/* Copy what each block has from `offset` on into its row of the scratch, or out of it. */
static gpucoll_status_t copy_rows(const struct gc_layer *layer, const struct gc_call *call, size_t offset, size_t pitch)
{
    const bool packs = gc_call_reduces(call);

    for (int rank = 0; rank < layer->ranks; rank++) {
        const struct gc_transfer *block = gc_call_uneven_block(call, rank, layer->rank, layer->ranks);
        const size_t start = gc_min(offset, block->bytes), bytes = gc_min(pitch, block->bytes - start);

        layer->transfers[2 * (size_t)rank] =
            (struct gc_transfer){gc_offset(block->buffer, start), bytes, .sends = packs};
        /* What happens to lie there could raise a floating-point exception. */
        if (packs && layer->workspace.space == GC_HOST)
            memset(layer->workspace.scratch + (size_t)rank * pitch + bytes, 0, pitch - bytes);
    }
    return gc_workspace_pack(&layer->workspace, layer->transfers, 2 * layer->ranks, pitch, call->stream);
}

gpucoll_status_t gc_uneven_pad(const struct gc_layer *layer, const struct gc_call *call, size_t largest)
{
    const struct gc_workspace *workspace = &layer->workspace;
    const size_t size = gc_types[call->type].size, ranks = (size_t)layer->ranks;
    const size_t piece = gc_workspace_fit(workspace, ranks + 1, call->type) * size;
    const size_t own_bytes = gc_call_uneven_block(call, layer->rank, layer->rank, layer->ranks)->bytes;
    char *rows = workspace->scratch, *own_row = rows + ranks * piece;
    gpucoll_status_t status;
    size_t done = 0;

    do {
        const size_t pitch = gc_min(piece, largest - done), start = gc_min(done, own_bytes);
        const size_t bytes = gc_min(pitch, own_bytes - start);
        const struct gc_call step = gc_call_reduces(call)
                                        ? gc_call_step(call, GC_REDUCE_SCATTER, rows, own_row, pitch / size, 0)
                                        : gc_call_step(call, GC_ALLGATHER, own_row, rows, pitch / size, 0);

        status =
            gc_call_reduces(call)
                ? copy_rows(layer, call, done, pitch)
                : gc_workspace_copy(workspace, own_row, gc_offset(call->transfers->buffer, start), bytes, call->stream);
        if (!status)
            status = layer->inner->run(layer->inner, &step);
        if (!status)
            status = gc_call_reduces(call)
                         ? gc_workspace_copy(workspace, gc_offset(call->recv, start), own_row, bytes, call->stream)
                         : copy_rows(layer, call, done, pitch);
        done += piece;
    } while (!status && done < largest);
    return status;
}

gpucoll_status_t gc_uneven_reduce_whole(const struct gc_layer *layer, const struct gc_call *call, size_t total)
{
    const struct gc_workspace *workspace = &layer->workspace;
    const size_t size = gc_types[call->type].size, piece = gc_workspace_fit(workspace, 1, call->type) * size;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < total; done += piece) {
        const size_t end = gc_min(done + piece, total);
        const struct gc_call step =
            gc_call_step(call, GC_ALLREDUCE, workspace->scratch, workspace->scratch, (end - done) / size, 0);
        const struct gc_transfer *own = &layer->transfers[2 * (size_t)layer->rank];
        size_t own_start = 0, own_place = 0;

        for (size_t rank = 0, at = 0; rank < (size_t)layer->ranks; at += call->transfers[rank++].bytes) {
            const struct gc_transfer *block = &call->transfers[rank];
            const size_t first = gc_min(gc_max(at, done), at + block->bytes), last = gc_min(at + block->bytes, end);

            layer->transfers[2 * rank] = (struct gc_transfer){gc_offset(block->buffer, first - at),
                                                              last > first ? last - first : 0, .sends = true};
            if (rank == (size_t)layer->rank && own->bytes) {
                own_start = first - at;
                own_place = first - done;
            }
        }
        status = gc_workspace_pack(workspace, layer->transfers, 2 * layer->ranks, 0, call->stream);
        if (!status)
            status = layer->inner->run(layer->inner, &step);
        if (!status)
            status = gc_workspace_copy(workspace, gc_offset(call->recv, own_start), workspace->scratch + own_place,
                                       own->bytes, call->stream);
    }
    return status;
}
