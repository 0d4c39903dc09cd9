#include "collectives/core/group.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "collectives/core/dispatch.h"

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

void gc_group_spoil(struct gc_group *group, gpucoll_status_t status)
{
    if (group->depth && !group->refusal) {
        group->refusal = status;
        snprintf(group->reason, sizeof group->reason, "%s", gpucoll_last_error());
    }
}

static gpucoll_status_t keep(struct gc_group *group, const struct gc_call *call)
{
    if (call->kind == GC_P2P_BATCH)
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

gpucoll_status_t gc_group_add(struct gc_group *group, const struct gc_call *call, enum gc_space space,
                              const gpucoll_request_t *request)
{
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
        return status;
    group->begun = true;
    group->space = space;
    group->stream = call->stream;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_group_arrange(const struct gc_call *call, int rank, int ranks)
{
    const struct gc_transfer *list = call->transfers;
    int own = 0, sent = 0;
    bool paired;

    gc_transfers_sort(call->transfers, call->transfer_count, rank, ranks);
    for (; own < call->transfer_count && list[own].peer == rank; own++)
        sent += list[own].sends;
    paired = own == 2 * sent;
    for (int i = 0; paired && i < sent; i++)
        paired = list[i].tag == list[sent + i].tag && !gc_transfers_overlap(&list[i], &list[sent + i]);
    if (paired)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "sendrecv: the sends of rank %d to itself do not match its receives.\n"
                   "Give each a receive of the same count and type into another buffer, in the same call or group.",
                   rank);
}

/* Make `call` stand also for the all-reduces after it that can travel with it. Returns how many. */
static size_t fuse(gpucoll_comm_t comm, struct gc_call *call, size_t left)
{
    struct gc_transfer *pairs = comm->list.items + comm->list.count;
    struct gc_call fused = {GC_FUSED, call->type, call->op, .transfers = pairs, .stream = call->stream};
    size_t count = 0, total = 0;

    for (const struct gc_call *next = call; count < left; count++, next++) {
        const size_t bytes = gc_call_block(next);

        total += bytes;
        if (next->kind != GC_ALLREDUCE || next->type != call->type || next->op != call->op ||
            bytes > fused_max[comm->group.space] || total > FUSED_TOTAL_MAX)
            break;
        pairs[fused.transfer_count++] = (struct gc_transfer){(char *)next->send, bytes, .sends = true};
        pairs[fused.transfer_count++] = (struct gc_transfer){next->recv, .bytes = bytes};
        gc_call_hash(&fused, gc_call_extent(next));
    }
    if (count < 2)
        return 1;
    comm->list.count += fused.transfer_count;
    *call = fused;
    return count;
}

/* Give the group's collectives the form in which they run: each list with its transfers, and all-reduces fused. */
static gpucoll_status_t compile(gpucoll_comm_t comm)
{
    struct gc_group *group = &comm->group;
    gpucoll_status_t status;
    size_t kept = 0;
    int listed = 0;

    comm->list.count = 0;
    status = gc_transfers_reserve(&comm->list, (int)gc_min(2 * group->count, INT_MAX));
    for (size_t done = 0; !status && done < group->count;) {
        struct gc_call *call = &group->calls[done];

        if (gc_call_is_list(call))
            call->transfers = group->lists.items + listed;
        listed += call->transfer_count;
        done += fuse(comm, call, group->count - done);
        group->calls[kept++] = *call;
    }
    group->count = kept;
    return status;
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

static gpucoll_status_t dispatch_collectives(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    struct gc_group *group = &comm->group;
    struct gc_call whole = {GC_GROUP, .count = group->count, .members = group->calls, .stream = group->stream};
    gpucoll_status_t status = GPUCOLL_OK;
    bool as_whole = false;

    if (group->space == GC_DEVICE && group->count > 1)
        status = gc_dispatch_can_group(comm, group->calls, group->count, &as_whole);
    if (as_whole)
        return dispatch_next(comm, &whole, request);
    for (size_t i = 0; !status && i < group->count; i++)
        status = dispatch_next(comm, &group->calls[i], request);
    return status;
}

/* The messages stay apart from the collectives, since ranks may group those as they like. */
static gpucoll_status_t dispatch_all(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    struct gc_group *group = &comm->group;
    struct gc_call batch = {GC_P2P_BATCH, .transfers = group->messages.items, .transfer_count = group->messages.count,
                            .stream = group->stream};
    gpucoll_status_t status = gc_comm_refuse(comm, gc_group_arrange(&batch, comm->team.rank, comm->team.size));

    if (!status)
        status = compile(comm);
    if (!status && (batch.transfer_count > 0 || group->count == 0))
        status = dispatch_next(comm, &batch, request);
    return status ? status : dispatch_collectives(comm, request);
}

gpucoll_status_t gc_group_run(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    struct gc_group *group = &comm->group;
    gpucoll_status_t status = GPUCOLL_OK;

    if (group->refusal)
        status = gc_fail(group->refusal, "gpucoll_group_end: the group was dropped, since %s", group->reason);
    else if (group->begun)
        status = dispatch_all(comm, request);
    group->refusal = GPUCOLL_OK;
    group->begun = false;
    group->count = 0;
    group->messages.count = group->lists.count = 0;
    return status;
}
