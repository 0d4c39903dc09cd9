/* The staging engine and its worker. staging.h has the protocol. */
#include "collectives/algorithms/staging.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/bootstrap/siblings.h"

/* Raise first, so that whoever sees the stream run on also sees why. */
static gpucoll_status_t abort_call(struct gc_staging *self, gpucoll_status_t status)
{
    status = gc_fault_raise(self->fault, status);
    for (int slot = 0; slot < GC_STAGING_SLOTS; slot++)
        atomic_store(&self->control->flags[slot].aborted, 1);
    return status;
}

static void serve(void *context)
{
    struct gc_staging *self = context;
    gpucoll_status_t status = gc_staging_await(self, 0);

    if (!status && self->control->header.kind != GC_P2P_BATCH)
        status = gc_staging_serve_collective(self);
    else if (!status)
        status = self->control->header.is_whole ? gc_staging_serve_whole(self) : gc_staging_serve_p2p(self);
    if (status)
        abort_call(self, status);
}

static void issue(void *worker)
{
    gc_worker_issue(worker);
}

/* The steps of a graph that has been launched are the worker's, and look like the caller's own. */
static gpucoll_status_t await_graphs(const struct gc_staging *self, gpucoll_stream_t stream)
{
    struct gc_wait wait = {.fault = self->fault, .for_sibling = true};
    gpucoll_status_t status = GPUCOLL_OK;

    while (!status && gc_cuda.cuStreamQuery(stream) == GC_CUDA_ERROR_NOT_READY)
        status = gc_backoff(&wait, 0);
    return status;
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct gc_staging *self = (struct gc_staging *)engine;
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    /* The worker comes first: the driver blocks a caller that has many operations behind a wait. */
    if (call->captured)
        status = GC_CU(cuLaunchHostFunc, call->stream, issue, &self->worker);
    else if (!gc_staging_caller_serves(self, call))
        issue(&self->worker);
    else if (self->was_captured)
        status = await_graphs(self, call->stream);
    self->was_captured |= call->captured;
    batch.count = 0;
    if (!status && call->kind != GC_P2P_BATCH)
        status = gc_staging_enqueue_collective(self, call, &batch);
    else if (!status)
        status = (gc_staging_goes_whole(call) ? gc_staging_enqueue_whole : gc_staging_enqueue_p2p)(self, call, &batch);
    return status ? abort_call(self, status) : GPUCOLL_OK;
}

static void close_staging(struct gc_engine *engine)
{
    struct gc_staging *self = (struct gc_staging *)engine;

    gc_worker_stop(&self->worker);
    gc_engine_close(self->host);
    gc_staging_free_areas(self);
    free(self->pieces.items);
    if (self->control_on_device)
        GC_CU_RELEASE(self->region.gpu, cuMemHostUnregister, self->control);
    gc_registered_buffer_release(&self->region);
    free(self);
}

gpucoll_status_t gc_staging_open(const struct gc_team *team, bool threaded, struct gc_engine **engine)
{
    struct gc_staging *self = gc_team_calloc(team, sizeof *self);
    struct gc_siblings siblings;
    gpucoll_status_t status;

    if (!self) {
        gc_engine_close(*engine);
        return GPUCOLL_ERR_MEMORY;
    }
    *self = (struct gc_staging){
        .engine = {.run = run,
                   .close = close_staging,
                   .kinds = (*engine)->kinds & (GC_EVEN_KINDS | 1 << GC_P2P_BATCH),
                   .blocking = threaded ? 0 : GC_EVERY_KIND},
        .host = *engine,
        .fault = team->fault,
        .rank = team->rank,
        .ranks = team->size,
        .region = {.id = 1,
                   .space = GC_HOST,
                   .bytes = GC_STAGING_CONTROL_BYTES + GC_STAGING_SLOTS * GC_STAGING_SLOT_BYTES},
        .worker = {.serve = serve, .context = self, .fault = team->fault},
    };
    *engine = &self->engine;
    status = gc_siblings_find(team, &siblings);
    self->has_sibling = siblings.count > 0;
    if (!status)
        status = gc_registered_buffer_open(&self->region, team);
    if (!status) {
        self->control = memset(self->region.base, 0, sizeof *self->control);
        status = gc_gpu_pin(self->control, self->region.bytes, &self->control_on_device);
        if (!status && threaded)
            status = gc_worker_start(&self->worker, "gpucoll-stage");
        status = gc_team_agree(team, status);
    }
    if (status)
        close_staging(*engine);
    return status;
}
