/* The mock NCCL: making a communicator from another. A shrink is a split that the excluded ranks take no part in. */
#include <stdlib.h>

#include "tests/mock/nccl_comm.h"

enum { NO_COLOR = -1, SHRINK_ABORT = 1 };

struct child {
    struct child *next;
    uint32_t voters; /* a bit for each rank of the parent that takes part */
    struct ballot ballot;
    bool has_voted;
    gc_ncclConfig_t config;
    gc_ncclComm_t comm, *result;
};

/* The ranks of one colour are ordered by key and then by rank, and take the name that the first of them proposed. */
static gc_ncclComm_t count_votes(gc_ncclComm_t parent, const struct child *child, const struct ballot *ballots)
{
    const struct ballot *first = NULL;
    int rank = 0, size = 0;

    for (int i = 0; i < parent->team.size; i++) {
        if (!(child->voters >> i & 1) || ballots[i].color != child->ballot.color)
            continue;
        size++;
        rank += ballots[i].key < child->ballot.key || (ballots[i].key == child->ballot.key && i < parent->team.rank);
        if (!first || ballots[i].key < first->key)
            first = &ballots[i];
    }
    return new_comm(first ? first->name : "", rank, size, parent->device, &child->config);
}

static int make_child(gc_ncclComm_t parent, struct child *child)
{
    struct ballot ballots[TEAM_MAX];

    if (!child->has_voted)
        team_vote(&parent->team, child->voters, &child->ballot);
    child->has_voted = true;
    if (!child->comm) {
        if (!team_collect_votes(&parent->team, child->voters, ballots))
            return GC_ncclInProgress;
        if (child->ballot.color == NO_COLOR)
            return 0;
        child->comm = count_votes(parent, child, ballots);
    }
    return team_poll(&child->comm->team);
}

int make_children(gc_ncclComm_t parent)
{
    for (struct child *child; (child = parent->children) != NULL; free(child)) {
        const int result = make_child(parent, child);

        if (result)
            return result;
        __atomic_store_n(child->result, child->comm, __ATOMIC_RELEASE);
        parent->children = child->next;
    }
    return 0;
}

void drop_children(gc_ncclComm_t parent)
{
    for (struct child *child; (child = parent->children) != NULL; free(child)) {
        parent->children = child->next;
        if (child->comm)
            team_leave(&child->comm->team);
    }
}

static int split(const char *function, gc_ncclComm_t parent, struct child wanted, const gc_ncclConfig_t *config)
{
    int error;

    group_start();
    if ((error = check_ready(function, parent)) || (error = check_config(function, config)) ||
        (error = group_add(parent)))
        return group_end(error);

    struct child **last = &parent->children;

    while (*last)
        last = &(*last)->next;
    wanted.config = config ? *config : parent->config;
    name_team(wanted.ballot.name);
    *wanted.result = NULL;
    *last = zeroed(sizeof wanted);
    **last = wanted;
    return group_end(0);
}

int ncclCommSplit(gc_ncclComm_t comm, int color, int key, gc_ncclComm_t *result, gc_ncclConfig_t *config)
{
    trace("splits with color %d", color);
    stall_if_told(__func__);
    return split(__func__, comm, (struct child){.voters = UINT32_MAX, .ballot = {color, key, ""}, .result = result},
                 config);
}

static void stop_work(gc_ncclComm_t comm)
{
    __atomic_store_n(&comm->team.aborted, true, __ATOMIC_RELAXED);
    while (!driver->passed(comm->order))
        sleep_ns(200000);
    __atomic_store_n(&comm->team.aborted, false, __ATOMIC_RELAXED);
}

int ncclCommShrink(gc_ncclComm_t comm, int *excluded, int count, gc_ncclComm_t *result, gc_ncclConfig_t *config,
                   int flags)
{
    uint32_t voters = UINT32_MAX;

    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    for (int i = 0; i < count; i++)
        if (excluded[i] >= 0 && excluded[i] < comm->team.size)
            voters &= ~(1U << excluded[i]);
    if (voters == UINT32_MAX || !(voters >> comm->team.rank & 1))
        return misuse(INVALID_ARGUMENT, "ncclCommShrink that excludes no rank, or its caller");
    if (flags & SHRINK_ABORT)
        stop_work(comm);
    return split(__func__, comm, (struct child){.voters = voters, .result = result}, config);
}
