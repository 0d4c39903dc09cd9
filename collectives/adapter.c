/*
 * Makes an engine that is built on another library keep our promises: 16-bit floats are rounded once, every type
 * works, AVG divides once, and reproducible reductions go in rank order. Most calls pass straight through.
 */
#include <stdlib.h>

#include "collectives/workspace.h"

struct adapter {
    struct gc_engine engine;
    struct gc_engine *inner;
    gc_terms_fn *terms;
    struct gc_workspace workspace; /* has no scratch if our kernels cannot be had */
    int rank, ranks;
    bool reproducible;
};

/* Run the call piece by piece through the scratch, in the type that the inner engine asks for. */
static gpucoll_status_t relay(struct adapter *self, const struct gc_call *call, gpucoll_type_t type)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t size = gc_types[call->type].size, rows_in = shape.flow.to == GC_EACH ? (size_t)self->ranks : 1;
    const size_t piece = gc_workspace_fit(&self->workspace, (size_t)shape.blocks + 1, type);
    char *in = self->workspace.scratch, *out = in + rows_in * piece * gc_types[type].size;
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t done = 0; !status && done < call->count; done += piece) {
        struct gc_call step = gc_call_step(call, call->kind, in, out, gc_min(piece, call->count - done), call->root);
        const size_t pitch = step.count * gc_types[type].size;

        step.type = type;
        step.op = call->op == GPUCOLL_AVG ? GPUCOLL_SUM : call->op;
        status = gc_workspace_move(&self->workspace, (struct gc_rows){in, pitch, type},
                                   (struct gc_rows){gc_offset(call->send, done * size), shape.block, call->type},
                                   shape.sends, step.count, 1, call->stream);
        if (!status)
            status = self->inner->run(self->inner, &step);
        if (!status)
            status = gc_workspace_move(&self->workspace,
                                       (struct gc_rows){gc_offset(call->recv, done * size), shape.block, call->type},
                                       (struct gc_rows){out, pitch, type}, shape.receives, step.count,
                                       call->op == GPUCOLL_AVG ? self->ranks : 1, call->stream);
    }
    return status;
}

static gpucoll_status_t sum_then_divide(struct adapter *self, const struct gc_call *call)
{
    const struct gc_rows result = {call->recv, 0, call->type};
    struct gc_call sum = *call;
    gpucoll_status_t status;

    sum.op = GPUCOLL_SUM;
    status = self->inner->run(self->inner, &sum);
    return status ? status
                  : gc_workspace_move(&self->workspace, result, result, 1, call->count, self->ranks, call->stream);
}

/* Gather every rank's piece, and combine the pieces here. */
static gpucoll_status_t reduce_in_order(struct adapter *self, const struct gc_call *call)
{
    const struct gc_shape shape = gc_call_shape(call, self->rank, self->ranks);
    const size_t size = gc_types[call->type].size;
    const size_t piece = gc_workspace_fit(&self->workspace, (size_t)self->ranks, call->type);
    gpucoll_status_t status = GPUCOLL_OK;

    for (int block = 0; block < shape.blocks; block++) {
        for (size_t done = 0; !status && done < call->count; done += piece) {
            const char *send = gc_offset(call->send, (size_t)block * shape.block + done * size);
            struct gc_call step =
                gc_call_step(call, GC_ALLGATHER, send, self->workspace.scratch, gc_min(piece, call->count - done), 0);

            status = self->inner->run(self->inner, &step);
            step.recv = gc_offset(call->recv, done * size);
            if (!status && (shape.flow.to != GC_EACH || block == self->rank))
                status = gc_workspace_fold(&self->workspace, &step, self->ranks);
        }
    }
    return status;
}

bool gc_adapter_intervenes(const struct gc_call *call, struct gc_terms terms, bool reproducible)
{
    return terms.type != call->type || terms.packed ||
           (gc_call_reduces(call) && (reproducible || (terms.sums_only && call->op == GPUCOLL_AVG)));
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct adapter *self = (struct adapter *)engine;
    const struct gc_terms terms = self->terms(call, self->ranks);

    if (!gc_adapter_intervenes(call, terms, self->reproducible) || call->count == 0)
        return self->inner->run(self->inner, call);
    if (!self->workspace.scratch)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s of %s needs gpucoll's own GPU kernels here, which could not be loaded.\n"
                       "Run with GPUCOLL_LOG=info to see why, or with GPUCOLL_BACKENDS=shm,mpi to do without them.",
                       gc_kinds[call->kind].name, gc_types[call->type].name);
    if (self->reproducible && gc_call_reduces(call))
        return reduce_in_order(self, call);
    return terms.type != call->type || terms.packed ? relay(self, call, terms.type) : sum_then_divide(self, call);
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    return gc_engine_check(((struct adapter *)engine)->inner);
}

static void halt(struct gc_engine *engine)
{
    gc_engine_halt(((struct adapter *)engine)->inner);
}

static void close_adapter(struct gc_engine *engine)
{
    struct adapter *self = (struct adapter *)engine;

    gc_engine_close(self->inner);
    gc_workspace_close(&self->workspace);
    free(self);
}

gpucoll_status_t gc_adapter_open(const struct gc_team *team, enum gc_space space, gc_terms_fn *terms,
                                 struct gc_engine **engine)
{
    struct adapter *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct adapter){
        .engine = {run, check, halt, close_adapter},
        .inner = *engine,
        .terms = terms,
        .rank = team->rank,
        .ranks = team->size,
        .reproducible = team->health->settings->reproducible,
    };
    *engine = &self->engine;
    status = gc_team_agree(team, gc_workspace_open(&self->workspace, team, space, (size_t)team->size));
    if (status == GPUCOLL_ERR_MEMORY) {
        close_adapter(*engine);
        return status;
    }
    if (status) {
        gc_log(GC_LOG_INFO, "going on without our GPU kernels: %s", gpucoll_last_error());
        gc_workspace_close(&self->workspace);
    }
    return GPUCOLL_OK;
}
