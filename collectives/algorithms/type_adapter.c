/*
 * Makes an engine that is built on another library keep our promises: narrow floats are rounded once, every type
 * works, AVG divides once, and reproducible reductions go in rank order. Most calls pass straight through.
 */
#include <stdlib.h>

#include "collectives/algorithms/rank_order_reduce.h"

struct type_adapter {
    struct gc_engine engine;
    struct gc_layer layer;
    gc_requirements_fn *requirements;
    bool reproducible;
};

/* Run the call piece by piece through the scratch, in the type that the inner engine asks for. */
static gpucoll_status_t run_converted(const struct gc_layer *self, const struct gc_call *call, gpucoll_type_t type)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t size = gc_types[call->type].size, rows_in = shape.flow.to == GC_EACH ? (size_t)self->ranks : 1;
    const size_t rows_out = shape.flow.from == GC_EACH ? (size_t)self->ranks : 1;
    const size_t piece = gc_workspace_fit(&self->workspace, rows_in + rows_out, type);
    const int divisor = call->op == GPUCOLL_AVG ? gc_call_sources(call, self->rank, self->ranks) : 1;
    char *in = self->workspace.scratch, *out = in + rows_in * piece * gc_types[type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        struct gc_call step = gc_call_step(call, call->kind, in, out, gc_min(piece, call->count - done), call->root);
        const size_t pitch = step.count * gc_types[type].size;

        step.type = type;
        step.op = call->op == GPUCOLL_AVG ? GPUCOLL_SUM : call->op;
        step.in_place = false;
        status = gc_workspace_move(&self->workspace, (struct gc_rows){in, pitch, type},
                                   (struct gc_rows){gc_offset(call->send, done * size), shape.block, call->type},
                                   shape.sends, step.count, 1, call->stream);
        if (!status)
            status = self->inner->run(self->inner, &step);
        if (!status)
            status = gc_workspace_move(
                &self->workspace, (struct gc_rows){gc_offset(call->recv, done * size), shape.block, call->type},
                (struct gc_rows){out, pitch, type}, shape.receives, step.count, divisor, call->stream);
    }
    return status;
}

static gpucoll_status_t sum_then_divide(const struct gc_layer *self, const struct gc_call *call)
{
    const struct gc_rows result = {call->recv, 0, call->type};
    struct gc_call sum = gc_call_step(call, call->kind, call->send, call->recv, call->count, call->root);
    gpucoll_status_t status;

    sum.op = GPUCOLL_SUM;
    status = self->inner->run(self->inner, &sum);
    return status ? status
                  : gc_workspace_move(&self->workspace, result, result,
                                      gc_call_shape(call, self->rank, self->ranks).receives, call->count,
                                      gc_call_sources(call, self->rank, self->ranks), call->stream);
}

bool gc_type_adapter_intervenes(const struct gc_call *call, struct gc_requirements requirements, bool reproducible)
{
    return requirements.type != call->type || requirements.packed ||
           (gc_call_reduces(call) &&
            (reproducible || requirements.moves_only || (requirements.sums_only && call->op == GPUCOLL_AVG)));
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    const struct type_adapter *self = (struct type_adapter *)engine;
    const struct gc_layer *layer = &self->layer;
    const struct gc_requirements requirements = self->requirements(call, layer->ranks);
    gpucoll_status_t status;

    if (!gc_type_adapter_intervenes(call, requirements, self->reproducible) || call->count == 0 ||
        call->kind == GC_P2P_BATCH)
        return layer->inner->run(layer->inner, call);
    if (gc_call_reduces(call) && (self->reproducible || requirements.moves_only))
        return gc_reduce_in_order(layer, call);
    status = gc_workspace_check(&layer->workspace, call);
    if (status)
        return status;
    return requirements.type != call->type || requirements.packed ? run_converted(layer, call, requirements.type)
                                                                  : sum_then_divide(layer, call);
}

static gpucoll_status_t flush(struct gc_engine *engine)
{
    return gc_engine_flush(((struct type_adapter *)engine)->layer.inner, GPUCOLL_OK);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    return gc_engine_check(((struct type_adapter *)engine)->layer.inner);
}

static void halt(struct gc_engine *engine)
{
    gc_engine_halt(((struct type_adapter *)engine)->layer.inner);
}

static void close_adapter(struct gc_engine *engine)
{
    gc_layer_close(&((struct type_adapter *)engine)->layer);
    free(engine);
}

gpucoll_status_t gc_type_adapter_open(const struct gc_team *team, enum gc_space space, gc_requirements_fn *requirements,
                                      struct gc_engine **engine)
{
    struct type_adapter *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct type_adapter){
        .engine = {run, check, halt, close_adapter, (*engine)->kinds, (*engine)->blocking, (*engine)->native,
                   (*engine)->passes_any_message, .flush = (*engine)->flush ? flush : NULL},
        .requirements = requirements,
        .reproducible = team->settings->reproducible,
    };
    status = gc_layer_open(&self->layer, team, space, GC_WORKSPACE_BYTES, *engine);
    *engine = &self->engine;
    if (status)
        close_adapter(*engine);
    else
        gc_workspace_load_kernels(&self->layer.workspace, team); /* most calls need none */
    return status;
}
