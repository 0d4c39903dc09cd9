/* Ranks that make different calls, or none. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

#define ALLREDUCE(elements)                                   \
    {                                                         \
        GPUCOLL_ALLREDUCE, GPUCOLL_INT32, .count = (elements) \
    }

/* What most ranks call, and what the last does. */
static const struct call disagreements[][2] = {
    {ALLREDUCE(100), ALLREDUCE(101)},
    {ALLREDUCE(4), ALLREDUCE(300000)},
    {ALLREDUCE(100), ALLREDUCE(0)},
    {ALLREDUCE(100), {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, .count = 100}},
    {ALLREDUCE(100000), {GPUCOLL_ALLREDUCE, GPUCOLL_INT32, GPUCOLL_MAX, .count = 100000}},
    {ALLREDUCE(100), {GPUCOLL_ALLGATHER, GPUCOLL_INT32, .count = 100}},
    {ALLREDUCE(100), {.kind = GPUCOLL_BARRIER}},
    {{GPUCOLL_BROADCAST, .count = 100, .root = 0}, {GPUCOLL_BROADCAST, .count = 100, .root = 1}},
    {{GPUCOLL_SCAN, .count = 100}, {GPUCOLL_EXSCAN, .count = 100}},
    {{GPUCOLL_REDUCE, .count = 100}, {GPUCOLL_REDUCE, .count = 100, .root = 1}},
    {{GPUCOLL_ALLTOALL, .count = 100}, {GPUCOLL_ALLTOALL, .count = 100, .in_place = true}},
    {{GPUCOLL_REDUCE_SCATTERV, .count = 100}, {GPUCOLL_REDUCE_SCATTERV, .count = 101}},
    {{GPUCOLL_ALLGATHERV, .count = 100}, {GPUCOLL_ALLGATHERV, .count = 101}},
    {{GPUCOLL_ALLTOALLV, .count = 100}, ALLREDUCE(100)},
    {ALLREDUCE(100000), ALLREDUCE(50000)},
    {{GPUCOLL_BROADCAST, .count = 200000}, {GPUCOLL_BROADCAST, .count = 100}},
    {{GPUCOLL_GATHER, .count = 100}, {GPUCOLL_GATHER, .count = 200000}},
    {{GPUCOLL_SCATTER, .count = 200000}, {GPUCOLL_SCATTER, .count = 100}},
};

/* Those that every rank can make alike, as far as it knows, while one message does not fit. */
static const struct call wrong_messages[][2] = {
    {{GPUCOLL_SENDRECV, .count = 100, .root = 1}, {GPUCOLL_SENDRECV, .count = 101, .root = 1}},
    {{GPUCOLL_SENDRECV, GPUCOLL_INT32, .count = 9, .root = 1},
     {GPUCOLL_SENDRECV, GPUCOLL_FLOAT32, .count = 9, .root = 1}},
    {{GPUCOLL_ALLTOALLV, .count = 100000}, {GPUCOLL_ALLTOALLV, .count = 100}},
};

enum way { BY_SYNC, BY_WAIT, BY_TEST, BY_COPY, WAYS };

static gpucoll_status_t await(const struct batch *batch, enum way way, gpucoll_request_t *request)
{
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_status_t status = GPUCOLL_OK;
    char byte;

    if (way == BY_WAIT)
        return gpucoll_wait(request);
    if (way == BY_COPY)
        return gpucoll_copy(batch->group->comm, &byte, batch->arenas[RECV].live, 1, stream);
    for (int done = 0; way == BY_TEST && !status && !done; sleep_ms(!done))
        status = gpucoll_test(request, &done);
    return way == BY_TEST ? status : gpucoll_sync(batch->group->comm, stream);
}

/* The fault may come from the call or the wait, since a device call returns before it runs. */
static gpucoll_status_t disagree(struct batch *batch, const struct call calls[2], enum way way)
{
    const struct group *group = batch->group;
    gpucoll_request_t request = NULL;
    gpucoll_status_t status;

    batch_add(batch, calls[group->rank == group->size - 1]);
    batch_load(batch);
    status = batch_try(batch, 0, stream_of(batch->space), way == BY_WAIT || way == BY_TEST ? &request : NULL);
    if (!status)
        status = await(batch, way, &request);
    CHECK(request == NULL);
    return status;
}

/* On one host, a root or a rank whose own messages fit need not wait. It learns of the fault in its next call. */
static gpucoll_status_t disagree_and_go_on(struct batch *batch, const struct call calls[2], enum way way)
{
    const char *route = route_of(batch->group, batch->space);
    const bool may_pass = calls[0].kind >= GPUCOLL_BROADCAST && !strstr(route, "mpi") && !strstr(route, "nccl");
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_status_t status = disagree(batch, calls, way);

    if (!status && may_pass && !(status = gpucoll_barrier(batch->group->comm, stream, NULL)))
        status = gpucoll_sync(batch->group->comm, stream);
    return status;
}

void faults_mismatch(enum space space)
{
    const bool over_mpi = space == HOST && strstr(route_of(&world, space), "mpi");

    for (size_t i = 0; i < COUNT_OF(disagreements); i++) {
        if (!is_kept())
            continue;

        struct group group = group_open_fragile(GPUCOLL_UNSET);
        struct batch batch = {.group = &group, .space = space};

        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", disagree_and_go_on(&batch, disagreements[i], (i + world.size) % WAYS));
        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", gpucoll_barrier(group.comm, stream_of(space), NULL));
        group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
        (over_mpi ? batch_check_untouched : batch_check_bounds)(&batch);
        batch_close(&batch);
    }
    run_each(&world, space, 100);
}

/* The last rank differs in a group's second call, or makes the same calls with no group. */
static void disagree_in_group(enum space space, bool in_grouping)
{
    struct group group = group_open_fragile(GPUCOLL_UNSET);
    struct batch batch = {.group = &group, .space = space};
    const bool differs = group.rank == group.size - 1, groups = !(differs && in_grouping);
    gpucoll_status_t status = GPUCOLL_OK;

    batch_add(&batch, (struct call){GPUCOLL_ALLGATHER, GPUCOLL_INT32, .count = 10});
    batch_add(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_INT32,
                                    differs && !in_grouping ? GPUCOLL_MAX : GPUCOLL_SUM, .count = 1000});
    batch_load(&batch);
    if (groups)
        OK(gpucoll_group_start(group.comm));
    for (int i = 0; !status && i < batch.count; i++)
        status = batch_try(&batch, i, gpu.stream, NULL);
    if (groups)
        status = gpucoll_group_end(group.comm, NULL);
    GIVES(GPUCOLL_ERR_MISMATCH, "fragile", status ? status : gpucoll_sync(group.comm, gpu.stream));
    group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
    batch_close(&batch);
}

void faults_in_group(enum space space)
{
    if (strcmp(route_of(&world, space), "nccl") != 0 || getenv("GPUCOLL_NCCL_P2P_RANKS")) {
        skip("only NCCL launches a group as one");
        return;
    }
    disagree_in_group(space, false);
    disagree_in_group(space, true);
}

/* The receiver sees it, and the watchdog tells the others that wait. */
void faults_wrong_message(enum space space)
{
    /* The watchdog first looks for a call that differs, which takes over a second. So a job tries only one. */
    const size_t turn = (size_t)world.size + space + (size_t)options.thin;
    struct group group = group_open_fragile(GPUCOLL_UNSET);
    struct batch batch = {.group = &group, .space = space};
    const gpucoll_status_t status = disagree(&batch, wrong_messages[turn % COUNT_OF(wrong_messages)], turn % WAYS);
    int mismatches = status == GPUCOLL_ERR_MISMATCH;

    CHECK(mismatches || status == GPUCOLL_OK || status == GPUCOLL_ERR_PEER);
    MPI_Allreduce(MPI_IN_PLACE, &mismatches, 1, MPI_INT, MPI_SUM, group.mpi);
    CHECK(mismatches > 0);
    group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
    batch_check_bounds(&batch);
    batch_close(&batch);
    run_each(&world, space, 100);
}

/* Rank 1 sends before a gather, and rank 0 receives after it. Where that completes, the two must not change places. */
void faults_crossing(enum space space)
{
    if (strcmp(route_of(&world, space), "nccl") != 0 || getenv("GPUCOLL_NCCL_P2P_RANKS")) {
        skip("only NCCL carries a gather as messages that nothing else compares");
        return;
    }

    struct group group = group_open_fragile(GPUCOLL_UNSET);
    struct batch batch = {.group = &group, .space = space};
    gpucoll_status_t status = GPUCOLL_OK;

    OK(gpucoll_comm_prepare(group.comm));
    batch_add(&batch, (struct call){GPUCOLL_GATHER, GPUCOLL_INT32, .count = 1});
    batch_load(&batch);
    if (group.rank == 1)
        status = gpucoll_send(batch_buffer(&batch, 0, SEND), 1, GPUCOLL_INT32, 0, group.comm, gpu.stream, NULL);
    if (!status)
        status = batch_try(&batch, 0, gpu.stream, NULL);
    if (group.rank == 0)
        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", status ? status : gpucoll_sync(group.comm, gpu.stream));
    group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
    batch_close(&batch);
}

void faults_timeout(enum space space)
{
    struct group group = group_open_fragile(1);

    (void)space;
    OK(gpucoll_comm_prepare(group.comm));
    if (group.rank == 0) {
        GIVES(GPUCOLL_ERR_TIMEOUT, "fragile", gpucoll_barrier(group.comm, GPUCOLL_HOST, NULL));
        GIVES(GPUCOLL_ERR_TIMEOUT, "fragile", gpucoll_sync(group.comm, GPUCOLL_HOST));
    }
    MPI_Barrier(group.mpi);
    group_close_broken(&group, GPUCOLL_ERR_TIMEOUT);
}

void faults_abort(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    disagree(&batch, disagreements[0], BY_SYNC);
    GIVE_UP("the job outlived a mismatch");
}
