/* Send and receive. */
#include "collectives/api/submit.h"

/* One end of a message, as the program gives it. */
struct message {
    const void *buffer;
    size_t count;
    int peer;
};

static gpucoll_status_t add_message(gpucoll_comm_t comm, const char *function, struct gc_call *call,
                                    struct message message, bool sends)
{
    ptrdiff_t bytes;

    if (message.peer == GPUCOLL_NO_PEER)
        return GPUCOLL_OK;
    if (message.peer < 0 || message.peer >= comm->team.size)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: %s (%d) is out of range.\nPass a rank from 0 to %d, or GPUCOLL_NO_PEER.", function,
                       sends ? "to" : "from", message.peer, comm->team.size - 1);
    if (__builtin_mul_overflow(message.count, gc_types[call->type].size, &bytes))
        return gc_call_overflow(function, message.count, call->type);
    call->transfers[call->transfer_count++] = (struct gc_transfer){
        (char *)message.buffer, (size_t)bytes, gc_call_tag(call, message.count), message.peer, .sends = sends};
    return gc_admit_buffer(comm, call->stream, function, sends ? "send" : "recv", message.buffer, call->type,
                           (size_t)bytes);
}

static gpucoll_status_t post(const char *function, struct message out, struct message in, gpucoll_type_t type,
                             gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request, gc_site caller)
{
    struct gc_transfer transfers[2] = {0};
    struct gc_call call = {GC_P2P_BATCH, type, .transfers = transfers, .stream = stream};
    enum gc_space space = GC_HOST;
    gpucoll_status_t status = gc_admit(comm, function, caller, stream, request, &space);

    if (!status)
        status = gc_call_check_form(&call, function, comm->team.size);
    if (!status)
        status = add_message(comm, function, &call, out, true);
    if (!status)
        status = add_message(comm, function, &call, in, false);
    if (!status && call.transfer_count == 2 && gc_transfers_overlap(&transfers[0], &transfers[1]))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: send (%p) and recv (%p) overlap.\nUse separate buffers.", function,
                         out.buffer, in.buffer);
    if (!status && !comm->group.depth)
        status = gc_group_arrange(&call, comm->team.rank, comm->team.size);
    return status ? gc_reject(comm, status) : gc_submit(comm, &call, space, request);
}

static const struct message no_message = {.peer = GPUCOLL_NO_PEER};

gpucoll_status_t gpucoll_send(const void *send, size_t count, gpucoll_type_t type, int to, gpucoll_comm_t comm,
                              gpucoll_stream_t stream, gpucoll_request_t *request)
{
    return post("send", (struct message){send, count, to}, no_message, type, comm, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_recv(void *recv, size_t count, gpucoll_type_t type, int from, gpucoll_comm_t comm,
                              gpucoll_stream_t stream, gpucoll_request_t *request)
{
    return post("recv", no_message, (struct message){recv, count, from}, type, comm, stream, request, GC_CALLER);
}

gpucoll_status_t gpucoll_sendrecv(const void *send, size_t send_count, int to, void *recv, size_t recv_count, int from,
                                  gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                  gpucoll_request_t *request)
{
    return post("sendrecv", (struct message){send, send_count, to}, (struct message){recv, recv_count, from}, type,
                comm, stream, request, GC_CALLER);
}
