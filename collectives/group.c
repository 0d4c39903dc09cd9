/* Sends and receives, and groups of calls. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "collectives/submit.h"

/* An all-reduce travels with its neighbours if two more copies of it cost less than a call of its own. */
static const size_t fused_max[GC_SPACE_COUNT] = {[GC_HOST] = 4 << 10, [GC_DEVICE] = 256 << 10};

enum { FUSED_TOTAL_MAX = 1 << 20 }; /* fits in any workspace */

gpucoll_status_t gc_group_check_empty(const struct gc_group *group, const char *function)
{
    if (!group->begun)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "%s: a group is open, and its calls have not run.\nCall gpucoll_group_end first.", function);
}

void gc_group_free(struct gc_group *group)
{
    free(group->messages.items);
    free(group->lists.items);
    free(group->calls);
}

gpucoll_status_t gc_reject(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (comm && comm->group.depth && !comm->group.refusal) {
        comm->group.refusal = status;
        snprintf(comm->group.reason, sizeof comm->group.reason, "%s", gpucoll_last_error());
    }
    return gc_comm_refuse(comm, status);
}

static gpucoll_status_t keep(struct gc_group *group, const struct gc_call *call)
{
    if (call->kind == GC_EXCHANGE)
        return gc_transfers_append(&group->messages, call->transfers, call->transfer_count);
    if (group->count == group->room) {
        const size_t room = 2 * group->room + 16;
        struct gc_call *calls = realloc(group->calls, room * sizeof *calls);

        if (!calls)
            return gc_fail_errno(ENOMEM, "add a call to a group");
        group->calls = calls;
        group->room = room;
    }
    group->calls[group->count++] = *call;
    return gc_transfers_append(&group->lists, call->transfers, call->transfer_count);
}

gpucoll_status_t gc_group_add(gpucoll_comm_t comm, const struct gc_call *call, enum gc_space space,
                              const gpucoll_request_t *request)
{
    struct gc_group *group = &comm->group;
    const char *name = gc_kinds[call->kind].name;
    gpucoll_status_t status;

    if (request)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT,
                         "%s: request is not NULL within a group.\nGet one for the whole group from gpucoll_group_end.",
                         name);
    else if (group->begun && (space != group->space || (space == GC_DEVICE && call->stream != group->stream)))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT,
                         "%s: stream is not that of the group's first call.\nUse one group for each stream.", name);
    else
        status = keep(group, call);
    if (status)
        return gc_reject(comm, status);
    group->begun = true;
    group->space = space;
    group->stream = call->stream;
    return GPUCOLL_OK;
}

/* Sort the messages of `call`, and check that those from this rank to itself pair up. */
static gpucoll_status_t arrange(gpucoll_comm_t comm, const struct gc_call *call)
{
    const struct gc_transfer *list = call->transfers;
    int own = 0, sent = 0;
    bool paired;

    gc_transfers_sort(call->transfers, call->transfer_count, comm->team.rank, comm->team.size);
    for (; own < call->transfer_count && list[own].peer == comm->team.rank; own++)
        sent += list[own].sends;
    paired = own == 2 * sent;
    for (int i = 0; paired && i < sent; i++)
        paired = list[i].tag == list[sent + i].tag && !gc_transfers_overlap(&list[i], &list[sent + i]);
    if (paired)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "sendrecv: the sends of rank %d to itself do not match its receives.\n"
                   "Give each a receive of the same count and type into another buffer, in the same call or group.",
                   comm->team.rank);
}

/* Turn `call` into one that also stands for the all-reduces after it that can travel with it. Returns how many in all.
 */
static size_t fuse(gpucoll_comm_t comm, struct gc_call *call, size_t left)
{
    struct gc_call fused = {GC_FUSED, call->type, call->op, .stream = call->stream};
    size_t count = 0, total = 0;

    comm->list.count = 0;
    for (const struct gc_call *next = call; count < left; count++, next++) {
        const size_t bytes = gc_call_block(next);
        const struct gc_transfer pair[] = {{(char *)next->send, bytes, .sends = true}, {next->recv, .bytes = bytes}};

        total += bytes;
        if (next->kind != GC_ALLREDUCE || next->type != call->type || next->op != call->op ||
            bytes > fused_max[comm->group.space] || total > FUSED_TOTAL_MAX ||
            gc_transfers_append(&comm->list, pair, 2))
            break;
        gc_call_hash(&fused, next->count);
    }
    if (count < 2)
        return 1;
    fused.transfers = comm->list.items;
    fused.transfer_count = comm->list.count;
    *call = fused;
    return count;
}

/* Calls run in order, so the request of the last stands for them all. */
static gpucoll_status_t dispatch_next(gpucoll_comm_t comm, struct gc_call *call, gpucoll_request_t *request)
{
    if (request && *request) {
        gc_request_drop(&comm->requests, *request);
        *request = NULL;
    }
    return gc_dispatch(comm, call, comm->group.space, request);
}

static gpucoll_status_t run_group(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    struct gc_group *group = &comm->group;
    struct gc_call exchange = {GC_EXCHANGE, .transfers = group->messages.items, .transfer_count = group->messages.count,
                               .stream = group->stream};
    gpucoll_status_t status = gc_comm_refuse(comm, arrange(comm, &exchange));
    int listed = 0;

    if (!status && (exchange.transfer_count > 0 || group->count == 0))
        status = dispatch_next(comm, &exchange, request);
    for (size_t done = 0; !status && done < group->count;) {
        struct gc_call *call = &group->calls[done];

        if (gc_call_is_list(call))
            call->transfers = group->lists.items + listed;
        listed += call->transfer_count;
        done += fuse(comm, call, group->count - done);
        status = dispatch_next(comm, call, request);
    }
    return status;
}

gpucoll_status_t gpucoll_group_start(gpucoll_comm_t comm)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);

    if (!status)
        comm->group.depth++;
    return status;
}

gpucoll_status_t gpucoll_group_end(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    struct gc_group *group;

    if (request)
        *request = NULL;
    if (status)
        return status;
    group = &comm->group;
    if (group->depth == 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: no group is open.\nCall it once for each gpucoll_group_start.",
                       __func__);
    if (--group->depth > 0)
        return GPUCOLL_OK;
    if (group->refusal)
        status = gc_fail(group->refusal, "%s: the group was dropped, since %s", __func__, group->reason);
    else if (group->begun)
        status = run_group(comm, request);
    group->refusal = GPUCOLL_OK;
    group->begun = false;
    group->count = 0;
    group->messages.count = group->lists.count = 0;
    return status;
}

/* One end of a message, as the program gives it. */
struct message {
    const void *buffer;
    size_t count;
    int peer;
};

static gpucoll_status_t add_message(gpucoll_comm_t comm, enum gc_space space, const char *function,
                                    struct gc_call *call, struct message message, bool sends)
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
    return gc_admit_buffer(comm, space, function, sends ? "send" : "recv", message.buffer, call->type, (size_t)bytes);
}

static gpucoll_status_t post(const char *function, struct message out, struct message in, gpucoll_type_t type,
                             gpucoll_comm_t comm, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    struct gc_transfer transfers[2];
    struct gc_call call = {GC_EXCHANGE, type, .transfers = transfers, .stream = stream};
    enum gc_space space = GC_HOST;
    gpucoll_status_t status = gc_admit(comm, function, stream, request, &space);

    if (!status)
        status = gc_call_check_form(&call, function, comm->team.size);
    if (!status)
        status = add_message(comm, space, function, &call, out, true);
    if (!status)
        status = add_message(comm, space, function, &call, in, false);
    if (!status && call.transfer_count == 2 && gc_transfers_overlap(&transfers[0], &transfers[1]))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: send (%p) and recv (%p) overlap.\nUse separate buffers.", function,
                         out.buffer, in.buffer);
    if (!status && !comm->group.depth)
        status = arrange(comm, &call);
    return status ? gc_reject(comm, status) : gc_submit(comm, &call, space, request);
}

static const struct message no_message = {.peer = GPUCOLL_NO_PEER};

gpucoll_status_t gpucoll_send(const void *send, size_t count, gpucoll_type_t type, int to, gpucoll_comm_t comm,
                              gpucoll_stream_t stream, gpucoll_request_t *request)
{
    return post("send", (struct message){send, count, to}, no_message, type, comm, stream, request);
}

gpucoll_status_t gpucoll_recv(void *recv, size_t count, gpucoll_type_t type, int from, gpucoll_comm_t comm,
                              gpucoll_stream_t stream, gpucoll_request_t *request)
{
    return post("recv", no_message, (struct message){recv, count, from}, type, comm, stream, request);
}

gpucoll_status_t gpucoll_sendrecv(const void *send, size_t send_count, int to, void *recv, size_t recv_count, int from,
                                  gpucoll_type_t type, gpucoll_comm_t comm, gpucoll_stream_t stream,
                                  gpucoll_request_t *request)
{
    return post("sendrecv", (struct message){send, send_count, to}, (struct message){recv, recv_count, from}, type,
                comm, stream, request);
}
