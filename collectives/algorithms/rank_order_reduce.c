#include "collectives/algorithms/rank_order_reduce.h"

#include <stdlib.h>

#include "collectives/algorithms/chained_scan.h"

enum { ONE_SHOT_READS_MAX = 64 << 10 }; /* what each rank may read, before two-shot is worth its second step */

gpucoll_status_t gc_layer_open(struct gc_layer *layer, const struct gc_team *team, enum gc_space space,
                               size_t device_bytes, struct gc_engine *inner)
{
    *layer = (struct gc_layer){.inner = inner, .rank = team->rank, .ranks = team->size};
    /* Between ranks that take turns on one GPU, each link of a chain would wait for a turn. */
    if (gc_engine_runs(inner, GC_P2P_BATCH) && (space == GC_HOST || inner->native))
        layer->chain = inner;
    layer->transfers = gc_team_calloc(team, 2 * (size_t)team->size * sizeof *layer->transfers);
    if (!layer->transfers)
        return GPUCOLL_ERR_MEMORY;
    return gc_team_agree(team,
                         gc_workspace_open(&layer->workspace, team->gpu, space, (size_t)team->size, device_bytes));
}

void gc_layer_close(struct gc_layer *layer)
{
    gc_engine_close(layer->inner);
    gc_workspace_close(&layer->workspace);
    free(layer->transfers);
}

/* Every rank gathers a piece of every input, and those that want it combine it. */
static gpucoll_status_t reduce_one_shot(const struct gc_layer *self, const struct gc_call *call,
                                        const struct gc_shape *shape)
{
    const size_t size = gc_types[call->type].size;
    const size_t piece = gc_workspace_fit(&self->workspace, (size_t)self->ranks, call->type);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int block = 0; block < shape->blocks; block++) {
        for (size_t done = 0; !status && done < call->count; done += piece) {
            const char *send = gc_offset(call->send, (size_t)block * shape->block + done * size);
            struct gc_call step =
                gc_call_step(call, GC_ALLGATHER, send, self->workspace.scratch, gc_min(piece, call->count - done), 0);

            status = self->inner->run(self->inner, &step);
            step.recv = gc_offset(call->recv, done * size);
            if (!status && shape->receives && (shape->flow.to != GC_EACH || block == self->rank))
                status = gc_workspace_reduce(&self->workspace, &step, gc_call_sources(call, self->rank, self->ranks));
        }
    }
    return status;
}

/* Each rank has a part of the input to combine, and does so a piece at a time. */
struct partition {
    const struct gc_layer *layer;
    const struct gc_call *call;
    size_t total, part; /* bytes */
    size_t done, piece; /* within each part */
};

/* The piece of the part of `owner`, in a buffer of the whole. It may be empty. */
static struct gc_transfer piece_of(const struct partition *partition, const void *whole, int owner, int peer,
                                   bool sends)
{
    const size_t start = gc_min((size_t)owner * partition->part + partition->done, partition->total);
    const size_t bytes = gc_min(gc_min(partition->piece, partition->part - partition->done), partition->total - start);

    return (struct gc_transfer){gc_offset(whole, start), bytes, partition->call->signature, peer, .sends = sends};
}

/* Bring this rank's piece of every input into the scratch, and combine them into `result`. */
static gpucoll_status_t reduce_scatter_piece(const struct partition *partition, char *result)
{
    const struct gc_layer *self = partition->layer;
    const struct gc_call *call = partition->call;
    const struct gc_transfer own = piece_of(partition, call->send, self->rank, self->rank, false);
    struct gc_call step = gc_layer_p2p_batch(self, call, 0);
    gpucoll_status_t status;

    for (int distance = 1; distance < self->ranks; distance++) {
        const int to = (self->rank + distance) % self->ranks,
                  from = (self->rank + self->ranks - distance) % self->ranks;

        step.transfers[step.transfer_count++] = piece_of(partition, call->send, to, to, true);
        step.transfers[step.transfer_count++] =
            (struct gc_transfer){self->workspace.scratch + (size_t)from * own.bytes, own.bytes, own.tag, .peer = from};
    }
    status = gc_workspace_copy(&self->workspace, self->workspace.scratch + (size_t)self->rank * own.bytes, own.buffer,
                               own.bytes, call->stream);
    if (!status)
        status = self->inner->run(self->inner, &step);
    step.recv = result;
    step.count = own.bytes / gc_types[call->type].size;
    return status || !step.count ? status : gc_workspace_reduce(&self->workspace, &step, self->ranks);
}

/* Hand this rank's `result` to the root, or to all. */
static gpucoll_status_t gather_piece(const struct partition *partition, char *result, int root)
{
    const struct gc_layer *self = partition->layer;
    struct gc_call step = gc_layer_p2p_batch(self, partition->call, 0);

    for (int distance = 1; distance < self->ranks; distance++) {
        const int to = (self->rank + distance) % self->ranks,
                  from = (self->rank + self->ranks - distance) % self->ranks;

        if (root == GC_ALL || root == to) {
            step.transfers[step.transfer_count] = piece_of(partition, NULL, self->rank, to, true);
            step.transfers[step.transfer_count++].buffer = result;
        }
        if (root == GC_ALL || root == self->rank)
            step.transfers[step.transfer_count++] = piece_of(partition, partition->call->recv, from, from, false);
    }
    return self->inner->run(self->inner, &step);
}

static gpucoll_status_t reduce_two_shot(const struct gc_layer *self, const struct gc_call *call,
                                        const struct gc_shape *shape)
{
    const size_t size = gc_types[call->type].size, ranks = (size_t)self->ranks;
    const bool scatters = shape->flow.to == GC_EACH;
    struct partition partition = {self, call, (size_t)shape->blocks * shape->block,
                                  scatters ? shape->block : ((shape->block + ranks - 1) / ranks + 63) / 64 * 64,
                                  .piece = gc_workspace_fit(&self->workspace, ranks, call->type) * size};
    gpucoll_status_t status = GPUCOLL_OK;

    for (; !status && partition.done < partition.part; partition.done += partition.piece) {
        char *result = scatters          ? gc_offset(call->recv, partition.done)
                       : shape->receives ? piece_of(&partition, call->recv, self->rank, self->rank, false).buffer
                                         : self->workspace.scratch;

        status = reduce_scatter_piece(&partition, result);
        if (!status && !scatters)
            status = gather_piece(&partition, result, shape->flow.to);
    }
    return status;
}

gpucoll_status_t gc_reduce_in_order(const struct gc_layer *layer, const struct gc_call *call)
{
    const struct gc_shape shape = gc_call_shape(call, layer->rank, layer->ranks);
    const bool small = shape.blocks == 1 && shape.block <= ONE_SHOT_READS_MAX / (size_t)layer->ranks;
    const gpucoll_status_t status = gc_workspace_check(&layer->workspace, call);

    if (status)
        return status;
    if (gc_call_scans(call) && layer->chain &&
        gc_scan_is_chained(call, layer->ranks, layer->workspace.space == GC_DEVICE))
        return gc_chained_scan(layer, call);
    if (small || gc_call_scans(call) || !gc_engine_runs(layer->inner, GC_P2P_BATCH))
        return reduce_one_shot(layer, call, &shape);
    return reduce_two_shot(layer, call, &shape);
}
