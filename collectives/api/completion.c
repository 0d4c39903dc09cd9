/* Waiting for requests and streams. */
#include "collectives/core/comm.h"

static gpucoll_status_t no_address(const char *function, const char *argument)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL.\nPass the address of a variable.", function, argument);
}

static gpucoll_status_t in_capture(const char *function, const char *what)
{
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: %s a graph capture, in which nothing runs.\n"
                   "Within a capture, join a device request to its stream with gpucoll_stream_wait.",
                   function, what);
}

/* Free the request, unless `status` is a refusal. */
static gpucoll_status_t retire(gpucoll_request_t *request, gpucoll_status_t status)
{
    gpucoll_comm_t comm = (*request)->comm;

    if (status == GPUCOLL_ERR_ARGUMENT)
        return status;
    if (!comm && (*request)->outcome)
        status = gc_fail((*request)->outcome, "the request's communicator had a fault before it was destroyed.");
    gc_request_drop(comm ? &comm->requests : NULL, *request);
    *request = NULL;
    return status;
}

static gpucoll_status_t poll_device(gpucoll_request_t request, const char *function, bool block, bool *done)
{
    gpucoll_comm_t comm = request->comm;
    gpucoll_status_t status;
    bool pushed;

    if (request->call.captured)
        return in_capture(function, "request belongs to");
    if (block)
        gc_host_queue_wait(&comm->deferred, request);
    else if (!(*done = gc_host_queue_is_done(&comm->deferred, request)))
        return GPUCOLL_OK;
    status = gc_fault_check(&comm->fault);
    if (status)
        return status;
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = block ? gc_stream_order_wait(&comm->device, &request->goal)
                       : gc_stream_order_test(&comm->device, &request->goal, done);
    gc_gpu_leave(pushed);
    return status;
}

static gpucoll_status_t wait_on_host(gpucoll_request_t request, const char *function)
{
    gpucoll_comm_t comm = request->comm;

    if (!comm)
        return GPUCOLL_OK;
    if (!request->call.captured)
        gc_calls_join(&comm->journal.calls[request->space], request->number);
    if (request->space == GC_DEVICE)
        return poll_device(request, function, true, NULL);
    gc_host_queue_wait(&comm->host, request);
    return gc_fault_check(&comm->fault);
}

gpucoll_status_t gpucoll_test(gpucoll_request_t *request, int *done)
{
    gpucoll_status_t status = GPUCOLL_OK;
    gpucoll_comm_t comm;
    bool ended = true;

    if (!request || !done)
        return no_address(__func__, request ? "done" : "request");
    comm = *request ? (*request)->comm : NULL;
    if (comm && (*request)->space == GC_DEVICE)
        status = poll_device(*request, __func__, false, &ended);
    else if (comm && (ended = gc_host_queue_is_done(&comm->host, *request)))
        status = gc_fault_check(&comm->fault);
    if (comm && !ended)
        gc_poll(&comm->fault);
    if (*request && (ended || status))
        status = retire(request, status);
    *done = !*request;
    return status;
}

gpucoll_status_t gpucoll_wait(gpucoll_request_t *request)
{
    if (!request)
        return no_address(__func__, "request");
    return *request ? retire(request, wait_on_host(*request, __func__)) : GPUCOLL_OK;
}

static gpucoll_status_t hold_stream(gpucoll_request_t request, gpucoll_stream_t stream, const char *function)
{
    gpucoll_comm_t comm = request->comm;
    gpucoll_status_t status;
    bool captured;

    /* A stream must not wait for what only this thread can advance: the program may go on to wait for that stream. */
    if (request->space == GC_DEVICE) {
        gc_host_queue_wait(&comm->deferred, request);
        status = gc_fault_check(&comm->fault);
        return status ? status : gc_stream_order_join(&comm->device, request, stream);
    }
    status = gc_gpu_capture(stream, function, &captured, &(uint64_t){0});
    if (status)
        return status;
    /* A graph would replay the wait long after the request is gone. */
    return captured || !comm->gpu.has_memops || !comm->routes[GC_HOST].threaded
               ? wait_on_host(request, function)
               : gc_host_queue_hold(&comm->host, request, stream);
}

gpucoll_status_t gpucoll_stream_wait(gpucoll_request_t *request, gpucoll_stream_t stream)
{
    enum gc_space space = GC_HOST;
    gpucoll_status_t status;
    gpucoll_comm_t comm;
    bool pushed;

    if (!request)
        return no_address(__func__, "request");
    if (!*request)
        return GPUCOLL_OK;
    comm = (*request)->comm;
    status = comm ? gc_comm_space(comm, stream, __func__, &space) : GPUCOLL_OK;
    if (status || space == GC_HOST)
        return retire(request, status ? status : wait_on_host(*request, __func__));
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = hold_stream(*request, stream, __func__);
    gc_gpu_leave(pushed);
    return retire(request, status ? status : gc_fault_check(&comm->fault));
}

gpucoll_status_t gpucoll_sync(gpucoll_comm_t comm, gpucoll_stream_t stream)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    enum gc_space space = GC_HOST;
    bool pushed, captured = false;

    if (!status)
        status = gc_comm_refuse(comm, gc_group_check_empty(&comm->group, __func__));
    if (!status)
        status = gc_comm_space(comm, stream, __func__, &space);
    if (status)
        return status;
    if (space == GC_HOST) {
        gc_calls_join_all(&comm->journal.calls[GC_HOST_CALLS]);
        gc_host_queue_drain(&comm->host);
        return gc_fault_check(&comm->fault);
    }
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = gc_gpu_capture(stream, __func__, &captured, &(uint64_t){0});
    if (!status)
        status = captured ? in_capture(__func__, "stream is in") : gc_stream_order_sync(&comm->device, stream);
    gc_gpu_leave(pushed);
    return status;
}
