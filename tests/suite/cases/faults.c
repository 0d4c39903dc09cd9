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
};

/* Those that every rank can make alike, as far as it knows, while one message does not fit. */
static const struct call wrong_messages[][2] = {
    {{GPUCOLL_SENDRECV, .count = 100, .root = 1}, {GPUCOLL_SENDRECV, .count = 101, .root = 1}},
    {{GPUCOLL_SENDRECV, GPUCOLL_INT32, .count = 9, .root = 1},
     {GPUCOLL_SENDRECV, GPUCOLL_FLOAT32, .count = 9, .root = 1}},
    {{GPUCOLL_ALLTOALLV, .count = 100000}, {GPUCOLL_ALLTOALLV, .count = 100}},
};

static bool compares_calls(enum space space)
{
    const char *route = route_of(&world, space);
    bool compares = strcmp(route, "shm") == 0 || strcmp(route, "ipc") == 0 || strcmp(route, "staged(shm)") == 0;

    if (!compares)
        skip("only shm and ipc see the other ranks' calls");
    return compares;
}

static struct group open_returning(double timeout)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    struct group group;

    config.name = "fragile";
    config.timeout = timeout;
    setenv("GPUCOLL_ON_FAULT", "return", 1);
    group = group_open(&config);
    unsetenv("GPUCOLL_ON_FAULT");
    return group;
}

/* The fault may come from any of these, since a device call returns before it runs. */
static gpucoll_status_t disagree(struct batch *batch, const struct call calls[2], bool with_handle)
{
    const struct group *group = batch->group;
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_request_t request = NULL;
    gpucoll_status_t status;

    batch_add(batch, calls[group->rank == group->size - 1]);
    batch_load(batch);
    status = batch_try(batch, 0, stream, with_handle ? &request : NULL);
    if (!status)
        status = with_handle ? gpucoll_wait(&request) : gpucoll_sync(group->comm, stream);
    CHECK(request == NULL);
    return status;
}

/* A root, or a rank whose own messages fit, need not wait. It learns of the fault in its next call. */
static gpucoll_status_t disagree_and_go_on(struct batch *batch, const struct call calls[2], bool with_handle)
{
    gpucoll_stream_t stream = stream_of(batch->space);
    gpucoll_status_t status = disagree(batch, calls, with_handle);

    if (!status && calls[0].kind >= GPUCOLL_BROADCAST && !(status = gpucoll_barrier(batch->group->comm, stream, NULL)))
        status = gpucoll_sync(batch->group->comm, stream);
    return status;
}

static void close_broken(struct group *group, gpucoll_status_t fault)
{
    gpucoll_status_t status = gpucoll_comm_destroy(group->comm);

    CHECK(status == GPUCOLL_OK || status == fault || status == GPUCOLL_ERR_PEER);
    MPI_Comm_free(&group->mpi);
}

void faults_mismatch(enum space space)
{
    if (!compares_calls(space))
        return;
    for (size_t i = 0; i < COUNT_OF(disagreements); i++) {
        if (!is_kept())
            continue;

        struct group group = open_returning(GPUCOLL_UNSET);
        struct batch batch = {.group = &group, .space = space};

        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", disagree_and_go_on(&batch, disagreements[i], i % 2));
        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", gpucoll_barrier(group.comm, stream_of(space), NULL));
        close_broken(&group, GPUCOLL_ERR_MISMATCH);
        batch_close(&batch);
    }
    run_each(&world, space, 100);
}

/* The receiver sees it, and the watchdog tells the others that wait. */
void faults_wrong_message(enum space space)
{
    if (strcmp(route_of(&world, space), "nccl") == 0) {
        skip("NCCL's messages carry no description");
        return;
    }
    if (options.thin > 1) {
        skip("it is slow, and the run is thinned");
        return;
    }

    /* The watchdog first looks for a call that differs, which takes over a second. So a job tries only one. */
    const size_t turn = (size_t)world.size + space;
    struct group group = open_returning(GPUCOLL_UNSET);
    struct batch batch = {.group = &group, .space = space};
    const gpucoll_status_t status = disagree(&batch, wrong_messages[turn % COUNT_OF(wrong_messages)], turn % 2);
    int mismatches = status == GPUCOLL_ERR_MISMATCH;

    CHECK(mismatches || status == GPUCOLL_OK || status == GPUCOLL_ERR_PEER);
    MPI_Allreduce(MPI_IN_PLACE, &mismatches, 1, MPI_INT, MPI_SUM, group.mpi);
    CHECK(mismatches > 0);
    close_broken(&group, GPUCOLL_ERR_MISMATCH);
    batch_close(&batch);
    run_each(&world, space, 100);
}

void faults_timeout(enum space space)
{
    if (!compares_calls(space))
        return;

    struct group group = open_returning(1);

    OK(gpucoll_comm_prepare(group.comm));
    if (group.rank == 0) {
        GIVES(GPUCOLL_ERR_TIMEOUT, "fragile", gpucoll_barrier(group.comm, GPUCOLL_HOST, NULL));
        GIVES(GPUCOLL_ERR_TIMEOUT, "fragile", gpucoll_sync(group.comm, GPUCOLL_HOST));
    }
    MPI_Barrier(group.mpi);
    close_broken(&group, GPUCOLL_ERR_TIMEOUT);
}

void faults_abort(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    if (!compares_calls(space))
        return;
    disagree(&batch, disagreements[0], false);
    GIVE_UP("the job outlived a mismatch");
}
