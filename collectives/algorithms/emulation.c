/* Builds the kinds of call that an engine lacks from its basic collectives, and from sends and receives. */
#include <stdlib.h>

#include "collectives/algorithms/exact_sum.h"
#include "collectives/algorithms/uneven.h"

enum {
    BYTES_BESIDE_P2P_ENGINE = 2 << 20, /* all that a hierarchy and its p2p engine leave of the memory budget */
    BYTES_ABOVE_SELECTOR = 6 << 20,    /* all that a selector's two engines leave */
    BYTES_FOR_NCCL = 1 << 20,          /* of NCCL's calls, only a group's all-reduces need any */
};

struct emulation {
    struct gc_engine engine;
    struct gc_layer layer;
    struct gc_engine *p2p_engine; /* may be NULL */
    struct gc_exact_sums exact;
    uint32_t guarded;
    bool reproducible;
    bool broadcasts_blocks; /* for an allgatherv, in place of messages between all pairs */
};

/* Whether the inner engine's first step, which compares the call, is also its only one. */
static bool travels_with_signature(const struct emulation *self, const struct gc_call *call)
{
    return call->kind == GC_BARRIER || (call->kind == GC_ALLREDUCE && !self->reproducible &&
                                        call->count * gc_types[gc_partial_type(call)].size <= GC_CARRIED_BYTES);
}

/* Make the ranks compare `call` before it touches a buffer. */
static inline gpucoll_status_t compare_first(const struct emulation *self, const struct gc_call *call)
{
    struct gc_call barrier;

    if (!(self->guarded >> call->kind & 1) || travels_with_signature(self, call) || call->compared)
        return GPUCOLL_OK;
    barrier = gc_call_barrier(call);
    return self->layer.inner->run(self->layer.inner, &barrier);
}

/* A sorted list starts with the rank's sends to itself, and then as many receives. */
static gpucoll_status_t run_p2p(const struct emulation *self, const struct gc_call *call)
{
    struct gc_engine *engine = self->p2p_engine ? self->p2p_engine : self->layer.inner;
    const struct gc_transfer *list = call->transfers;
    struct gc_call others = gc_call_step(call, GC_P2P_BATCH, NULL, NULL, 0, 0);
    gpucoll_status_t status = GPUCOLL_OK;
    int own = 0;

    others.deferrable = call->deferrable && !self->p2p_engine;
    while (own < call->transfer_count && list[own].peer == self->layer.rank && list[own].sends)
        own++;
    others.transfer_count -= 2 * own;
    if (others.transfer_count > 0) {
        others.transfers += 2 * (size_t)own;
        status = engine->run(engine, &others);
    }
    for (int i = 0; !status && i < own; i++)
        status = gc_workspace_copy(&self->layer.workspace, list[own + i].buffer, list[i].buffer, list[i].bytes,
                                   call->stream);
    return status;
}

static bool time_next(struct gc_engine *engine, const struct gc_call *call, uint64_t times)
{
    struct gc_engine *inner = ((struct emulation *)engine)->layer.inner;

    return gc_engine_takes(inner, call) && inner->time_next(inner, call, times);
}

/* The transfers of a gather, a scatter or an all-to-all, on `count` elements of each block from `first` on. */
static struct gc_call list_blocks(const struct gc_layer *self, const struct gc_call *call, size_t first, size_t count)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t size = gc_types[call->type].size;
    const size_t send_pitch = shape.flow.to == GC_EACH ? shape.block : 0,
                 recv_pitch = shape.flow.from == GC_EACH ? shape.block : 0;
    struct gc_call list = gc_layer_p2p_batch(self, call, 0);

    for (int distance = 0; distance < self->ranks; distance++) {
        const int to = (self->rank + distance) % self->ranks,
                  from = (self->rank + self->ranks - distance) % self->ranks;

        if (shape.sends && (shape.flow.to == GC_EACH || shape.flow.to == to))
            list.transfers[list.transfer_count++] =
                (struct gc_transfer){gc_offset(call->send, (size_t)to * send_pitch + first * size), count * size,
                                     call->signature, to, .sends = true};
        if (shape.receives && (shape.flow.from == GC_EACH || shape.flow.from == from))
            list.transfers[list.transfer_count++] =
                (struct gc_transfer){gc_offset(call->recv, (size_t)from * recv_pitch + first * size), count * size,
                                     call->signature, .peer = from};
    }
    return list;
}

/*
 * One step of an all-to-all in place, whose list has a send and a receive at each distance. What it sends is set aside
 * first, `pitch` bytes apart.
 */
static gpucoll_status_t swap_in_place(const struct emulation *self, struct gc_call *step, size_t pitch)
{
    const struct gc_workspace *workspace = &self->layer.workspace;
    struct gc_transfer *others = step->transfers + 2;
    const int count = step->transfer_count - 2;
    const gpucoll_status_t status = gc_workspace_pack(workspace, others, count, pitch, step->stream);

    step->transfer_count = 0;
    for (int i = 0; i < count; i++) {
        if (others[i].sends)
            others[i].buffer = workspace->scratch + (size_t)i / 2 * pitch;
        if (!others[i].over)
            step->transfers[step->transfer_count++] = others[i];
    }
    return status ? status : run_p2p(self, step);
}

static gpucoll_status_t move_blocks(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_layer *layer = &self->layer;
    const size_t piece =
        call->in_place ? gc_workspace_fit(&layer->workspace, (size_t)layer->ranks, call->type) : call->count;
    gpucoll_status_t status;
    size_t done = 0;

    do {
        struct gc_call step = list_blocks(layer, call, done, gc_min(piece, call->count - done));

        step.deferrable = call->deferrable && !call->in_place;
        status = call->in_place ? swap_in_place(self, &step, piece * gc_types[call->type].size) : run_p2p(self, &step);
        done += piece;
    } while (!status && done < call->count);
    return status;
}

static gpucoll_status_t move_uneven(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_layer *layer = &self->layer;
    gpucoll_status_t status = GPUCOLL_OK;
    size_t pitch;

    /* A rank with nothing to move may count as in place on its own, and all must launch at the same points. */
    if (!call->in_place) {
        const struct gc_call whole = gc_call_step(call, GC_P2P_BATCH, NULL, NULL, 0, 0);

        return run_p2p(self, &whole);
    }
    pitch = gc_workspace_fit(&layer->workspace, (size_t)layer->ranks, GPUCOLL_UINT8);
    for (bool more = true; !status && more;) {
        struct gc_call step = gc_layer_p2p_batch(layer, call, call->transfer_count);

        more = false;
        for (int i = 2; i < call->transfer_count; i++) {
            struct gc_transfer *whole = &call->transfers[i];

            step.transfers[i] =
                whole->over ? (struct gc_transfer){.sends = whole->sends, .over = true} : gc_transfer_cut(whole, pitch);
            more |= !whole->over;
        }
        status = swap_in_place(self, &step, pitch);
    }
    return status;
}

static gpucoll_status_t scan(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_call empty = gc_call_step(call, GC_ALLGATHER, NULL, NULL, 0, 0);

    return call->count ? gc_reduce_in_order(&self->layer, call) : self->layer.inner->run(self->layer.inner, &empty);
}

/* The step that gives `root` its block of a reduce_scatterv, or gives all ranks its block of an allgatherv. */
static struct gc_call step_for_root(const struct gc_layer *layer, const struct gc_call *call, int root)
{
    const struct gc_transfer *block = gc_call_uneven_block(call, root, layer->rank, layer->ranks);
    const size_t count = block->bytes / gc_types[call->type].size;

    return gc_call_reduces(call)
               ? gc_call_step(call, GC_REDUCE, block->buffer, call->recv, count, root)
               : gc_call_step(call, GC_BROADCAST, call->transfers[0].buffer, block->buffer, count, root);
}

static gpucoll_status_t run_for_each_root(const struct emulation *self, const struct gc_call *call)
{
    struct gc_engine *inner = self->layer.inner;
    gpucoll_status_t status = GPUCOLL_OK;

    for (int root = 0; !status && root < self->layer.ranks; root++) {
        struct gc_call step = step_for_root(&self->layer, call, root);

        step.deferrable = inner->flush != NULL;
        if (step.count || root == 0)
            status = inner->run(inner, &step);
    }
    return call->deferrable ? status : gc_engine_flush(inner, status);
}

/* Between hosts, messages would take a block to each rank of a host apart. */
static gpucoll_status_t gather_uneven(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_layer *layer = &self->layer;
    const struct gc_uneven_sizes sizes = gc_call_uneven_sizes(call, layer->rank, layer->ranks);

    if (self->broadcasts_blocks)
        return run_for_each_root(self, call);
    return layer->workspace.space == GC_HOST && layer->ranks > 2 && !gc_uneven_is_skewed(sizes, layer->ranks)
               ? gc_uneven_pad(layer, call, sizes.largest)
               : run_p2p(self, call);
}

/* NCCL does a group of reductions in one launch. */
static gpucoll_status_t reduce_uneven(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_layer *layer = &self->layer;
    const struct gc_uneven_sizes sizes = gc_call_uneven_sizes(call, layer->rank, layer->ranks);

    if (layer->inner->native || layer->ranks == 1)
        return run_for_each_root(self, call);
    return gc_uneven_is_skewed(sizes, layer->ranks) ? gc_uneven_reduce_whole(layer, call, sizes.total)
                                                    : gc_uneven_pad(layer, call, sizes.largest);
}

/* For the one step of a call that is not guarded itself. */
static gpucoll_status_t run_step(const struct emulation *self, const struct gc_call *step)
{
    const gpucoll_status_t status = compare_first(self, step);

    return status ? status : self->layer.inner->run(self->layer.inner, step);
}

static gpucoll_status_t allreduce_fused(const struct emulation *self, const struct gc_call *call)
{
    const struct gc_layer *layer = &self->layer;
    struct gc_call step = gc_call_step(call, GC_ALLREDUCE, layer->workspace.scratch, layer->workspace.scratch, 0, 0);
    gpucoll_status_t status =
        gc_workspace_pack(&layer->workspace, call->transfers, call->transfer_count, 0, call->stream);

    for (int i = 0; i < call->transfer_count; i += 2)
        step.count += call->transfers[i].bytes;
    step.count /= gc_types[call->type].size;
    if (!status)
        status = run_step(self, &step);
    return status
               ? status
               : gc_workspace_pack(&layer->workspace, call->transfers + 1, call->transfer_count - 1, 0, call->stream);
}

static gpucoll_status_t sum_exactly(struct emulation *self, const struct gc_call *call)
{
    struct gc_call step;
    gpucoll_status_t status = gc_exact_sums_begin(&self->exact, call, &step);

    if (!status)
        status = run_step(self, &step);
    return status ? status : gc_exact_sums_end(&self->exact, call, &step);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    static gpucoll_status_t (*const algorithms[GC_KIND_COUNT])(const struct emulation *, const struct gc_call *) = {
        [GC_GATHER] = move_blocks,
        [GC_SCATTER] = move_blocks,
        [GC_ALLTOALL] = move_blocks,
        [GC_SCAN] = scan,
        [GC_EXSCAN] = scan,
        [GC_ALLGATHERV] = gather_uneven,
        [GC_REDUCE_SCATTERV] = reduce_uneven,
        [GC_GATHERV] = run_p2p,
        [GC_SCATTERV] = run_p2p,
        [GC_ALLTOALLV] = move_uneven,
        [GC_P2P_BATCH] = run_p2p,
        [GC_FUSED] = allreduce_fused,
    };
    struct emulation *self = (struct emulation *)engine;
    struct gc_engine *inner = self->layer.inner;
    const gpucoll_status_t status = compare_first(self, call);

    if (status)
        return status;
    if (gc_kind_is_exact(call->kind))
        return sum_exactly(self, call);
    return !algorithms[call->kind] || (call->kind != GC_P2P_BATCH && gc_engine_takes(inner, call))
               ? inner->run(inner, call)
               : algorithms[call->kind](self, call);
}

static gpucoll_status_t flush(struct gc_engine *engine)
{
    return gc_engine_flush(((struct emulation *)engine)->layer.inner, GPUCOLL_OK);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct emulation *self = (struct emulation *)engine;
    const gpucoll_status_t status = gc_engine_check(self->layer.inner);

    return status ? status : gc_engine_check(self->p2p_engine);
}

static void halt(struct gc_engine *engine)
{
    const struct emulation *self = (struct emulation *)engine;

    gc_engine_halt(self->layer.inner);
    gc_engine_halt(self->p2p_engine);
}

static void close_emulation(struct gc_engine *engine)
{
    struct emulation *self = (struct emulation *)engine;

    gc_engine_close(self->p2p_engine);
    gc_exact_sums_close(&self->exact);
    gc_layer_close(&self->layer);
    free(self);
}

/* NCCL does a group of broadcasts in one launch. An engine with an all-to-all and no messages keeps them on the GPU. */
static bool prefers_broadcasts(const struct gc_engine *inner, enum gc_space space)
{
    return space == GC_DEVICE &&
           (inner->native || (gc_engine_runs(inner, GC_ALLTOALL) && !gc_engine_runs(inner, GC_P2P_BATCH)));
}

static uint32_t kinds_by_messages(const struct emulation *self, const struct gc_engine *inner)
{
    const uint32_t kinds = 1 << GC_GATHER | 1 << GC_SCATTER | 1 << GC_ALLTOALL | 1 << GC_GATHERV | 1 << GC_SCATTERV |
                           1 << GC_ALLTOALLV | (uint32_t)!self->broadcasts_blocks << GC_ALLGATHERV;

    return (kinds & ~inner->kinds) | 1 << GC_P2P_BATCH;
}

gpucoll_status_t gc_emulation_open(const struct gc_team *team, enum gc_space space, struct gc_engine *p2p_engine,
                                   uint32_t guarded, struct gc_engine **engine)
{
    struct emulation *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(p2p_engine);
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct emulation){
        .engine = {run, check, halt, close_emulation, GC_EVERY_KIND, (*engine)->blocking, (*engine)->native,
                   (p2p_engine ? p2p_engine : *engine)->passes_any_message, .flush = (*engine)->flush ? flush : NULL,
                   .time_next = (*engine)->time_next && !p2p_engine && !guarded ? time_next : NULL},
        .p2p_engine = p2p_engine,
        .guarded = guarded,
        .reproducible = team->settings->reproducible,
        .broadcasts_blocks = prefers_broadcasts(*engine, space),
    };
    if (p2p_engine)
        self->engine.blocking |= p2p_engine->blocking & kinds_by_messages(self, *engine);
    else if (team->size > 1 && !gc_engine_runs(*engine, GC_P2P_BATCH))
        self->engine.kinds &= ~kinds_by_messages(self, *engine);
    status = gc_layer_open(&self->layer, team, space,
                           team->settings->nccl_rules ? BYTES_FOR_NCCL
                           : p2p_engine               ? BYTES_BESIDE_P2P_ENGINE
                           : (*engine)->declines      ? BYTES_ABOVE_SELECTOR
                                                      : GC_WORKSPACE_BYTES,
                           *engine);
    if (p2p_engine && space == GC_HOST)
        self->layer.chain = p2p_engine;
    *engine = &self->engine;
    if (status) {
        close_emulation(*engine);
        return status;
    }
    if (!gc_engine_runs(self->layer.inner, GC_SCAN))
        gc_workspace_load_kernels(&self->layer.workspace, team); /* only scans need them */
    if (!gc_exact_sums_open(&self->exact, team, &self->layer.workspace))
        self->engine.kinds &= ~(uint32_t)GC_EXACT_KINDS;
    return GPUCOLL_OK;
}
