/* The collectives in which every rank has the same count. Each describes its call, and hands it on. */
#include "collectives/api/submit.h"

static inline gpucoll_status_t check_memory(gpucoll_comm_t comm, const struct gc_call *call, gpucoll_stream_t stream)
{
    const struct gc_shape shape = gc_call_shape(call, comm->team.rank, comm->team.size);
    const char *name = gc_kinds[call->kind].name;
    gpucoll_status_t status = GPUCOLL_OK;

    if (shape.block && shape.sends)
        status = gc_admit_memory(comm, stream, name, "send", call->send);
    if (shape.block && shape.receives && !status)
        status = gc_admit_memory(comm, stream, name, "recv", call->recv);
    return status;
}

static gpucoll_status_t submit(gpucoll_comm_t comm, struct gc_call *call, gpucoll_stream_t stream,
                               gpucoll_request_t *request, gc_site caller)
{
    enum gc_space space = GC_HOST;
    gpucoll_status_t status = gc_admit(comm, gc_kinds[call->kind].name, caller, stream, request, &space);

    if (!status && !gc_call_is_plain(call, comm->team.size))
        status = gc_call_check(call, comm->team.rank, comm->team.size);
    if (!status && comm->gpu.ordinal >= 0)
        status = check_memory(comm, call, stream);
    if (status)
        return gc_reject(comm, status);
    call->stream = stream;
    call->signature = comm->array_layout;
    return gc_submit(comm, call, space, request);
}

gpucoll_status_t gpucoll_allreduce(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLREDUCE, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_reduce_scatter(const void *send, void *recv, size_t recv_count, gpucoll_type_t type,
                                        gpucoll_op_t op, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                        gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_REDUCE_SCATTER, .send = send, .recv = recv, .count = recv_count, .type = type, .op = op};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_allgather(const void *send, void *recv, size_t send_count, gpucoll_type_t type,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLGATHER, .send = send, .recv = recv, .count = send_count, .type = type};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_broadcast(const void *send, void *recv, size_t count, gpucoll_type_t type, int root,
                                   gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_BROADCAST, .send = send, .recv = recv, .count = count, .type = type, .root = root};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_barrier(gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_BARRIER};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_reduce(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                int root, gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_REDUCE, .send = send, .recv = recv, .count = count, .type = type, .op = op, .root = root};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_gather(const void *send, void *recv, size_t send_count, gpucoll_type_t type, int root,
                                gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_GATHER, .send = send, .recv = recv, .count = send_count, .type = type, .root = root};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_scatter(const void *send, void *recv, size_t recv_count, gpucoll_type_t type, int root,
                                 gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {
        .kind = GC_SCATTER, .send = send, .recv = recv, .count = recv_count, .type = type, .root = root};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_alltoall(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_comm_t comm,
                                  gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_ALLTOALL,
                           .send = send,
                           .recv = recv,
                           .count = count,
                           .type = type,
                           .in_place = count > 0 && send == recv};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_scan(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                              gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_SCAN, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_exscan(const void *send, void *recv, size_t count, gpucoll_type_t type, gpucoll_op_t op,
                                gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_call call = {.kind = GC_EXSCAN, .send = send, .recv = recv, .count = count, .type = type, .op = op};

    return submit(comm, &call, stream, request, GC_CALLER);
}
