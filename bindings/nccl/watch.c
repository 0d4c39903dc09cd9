#include "bindings/nccl/watch.h"

#include <sched.h>
#include <stdio.h>
#include <time.h>

#include "bindings/nccl/thread.h"

enum { NAP_NS = 1000000, NAPS_BEFORE_ABORT = 500, HOLDERS_AT_REST = 2 /* the program, and this thread */ };

static ncclResult_t finish_launch(ncclComm_t comm)
{
    gpucoll_status_t status = GPUCOLL_OK;

    pthread_mutex_lock(&comm->launch_lock);
    if (comm->is_launching)
        status = gn_core.comm_enqueued(comm->core, comm->launch_stream);
    comm->is_launching = false;
    pthread_mutex_unlock(&comm->launch_lock);
    return gn_from_core(status);
}

/* NCCL makes each stream of a group wait for all of a communicator's calls, so the first can stand for them all. */
ncclResult_t gn_watch_announce(const struct gn_batch *batch)
{
    ncclComm_t comm = batch->comm;
    ncclResult_t result = comm->is_launching && batch->count && !batch->is_served ? finish_launch(comm) : ncclSuccess;

    for (size_t i = 0; !batch->is_served && !result && i < batch->count; i++) {
        const gpucoll_call_t call = gn_call_describe(&batch->calls[i]);

        gn_core.comm_set_site(comm->core, batch->calls[i].site);
        result = gn_from_core(gn_core.comm_announce(comm->core, &call, batch->calls->stream));
    }
    return result;
}

ncclResult_t gn_watch_enqueued(const struct gn_batch *batch, bool is_in_progress)
{
    ncclComm_t comm = batch->comm;

    if (batch->is_served || !batch->count)
        return ncclSuccess;
    if (!is_in_progress)
        return gn_from_core(gn_core.comm_enqueued(comm->core, batch->calls->stream));
    comm->launch_stream = batch->calls->stream;
    comm->is_launching = true;
    return ncclSuccess;
}

/* NCCL is often the first to notice a death or a message of the wrong size, and cannot say which it was. */
static ncclResult_t explain(ncclComm_t comm, ncclResult_t result)
{
    char reason[GN_MESSAGE_MAX];
    gpucoll_status_t fault;

    if (!gn_failed(result) || result == ncclInvalidArgument || comm->is_revoked || comm->is_halted)
        return result;
    snprintf(reason, sizeof reason, "NCCL reports %s: %s", gn_real.ncclGetErrorString(result),
             gn_real.ncclGetLastError(NULL));
    fault = gn_core.comm_fail(comm->core, reason);
    return fault == GPUCOLL_ERR_ARGUMENT ? result : gn_from_core(fault); /* the exit has ended it */
}

ncclResult_t gn_watch_poll(ncclComm_t comm)
{
    const bool was_launching = comm->is_launching;
    ncclResult_t state = ncclSuccess, result;

    if (comm->is_halted)
        return ncclSuccess;
    result = GN_REAL(ncclCommGetAsyncError, comm->real, &state);
    result = gn_worse(result, explain(comm, gn_from_real(state)));
    return was_launching && result != ncclInProgress ? gn_worse(result, finish_launch(comm)) : result;
}

ncclResult_t gn_watch_await_launch(ncclComm_t comm)
{
    ncclResult_t result = ncclSuccess;

    while (comm->is_launching && (result = gn_watch_poll(comm)) == ncclInProgress)
        sched_yield();
    return gn_failed(result) ? result : ncclSuccess;
}

/* An operator that the program has made is the real NCCL's own. So is a type that we do not know. */
bool gn_watch_takes(const struct gn_call *call)
{
    const char *route = NULL;
    gpucoll_call_t ours;

    if (!gn_is_type(call->type) || !gn_is_built_in(call->op))
        return false;
    ours = gn_call_describe(call);
    return !gn_core.comm_route_for(call->comm->core, ours.collective, ours.count, ours.type, ours.op, NULL, &route) &&
           strcmp(route, "peer") == 0;
}

/* A call that is passing through NCCL soon leaves it. One that stays is blocked, and needs the abort. */
void gn_watch_abort(ncclComm_t comm)
{
    comm->is_halted = true;
    pthread_mutex_lock(&comm->halt_lock);
    if (comm->real && !comm->is_real_aborted) {
        for (int i = 0; i < NAPS_BEFORE_ABORT && comm->holders > HOLDERS_AT_REST; i++)
            nanosleep(&(struct timespec){0, NAP_NS}, NULL);
        gn_real.ncclCommAbort(comm->real);
    }
    comm->is_real_aborted = true;
    pthread_mutex_unlock(&comm->halt_lock);
}

static void *run_halt(void *comm)
{
    gn_watch_abort(comm);
    gn_comm_release(comm);
    return NULL;
}

/* With no thread, the streams stay stuck until the program aborts, or libgpucoll ends the job. */
void gn_watch_halt(void *context)
{
    ncclComm_t comm = context;
    pthread_t thread;

    if (comm->state != GN_READY || atomic_exchange(&comm->is_halted, true) || !gn_comm_grab(comm))
        return;
    if (gn_thread_start(&thread, run_halt, comm) == ncclSuccess)
        pthread_detach(thread);
    else
        atomic_fetch_sub(&comm->holders, 1);
}
