/* The general algorithms: each builds a kind of call that an engine may lack, from its basic ones and from exchanges.
 */
#include <stdlib.h>

#include "collectives/ordered.h"

enum { BYTES_BESIDE_COURIER = 2 << 20 }; /* all that a hierarchy and its courier leave of the memory budget */

struct composer {
    struct gc_engine engine;
    struct gc_builder builder;
    struct gc_engine *courier; /* may be NULL */
};

/* A sorted list starts with the rank's sends to itself, and then as many receives. */
static gpucoll_status_t exchange(const struct composer *self, const struct gc_call *call)
{
    struct gc_engine *carrier = self->courier ? self->courier : self->builder.inner;
    const struct gc_transfer *list = call->transfers;
    struct gc_call others = gc_call_step(call, GC_EXCHANGE, NULL, NULL, 0, 0);
    gpucoll_status_t status = GPUCOLL_OK;
    int own = 0;

    while (own < call->transfer_count && list[own].peer == self->builder.rank && list[own].sends)
        own++;
    others.transfer_count -= 2 * own;
    if (others.transfer_count > 0) {
        others.transfers += 2 * (size_t)own;
        status = carrier->run(carrier, &others);
    }
    for (int i = 0; !status && i < own; i++)
        status = gc_workspace_copy(&self->builder.workspace, list[own + i].buffer, list[i].buffer, list[i].bytes,
                                   call->stream);
    return status;
}

/* The transfers of a gather, a scatter or an all-to-all, on `count` elements of each block from `first` on. */
static struct gc_call list_blocks(const struct gc_builder *self, const struct gc_call *call, size_t first, size_t count)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t size = gc_types[call->type].size;
    const size_t send_pitch = shape.flow.to == GC_EACH ? shape.block : 0,
                 recv_pitch = shape.flow.from == GC_EACH ? shape.block : 0;
    struct gc_call list = gc_builder_exchange(self, call, 0);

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
static gpucoll_status_t swap(const struct composer *self, struct gc_call *step, size_t pitch)
{
    const struct gc_workspace *workspace = &self->builder.workspace;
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
    return status ? status : exchange(self, step);
}

static gpucoll_status_t move_blocks(const struct composer *self, const struct gc_call *call)
{
    const struct gc_builder *builder = &self->builder;
    const size_t piece =
        call->swaps ? gc_workspace_fit(&builder->workspace, (size_t)builder->ranks, call->type) : call->count;
    gpucoll_status_t status;
    size_t done = 0;

    do {
        struct gc_call step = list_blocks(builder, call, done, gc_min(piece, call->count - done));

        status = call->swaps ? swap(self, &step, piece * gc_types[call->type].size) : exchange(self, &step);
        done += piece;
    } while (!status && done < call->count);
    return status;
}

static gpucoll_status_t move_uneven(const struct composer *self, const struct gc_call *call)
{
    const struct gc_builder *builder = &self->builder;
    gpucoll_status_t status = GPUCOLL_OK;
    size_t pitch;

    if (!call->swaps)
        return exchange(self, call);
    pitch = gc_workspace_fit(&builder->workspace, (size_t)builder->ranks, GPUCOLL_UINT8);
    for (bool more = true; !status && more;) {
        struct gc_call step = gc_builder_exchange(builder, call, call->transfer_count);

        more = false;
        for (int i = 2; i < call->transfer_count; i++) {
            struct gc_transfer *whole = &call->transfers[i];

            step.transfers[i] =
                whole->over ? (struct gc_transfer){.sends = whole->sends, .over = true} : gc_transfer_cut(whole, pitch);
            more |= !whole->over;
        }
        status = swap(self, &step, pitch);
    }
    return status;
}

static gpucoll_status_t scan(const struct composer *self, const struct gc_call *call)
{
    const struct gc_call empty = gc_call_step(call, GC_ALLGATHER, NULL, NULL, 0, 0);

    return call->count ? gc_reduce_in_order(&self->builder, call)
                       : self->builder.inner->run(self->builder.inner, &empty);
}

static gpucoll_status_t reduce_uneven(const struct composer *self, const struct gc_call *call)
{
    struct gc_engine *inner = self->builder.inner;
    gpucoll_status_t status = GPUCOLL_OK;

    for (int root = 0; !status && root < self->builder.ranks; root++) {
        const struct gc_transfer *block = &call->transfers[root];
        const struct gc_call step =
            gc_call_step(call, GC_REDUCE, block->buffer, call->recv, block->bytes / gc_types[call->type].size, root);

        if (step.count || root == 0)
            status = inner->run(inner, &step);
    }
    return status;
}

static gpucoll_status_t allreduce_together(const struct composer *self, const struct gc_call *call)
{
    const struct gc_builder *builder = &self->builder;
    struct gc_call step =
        gc_call_step(call, GC_ALLREDUCE, builder->workspace.scratch, builder->workspace.scratch, 0, 0);
    gpucoll_status_t status =
        gc_workspace_pack(&builder->workspace, call->transfers, call->transfer_count, 0, call->stream);

    for (int i = 0; i < call->transfer_count; i += 2)
        step.count += call->transfers[i].bytes;
    step.count /= gc_types[call->type].size;
    if (!status)
        status = builder->inner->run(builder->inner, &step);
    return status
               ? status
               : gc_workspace_pack(&builder->workspace, call->transfers + 1, call->transfer_count - 1, 0, call->stream);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    static gpucoll_status_t (*const algorithms[GC_KIND_COUNT])(const struct composer *, const struct gc_call *) = {
        [GC_GATHER] = move_blocks,
        [GC_SCATTER] = move_blocks,
        [GC_ALLTOALL] = move_blocks,
        [GC_SCAN] = scan,
        [GC_EXSCAN] = scan,
        [GC_ALLGATHERV] = exchange,
        [GC_REDUCE_SCATTERV] = reduce_uneven,
        [GC_GATHERV] = exchange,
        [GC_SCATTERV] = exchange,
        [GC_ALLTOALLV] = move_uneven,
        [GC_EXCHANGE] = exchange,
        [GC_FUSED] = allreduce_together,
    };
    const struct composer *self = (struct composer *)engine;
    struct gc_engine *inner = self->builder.inner;

    return gc_engine_runs(inner, call->kind) && call->kind != GC_EXCHANGE ? inner->run(inner, call)
                                                                          : algorithms[call->kind](self, call);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct composer *self = (struct composer *)engine;
    const gpucoll_status_t status = gc_engine_check(self->builder.inner);

    return status ? status : gc_engine_check(self->courier);
}

static void halt(struct gc_engine *engine)
{
    const struct composer *self = (struct composer *)engine;

    gc_engine_halt(self->builder.inner);
    gc_engine_halt(self->courier);
}

static void close_composer(struct gc_engine *engine)
{
    struct composer *self = (struct composer *)engine;

    gc_engine_close(self->courier);
    gc_builder_close(&self->builder);
    free(self);
}

gpucoll_status_t gc_composer_open(const struct gc_team *team, enum gc_space space, struct gc_engine *courier,
                                  struct gc_engine **engine)
{
    struct composer *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(courier);
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct composer){
        .engine = {run, check, halt, close_composer, (1U << GC_KIND_COUNT) - 1, (*engine)->native}, .courier = courier};
    status = gc_builder_open(&self->builder, team, space, courier ? BYTES_BESIDE_COURIER : GC_WORKSPACE_BYTES, *engine);
    *engine = &self->engine;
    if (status)
        close_composer(*engine);
    else if (!gc_engine_runs(self->builder.inner, GC_SCAN))
        gc_workspace_equip(&self->builder.workspace, team); /* all but scans can do without */
    return status;
}
