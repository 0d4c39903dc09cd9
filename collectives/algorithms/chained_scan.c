#include "collectives/algorithms/chained_scan.h"

enum { HOST_PIECE_BYTES = 256 << 10 }; /* the last rank waits for one piece to pass all the others */

/* The scratch has what came from the rank before, this rank's input straight after it, and then their result. */
struct chain {
    const struct gc_layer *layer;
    const struct gc_call *call;
    struct gc_call partial; /* on this piece */
    char *before, *result;
};

static gpucoll_status_t combine_piece(const struct chain *chain, size_t done)
{
    const struct gc_workspace *workspace = &chain->layer->workspace;
    const struct gc_call *call = chain->call, *partial = &chain->partial;
    const int rank = chain->layer->rank, sources = gc_call_sources(call, rank, chain->layer->ranks);
    const size_t offset = done * gc_types[call->type].size;
    char *own = rank == 0 ? chain->result : chain->before + gc_call_block(partial);
    gpucoll_status_t status = gc_workspace_move(workspace, (struct gc_rows){own, 0, partial->type},
                                                (struct gc_rows){gc_offset(call->send, offset), 0, call->type}, 1,
                                                partial->count, 1, call->stream);

    if (!status && rank > 0)
        status = gc_workspace_reduce(workspace, partial, 2);
    if (status || sources == 0)
        return status;
    return gc_workspace_move(workspace, (struct gc_rows){gc_offset(call->recv, offset), 0, call->type},
                             (struct gc_rows){call->kind == GC_SCAN ? chain->result : chain->before, 0, partial->type},
                             1, partial->count, call->op == GPUCOLL_AVG ? sources : 1, call->stream);
}

gpucoll_status_t gc_chained_scan(const struct gc_layer *layer, const struct gc_call *call)
{
    struct chain chain = {layer, call, gc_call_on_partials(call), .before = layer->workspace.scratch};
    const size_t size = gc_types[chain.partial.type].size;
    const size_t piece = gc_min(gc_workspace_fit(&layer->workspace, 3, chain.partial.type),
                                layer->workspace.space == GC_HOST ? HOST_PIECE_BYTES / size : SIZE_MAX);
    gpucoll_status_t status = GPUCOLL_OK;

    chain.partial.recv = chain.result = chain.before + 2 * piece * size;
    chain.partial.count = 0;
    /* Each batch sends the last piece's result, and receives for the next. */
    for (size_t done = 0; !status && (done < call->count || chain.partial.count); done += chain.partial.count) {
        struct gc_call batch = gc_layer_p2p_batch(layer, call, 0);
        const size_t sent = gc_call_block(&chain.partial);

        chain.partial.count = gc_min(piece, call->count - done);
        if (sent && layer->rank + 1 < layer->ranks)
            batch.transfers[batch.transfer_count++] =
                (struct gc_transfer){chain.result, sent, call->signature, layer->rank + 1, .sends = true};
        if (chain.partial.count && layer->rank > 0)
            batch.transfers[batch.transfer_count++] = (struct gc_transfer){chain.before, gc_call_block(&chain.partial),
                                                                           call->signature, .peer = layer->rank - 1};
        if (batch.transfer_count)
            status = layer->chain->run(layer->chain, &batch);
        if (!status && chain.partial.count)
            status = combine_piece(&chain, done);
    }
    return status;
}
