/* The even collectives. Each describes its call; checking, ordering and routing stand once, behind submit(). */
#include "collectives/submit.h"
#include "runtime/nvtx.h"

static inline gpucoll_status_t check_memory(gpucoll_comm_t comm, const struct gc_call *call, enum gc_space space)
{
    const struct gc_shape shape = gc_call_shape(call, comm->team.rank, comm->team.size);
    const char *name = gc_kinds[call->kind].name;
    gpucoll_status_t status = GPUCOLL_OK;

    if (shape.block && shape.sends)
        status = gc_pointers_check(&comm->pointers, &comm->gpu, space, call->send, name, "send");
    if (shape.block && shape.receives && !status)
        status = gc_pointers_check(&comm->pointers, &comm->gpu, space, call->recv, name, "recv");
    return status;
}

gpucoll_status_t gc_admit_buffer(gpucoll_comm_t comm, enum gc_space space, const char *function, const char *name,
                                 const void *buffer, gpucoll_type_t type, size_t bytes)
{
    const gpucoll_status_t status = gc_call_check_buffer(function, name, buffer, type, bytes);

    return status || bytes == 0 || comm->gpu.ordinal < 0
               ? status
               : gc_pointers_check(&comm->pointers, &comm->gpu, space, buffer, function, name);
}

/* Anything but a refusal leaves the ranks out of step. */
static inline gpucoll_status_t judge(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (!status || status == GPUCOLL_ERR_ARGUMENT || status == GPUCOLL_ERR_UNAVAILABLE)
        return status;
    return gc_health_raise(&comm->health, status);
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
    request->number = atomic_load_explicit(&comm->journal.calls[space].started, memory_order_relaxed);
    if (space == GC_HOST) {
        request->transfers.count = 0;
        status = gc_transfers_append(&request->transfers, call->transfers, call->transfer_count);
        request->call.transfers = request->transfers.items;
    }
    if (!status)
        status = space == GC_HOST ? gc_host_order_start(&comm->host, request)
                                  : gc_device_order_run(&comm->device, call, capture, request);
    if (status)
        gc_request_drop(&comm->requests, request);
    else
        *result = request;
    return status;
}

static void count_messages(struct gc_ledger *ledger, const struct gc_call *call)
{
    if (call->captured)
        atomic_store(&ledger->incomplete, true);
    for (int i = 0; i < call->transfer_count; i++)
        gc_ledger_count(ledger, call->transfers[i].peer, call->transfers[i].sends);
}

static inline gpucoll_status_t submit_to_host(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    const gpucoll_status_t status =
        comm->routes[GC_HOST].engine ? GPUCOLL_OK : gc_comm_open_route(comm, GC_HOST, call->kind == GC_EXCHANGE);

    if (status)
        return status;
    call->uncounted = call->kind == GC_EXCHANGE;
    if (request && !call->uncounted)
        gc_calls_detach_next(&comm->journal.calls[GC_HOST_CALLS]);
    if (call->uncounted)
        count_messages(&comm->journal.ledgers[GC_HOST], call);
    else
        gc_journal_start(&comm->journal, GC_HOST_CALLS, call->signature);
    return judge(comm, request ? start(comm, GC_HOST, call, 0, request) : gc_host_order_run(&comm->host, call));
}

static gpucoll_status_t check_capture(const struct gc_route *route, const struct gc_call *call)
{
    const char *name = gc_kinds[call->kind].name;

    if (!route->threaded)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s: a graph cannot capture the route %s, whose thread may not call MPI.\n"
                       "Start MPI with MPI_THREAD_MULTIPLE, or let gpucoll_init start it.",
                       name, route->name);
    if (!route->engine)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "%s: a route cannot be set up while its stream is being captured.\n"
                       "Call gpucoll_comm_prepare before the capture.",
                       name);
    return GPUCOLL_OK;
}

static gpucoll_status_t submit_in_context(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    const struct gc_route *route = &comm->routes[GC_DEVICE];
    uint64_t capture = 0;
    gpucoll_status_t status = gc_gpu_capture(call->stream, gc_kinds[call->kind].name, &call->captured, &capture);

    if (!status && call->captured)
        status = check_capture(route, call);
    if (!status)
        status = route->engine ? gc_device_order_check(&comm->device)
                               : gc_comm_open_route(comm, GC_DEVICE, call->kind == GC_EXCHANGE);
    if (status)
        return gc_comm_refuse(comm, status);
    if (call->kind == GC_EXCHANGE) {
        gc_calls_note_message(&comm->journal.calls[GC_DEVICE_CALLS]);
        count_messages(&comm->journal.ledgers[GC_DEVICE], call);
    } else if (!call->captured) { /* a graph's calls run when it is launched, which we do not see */
        gc_journal_start(&comm->journal, GC_DEVICE_CALLS, call->signature);
    }
    return judge(comm, request ? start(comm, GC_DEVICE, call, capture, request)
                               : gc_device_order_run(&comm->device, call, capture, NULL));
}

static gpucoll_status_t submit_to_device(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    bool pushed;
    gpucoll_status_t status = gc_gpu_enter(&comm->gpu, &pushed);

    if (!status)
        status = submit_in_context(comm, call, request);
    gc_gpu_leave(pushed);
    return status;
}

static inline gpucoll_status_t route(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                                     gpucoll_request_t *request)
{
    call->signature = gc_call_sign(call);
    call->regions = comm->regions[space];
    if (!gc_is_common(call->type, call->op) && gc_call_reduces(call))
        gc_call_simplify(call);
    return space == GC_HOST ? submit_to_host(comm, call, request) : submit_to_device(comm, call, request);
}

inline gpucoll_status_t gc_dispatch(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                                    gpucoll_request_t *request)
{
    gpucoll_status_t status;

    if (gc_nvtx_attached)
        gc_nvtx_push(gc_kinds[call->kind].name);
    status = route(comm, call, space, request);
    if (gc_nvtx_attached)
        gc_nvtx_pop();
    return status;
}

static gpucoll_status_t submit(gpucoll_comm_t comm, struct gc_call *call, gpucoll_stream_t stream,
                               gpucoll_request_t *request)
{
    enum gc_space space = GC_HOST;
    gpucoll_status_t status = gc_admit(comm, gc_kinds[call->kind].name, stream, request, &space);

    if (!status && !gc_call_is_plain(call, comm->team.size))
        status = gc_call_check(call, comm->team.rank, comm->team.size);
    if (!status && comm->gpu.ordinal >= 0)
        status = check_memory(comm, call, space);
    call->stream = stream;
    return status ? gc_reject(comm, status) : gc_submit(comm, call, space, request);
}

gpucoll_status_t gpucoll_allreduce(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLREDUCE, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_reduce_scatter(const void *send, void *recv, size_t recv_count, gpucoll_type_t type,
                                        gpucoll_op_t op, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                        gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_REDUCE_SCATTER, .send = send, .recv = recv, .count = recv_count, .type = type, .op = op};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_allgather(const void *send, void *recv, size_t send_count, gpucoll_type_t type,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLGATHER, .send = send, .recv = recv, .count = send_count, .type = type};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_broadcast(const void *send, void *recv, size_t count, gpucoll_type_t type, int root,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_BROADCAST, .send = send, .recv = recv, .count = count, .type = type, .root = root};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_barrier(gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_BARRIER};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_reduce(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                int root, gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_REDUCE, .send = send, .recv = recv, .count = count, .type = type, .op = op, .root = root};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_gather(const void *send, void *recv, size_t send_count, gpucoll_type_t type, int root,
                                gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_GATHER, .send = send, .recv = recv, .count = send_count, .type = type, .root = root};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_scatter(const void *send, void *recv, size_t recv_count, gpucoll_type_t type, int root,
                                 gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_SCATTER, .send = send, .recv = recv, .count = recv_count, .type = type, .root = root};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_alltoall(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_comm_t comm,
                                  gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLTOALL,
                           .send = send,
                           .recv = recv,
                           .count = count,
                           .type = type,
                           .swaps = count > 0 && send == recv};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_scan(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                              gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_SCAN, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request);
}

gpucoll_status_t gpucoll_exscan(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_EXSCAN, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request);
}
