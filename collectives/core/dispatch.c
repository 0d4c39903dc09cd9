#include "collectives/core/dispatch.h"

#include "collectives/core/setup.h"
#include "collectives/core/symmetry.h"
#include "runtime/cuda/nvtx.h"

/* Anything but a refusal leaves the ranks out of step. */
static inline gpucoll_status_t raise_unless_refused(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (!status || status == GPUCOLL_ERR_ARGUMENT || status == GPUCOLL_ERR_UNAVAILABLE)
        return status;
    return gc_fault_raise(&comm->fault, status);
}

gpucoll_status_t gc_serve_host_request(gpucoll_request_t request)
{
    gpucoll_comm_t comm = request->comm;
    struct gc_span span = {0};
    gpucoll_status_t status;

    if (comm->is_timed)
        span = gc_call_span_open(&comm->timers[GC_HOST_CALLS], &request->call, request->site);
    status = gc_host_queue_execute(&comm->host, &request->call);
    gc_span_close(&comm->timers[GC_HOST_CALLS], &span);
    return status;
}

gpucoll_status_t gc_serve_device_request(gpucoll_request_t request)
{
    gpucoll_comm_t comm = request->comm;
    const int mode = gc_gpu_ignore_captures();
    bool pushed;
    gpucoll_status_t status = gc_gpu_enter(&comm->gpu, &pushed);

    if (!status)
        status = gc_stream_order_run(&comm->device, &request->call, request->site, 0, request);
    gc_gpu_leave(pushed);
    gc_gpu_heed_captures(mode);
    return status;
}

/*
 * A call that would hold this thread goes to a worker whole. Enqueueing its waits now would not do: only the program's
 * thread can end them, and the driver may block that one behind them, as in cudaFree.
 */
static gpucoll_status_t start_on_device(gpucoll_comm_t comm, struct gc_call *call, uint64_t capture,
                                        gpucoll_request_t request)
{
    gpucoll_status_t status;

    if (call->captured ||
        (!gc_engine_blocks(comm->routes[GC_DEVICE].engine, call->kind) && gc_worker_is_idle(&comm->deferred.worker)))
        return gc_stream_order_run(&comm->device, call, comm->site, capture, request);
    status = GC_CU(cuEventRecord, request->event, call->stream);
    return status ? status : gc_host_queue_start(&comm->deferred, request);
}

static gpucoll_status_t start(gpucoll_comm_t comm, enum gc_space space, struct gc_call *call, uint64_t capture,
                              gpucoll_request_t *result)
{
    gpucoll_request_t request = NULL;
    gpucoll_status_t status = gc_request_take(&comm->requests, space, &request);

    if (status)
        return status;
    request->comm = comm;
    request->call = *call;
    request->site = comm->site;
    request->number = atomic_load_explicit(&comm->journal.calls[space].started, memory_order_relaxed);
    status =
        space == GC_HOST ? gc_host_queue_start(&comm->host, request) : start_on_device(comm, call, capture, request);
    if (status)
        gc_request_drop(&comm->requests, request);
    else
        *result = request;
    return status;
}

static void count_messages(gpucoll_comm_t comm, enum gc_space space, const struct gc_call *call)
{
    struct gc_p2p_counters *counters = &comm->journal.p2p_counters[space];

    atomic_store_explicit(&comm->journal.calls[space].message_site, comm->site, memory_order_relaxed);
    if (call->captured)
        atomic_store(&counters->incomplete, true);
    for (int i = 0; i < call->transfer_count; i++)
        gc_p2p_counters_count(counters, call->transfers[i].peer, call->transfers[i].sends);
}

static inline void journal_call(gpucoll_comm_t comm, enum gc_sequence sequence, const struct gc_call *call)
{
    gc_journal_note_site(&comm->journal, sequence, comm->site);
    gc_journal_start(&comm->journal, sequence, call->signature);
}

/* For a call whose own time begins later. A rank may be late for its very first call too. */
static gpucoll_status_t set_route_up(gpucoll_comm_t comm, enum gc_space space, const struct gc_call *call)
{
    struct gc_span span = {.peer = GC_ANY_PEER, .flags = GC_COLLECTS | GC_SYNCHRONIZES};
    gpucoll_status_t status;

    comm->timers[GC_SETUPS].calls = space; /* a rank that joins in from another set-up does not come here */
    if (comm->is_timed)
        gc_span_open(&comm->timers[GC_SETUPS], &span, "set-up", comm->site);
    status = gc_setup_route(comm, space, call->kind == GC_P2P_BATCH);
    gc_span_close(&comm->timers[GC_SETUPS], &span);
    return status;
}

static inline gpucoll_status_t dispatch_on_host(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    const gpucoll_status_t status = comm->routes[GC_HOST].engine ? GPUCOLL_OK
                                    : request                    ? set_route_up(comm, GC_HOST, call)
                                              : gc_setup_route(comm, GC_HOST, call->kind == GC_P2P_BATCH);

    if (status)
        return status;
    if (request && !call->is_p2p)
        gc_calls_detach_next(&comm->journal.calls[GC_HOST_CALLS]);
    if (call->is_p2p)
        count_messages(comm, GC_HOST, call);
    else
        journal_call(comm, GC_HOST_CALLS, call);
    return raise_unless_refused(comm, request ? start(comm, GC_HOST, call, 0, request)
                                              : gc_host_queue_run(&comm->host, call));
}

/* The worker times the calls that have a request, on the same timer. */
static __attribute__((noinline)) gpucoll_status_t time_on_host(gpucoll_comm_t comm, struct gc_call *call)
{
    struct gc_span span;
    gpucoll_status_t status;

    gc_host_queue_drain(&comm->host);
    span = gc_call_span_open(&comm->timers[GC_HOST_CALLS], call, comm->site);
    status = dispatch_on_host(comm, call, NULL);
    gc_span_close(&comm->timers[GC_HOST_CALLS], &span);
    return status;
}

static gpucoll_status_t check_capture(gpucoll_comm_t comm, const struct gc_call *call)
{
    const struct gc_route *route = &comm->routes[GC_DEVICE];
    const char *name = gc_kinds[call->kind].name;

    if (!route->threaded || (route->engine && gc_engine_blocks(route->engine, call->kind)))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s: a graph cannot capture the route %s, whose thread may not call MPI.\n"
                       "Start MPI with MPI_THREAD_MULTIPLE, or let gpucoll_init start it.",
                       name, route->name);
    if (!route->engine)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s: a route cannot be set up while its stream is being captured.\n"
                       "Call gpucoll_comm_prepare before the capture.",
                       name);
    if (comm->device.log.complete && !comm->device.log.kernels)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s: a graph's calls over NCCL are compared by gpucoll's own GPU kernels, which could not be "
                       "loaded.\nRun with GPUCOLL_LOG=info to see why.",
                       name);
    return GPUCOLL_OK;
}

static inline void journal_on_device(gpucoll_comm_t comm, const struct gc_call *call)
{
    if (call->kind == GC_P2P_BATCH) {
        gc_calls_note_message(&comm->journal.calls[GC_DEVICE_CALLS]);
        count_messages(comm, GC_DEVICE, call);
    } else if (!call->captured) { /* a graph's calls run when it is launched, which we do not see */
        journal_call(comm, GC_DEVICE_CALLS, call);
    }
}

/* Set the route up if need be, and see that it can take `call` now. It sets call->captured. */
static inline gpucoll_status_t admit_to_device(gpucoll_comm_t comm, struct gc_call *call, uint64_t *capture)
{
    const struct gc_route *route = &comm->routes[GC_DEVICE];
    gpucoll_status_t status = gc_gpu_capture(call->stream, gc_kinds[call->kind].name, &call->captured, capture);

    if (!status && call->captured)
        status = check_capture(comm, call);
    if (!status)
        status = route->engine ? gc_stream_order_check(&comm->device) : set_route_up(comm, GC_DEVICE, call);
    if (!status && !gc_engine_runs(route->engine, call->kind))
        status = gc_route_refuse_kind(route, call->kind);
    return gc_comm_refuse(comm, status);
}

gpucoll_status_t gc_dispatch_can_group(gpucoll_comm_t comm, struct gc_call *calls, size_t count, bool *can)
{
    const struct gc_route *route = &comm->routes[GC_DEVICE];
    gpucoll_status_t status = GPUCOLL_OK;
    bool pushed;

    if (!route->engine && (status = gc_gpu_enter(&comm->gpu, &pushed)) == GPUCOLL_OK) {
        status = admit_to_device(comm, calls, &(uint64_t){0});
        gc_gpu_leave(pushed);
    }
    /* A worker keeps a copy of one call only, and has work only if the engine may block. */
    *can = !status && route->engine->flush && !route->engine->blocking;
    for (size_t i = 0; *can && i < count; i++)
        *can = gc_engine_runs(route->engine, calls[i].kind);
    return status;
}

static gpucoll_status_t dispatch_on_device(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    uint64_t capture = 0;
    const gpucoll_status_t status = admit_to_device(comm, call, &capture);

    if (status)
        return status;
    journal_on_device(comm, call);
    for (size_t i = 0; !call->captured && i < gc_call_member_count(call); i++)
        journal_on_device(comm, &call->members[i]);
    if (!request || call->captured)
        gc_host_queue_drain(&comm->deferred);
    return raise_unless_refused(comm, request ? start(comm, GC_DEVICE, call, capture, request)
                                              : gc_stream_order_run(&comm->device, call, comm->site, capture, NULL));
}

static inline void sign(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space)
{
    call->regions = comm->regions[space];
    call->signature =
        gc_call_sign(call, call->regions && comm->settings.symmetric ? gc_symmetric_extent(call, comm->team.size)
                                                                     : gc_call_extent(call));
    if (!gc_is_common(call->type, call->op) && gc_call_reduces(call))
        gc_call_simplify(call);
    if (call->op != GPUCOLL_SUM && comm->settings.mpi_arithmetic)
        call->op = gc_op_keeping_nan(call->type, call->op);
}

gpucoll_status_t gc_dispatch(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space, gpucoll_request_t *request)
{
    gpucoll_status_t status;
    bool pushed;

    if (gc_nvtx_attached)
        gc_nvtx_push(gc_kinds[call->kind].name);
    call->is_p2p = call->kind == GC_P2P_BATCH;
    sign(comm, call, space);
    for (size_t i = 0; i < gc_call_member_count(call); i++)
        sign(comm, &call->members[i], space);
    if (space == GC_HOST) {
        status = comm->is_timed && !request ? time_on_host(comm, call) : dispatch_on_host(comm, call, request);
    } else if ((status = gc_gpu_enter(&comm->gpu, &pushed)) == GPUCOLL_OK) {
        status = dispatch_on_device(comm, call, request);
        gc_gpu_leave(pushed);
    }
    if (gc_nvtx_attached)
        gc_nvtx_pop();
    return status;
}

gpucoll_status_t gc_dispatch_observed(gpucoll_comm_t comm, struct gc_call *call)
{
    bool pushed;
    gpucoll_status_t status = gc_gpu_enter(&comm->gpu, &pushed);

    call->signature = gc_call_sign(call, call->count);
    if (!status)
        status = gc_stream_order_announce(&comm->device, call, comm->site);
    if (!status)
        journal_on_device(comm, call);
    gc_gpu_leave(pushed);
    return raise_unless_refused(comm, status);
}
