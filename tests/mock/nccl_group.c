/*
 * The mock NCCL: groups. A call outside any is a group of its own.
 *
 * A group that has ended first does all that needs other ranks, for all its communicators together. Then it launches,
 * in the order in which it met them. A non-blocking group gives ncclInProgress, and its work reaches the streams only
 * at the second ncclCommGetAsyncError after it.
 *
 * One thread at a time advances a group, having claimed it under `lock`.
 */
#include <stdlib.h>

#include "tests/mock/nccl_comm.h"

enum { COMMS_MAX = 128 };

struct group {
    gc_ncclComm_t comms[COMMS_MAX];
    int count;
    int error; /* of any of its calls, which drops them all */
    int polls;
    bool simulated, launched, claimed;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int depth;
static _Thread_local struct group *open_group;

static int prepare_comm(gc_ncclComm_t comm, bool simulated)
{
    int result;

    if (comm->joining && (result = team_poll(&comm->team)))
        return result;
    comm->joining = false;
    if ((result = make_children(comm)) || (result = team_await_windows(&comm->team)))
        return result;
    if (comm->pending)
        return connect_pending(comm, simulated);
    return comm->finalized && !is_idle(comm) ? GC_ncclInProgress : 0;
}

static int prepare(struct group *group)
{
    int result = 0;

    for (int i = 0; i < group->count; i++) {
        const int own = prepare_comm(group->comms[i], group->simulated);

        if (own == GC_ncclInProgress && group->comms[i]->ending)
            return INTERNAL_ERROR;
        if (own && own != GC_ncclInProgress)
            return own;
        result = own ? own : result;
    }
    return result;
}

static bool is_blocking(const struct group *group)
{
    return group->comms[0]->blocking;
}

static int launch(struct group *group)
{
    int error = 0;

    group->launched = true;
    /* Only a blocking communicator heeds that a group is simulated. */
    if (group->simulated && is_blocking(group))
        return 0;
    for (int i = 0; !error && i < group->count; i++)
        if (group->comms[i]->pending)
            error = launch_pending(group->comms[i]);
    return error;
}

static int advance(struct group *group)
{
    int result;

    if (!group->launched && ((result = prepare(group)) || (result = launch(group))))
        return result;
    if (is_blocking(group) || !number_from("MOCK_NCCL_SLOW_LAUNCH", 0))
        return 0;
    for (int i = 0; i < group->count; i++)
        if (!driver->passed(group->comms[i]->order))
            return GC_ncclInProgress;
    return 0;
}

static void drop_work(gc_ncclComm_t comm)
{
    drop_children(comm);
    free(comm->pending);
    comm->pending = NULL;
}

static struct group *claim(gc_ncclComm_t comm)
{
    pthread_mutex_lock(&lock);

    struct group *group = comm->group && !comm->group->claimed ? comm->group : NULL;

    if (group)
        group->claimed = true;
    pthread_mutex_unlock(&lock);
    return group;
}

/* Give up the claim. Any result but ncclInProgress finishes the group. */
static int release(struct group *group, int result)
{
    pthread_mutex_lock(&lock);
    group->claimed = false;
    if (result != GC_ncclInProgress) {
        for (int i = 0; i < group->count; i++) {
            drop_work(group->comms[i]);
            group->comms[i]->error = result;
            group->comms[i]->group = NULL;
        }
        free(group);
    }
    pthread_mutex_unlock(&lock);
    return result;
}

/* The real NCCL has a thread for each group, so a program may wait for one that needs its others to go on. */
static void prepare_others(pthread_t thread)
{
    for (gc_ncclComm_t comm = comms; comm; comm = comm->next) {
        struct group *group = comm->group && pthread_equal(comm->thread, thread) ? claim(comm) : NULL;

        if (group) {
            const int result = group->launched ? 0 : prepare(group);

            release(group, result ? result : GC_ncclInProgress);
        }
    }
}

int group_poll(gc_ncclComm_t comm)
{
    struct group *group = claim(comm);

    if (!group)
        return comm->group ? GC_ncclInProgress : comm->error;
    if (group->polls++ == 0)
        return release(group, GC_ncclInProgress);

    const int result = release(group, advance(group));

    if (result == GC_ncclInProgress)
        prepare_others(comm->thread);
    return result;
}

/* A caller that blocks in the group returns first. */
void group_abort(gc_ncclComm_t comm)
{
    while (comm->group) {
        struct group *group = claim(comm);

        if (group)
            release(group, INTERNAL_ERROR);
        else
            sleep_ns(200000);
    }
}

static int run(struct group *group)
{
    const bool blocking = is_blocking(group);
    int result = GC_ncclInProgress;

    group->claimed = true;
    for (int i = 0; i < group->count; i++) {
        group->comms[i]->thread = pthread_self();
        group->comms[i]->group = group;
    }
    for (int i = 0; i < group->count; i++)
        if (group->comms[i]->pending)
            stall_if_told("ncclGroupEnd");
    while (blocking && (result = advance(group)) == GC_ncclInProgress)
        sleep_ns(200000);
    return release(group, result);
}

void group_start(void)
{
    if (depth++ == 0)
        open_group = zeroed(sizeof *open_group);
}

int group_add(gc_ncclComm_t comm)
{
    struct group *group = open_group;

    for (int i = 0; i < group->count; i++)
        if (group->comms[i] == comm)
            return 0;
    if (group->count == COMMS_MAX)
        crash("more than %d communicators in one group", COMMS_MAX);
    if (group->count > 0 && is_blocking(group) != comm->blocking)
        return misuse(INVALID_ARGUMENT, "an NCCL group with blocking and non-blocking communicators");
    group->comms[group->count++] = comm;
    return 0;
}

int group_end(int error)
{
    struct group *group = open_group;

    group->error = group->error ? group->error : error;
    if (--depth > 0)
        return error;
    open_group = NULL;
    if (group->count > 0 && !group->error)
        return run(group);
    for (int i = 0; i < group->count; i++)
        drop_work(group->comms[i]);
    error = group->error;
    free(group);
    return error;
}

int ncclGroupStart(void)
{
    group_start();
    return 0;
}

int ncclGroupEnd(void)
{
    return depth > 0 ? group_end(0) : misuse(INVALID_USAGE, "ncclGroupEnd outside a group");
}

int ncclGroupSimulateEnd(gc_ncclSimInfo_t *info)
{
    if (depth != 1 || info->magic != 0x74685283)
        return misuse(INVALID_USAGE, "ncclGroupSimulateEnd outside a group, or with a struct that was not initialised");

    gc_ncclComm_t comm = open_group->comms[0];

    open_group->simulated = true;
    if (open_group->count == 1 && comm->blocking && comm->pending && comm->pending->count == 1)
        algorithm_of(comm, &comm->pending->transfers->shape, &info->estimatedTime);
    return group_end(0);
}
