/* Making communicators, and using several at once. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

/* Calls on two communicators take turns, with all of them in flight together. */
static void interleave(const struct group *one, const struct group *other, enum space space)
{
    struct batch batches[2] = {{.group = one, .space = space}, {.group = other, .space = space}};
    gpucoll_request_t requests[2][DATA_KINDS] = {0};

    for (int b = 0; b < 2; b++) {
        batch_add_each(&batches[b], (70 + (size_t)b) * KIB);
        batch_load(&batches[b]);
    }
    /* NCCL wants one order among communicators that share a GPU, which one stream gives them. */
    for (int i = 0; i < DATA_KINDS; i++)
        for (int b = 0; b < 2; b++)
            batch_start(&batches[b], i, stream_of(space), space == HOST ? &requests[b][i] : NULL);
    for (int b = 0; b < 2; b++) {
        for (int i = 0; i < DATA_KINDS; i++)
            OK(gpucoll_wait(&requests[b][i]));
        OK(gpucoll_sync(batches[b].group->comm, stream_of(space)));
        batch_check(&batches[b]);
        batch_close(&batches[b]);
    }
}

/* The halves are uneven from three ranks up, have tied keys from five, and outlive their parent. */
void comms_split(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    config.reproducible = 1;

    struct group parent = group_open(&config);
    struct group half = group_split(&parent, parent.rank % 3 == 1 ? 70000 : 0, -(parent.rank / 2) % 2);

    group_close(&parent);
    interleave(&world, &half, space);

    struct group alone = group_split(&half, half.rank, 0);

    CHECK(gpucoll_local_rank(alone.comm) == 0);
    run_each(&alone, space, 1000);
    group_close(&half);
    group_close(&alone);
}

/* The even ranks first, so that the ranks of a host or a GPU are no longer neighbours. */
void comms_from_mpi(enum space space)
{
    gpucoll_comm_t comm;
    MPI_Comm shuffled, twin;

    MPI_Comm_split(world.mpi, 0, world.rank % 2 * world.size - world.rank, &shuffled);
    MPI_Comm_dup(shuffled, &twin);
    OK(gpucoll_comm_from_mpi(shuffled, NULL, &comm));
    MPI_Comm_free(&shuffled);

    struct group group = group_of(comm, twin, world.reproducible);

    interleave(&world, &group, space);
    run_each(&group, space, 1200 * KIB);
    group_close(&group);
}

void comms_opposite_orders(enum space space)
{
    if (may_block(&world, space)) {
        skip("calls may block here");
        return;
    }

    struct group other = group_open(NULL);
    struct batch batches[2] = {{.group = &world, .space = space}, {.group = &other, .space = space}};
    gpucoll_request_t requests[2][DATA_KINDS];

    for (int b = 0; b < 2; b++) {
        OK(gpucoll_comm_prepare(batches[b].group->comm));
        batch_add_each(&batches[b], (300 + (size_t)b) * KIB);
        batch_load(&batches[b]);
    }
    for (int turn = world.rank; turn < world.rank + 2; turn++)
        batch_start_all(&batches[turn % 2], GPUCOLL_HOST, requests[turn % 2]);
    for (int b = 0; b < 2; b++) {
        for (int i = 0; i < DATA_KINDS; i++)
            OK(gpucoll_wait(&requests[b][i]));
        batch_check(&batches[b]);
        batch_close(&batches[b]);
    }
    group_close(&other);
}

static void *work_in_thread(void *group)
{
    CHECK(gpucoll_last_error()[0] == '\0');
    for (size_t bytes = 8; bytes < MIB; bytes *= 15)
        run_each(group, HOST, bytes);
    REFUSED("comm", gpucoll_barrier(NULL, GPUCOLL_HOST, NULL));
    return NULL;
}

/* Each thread has a communicator, and a last error, of its own. */
void comms_threads(enum space space)
{
    if (!is_multithreaded()) {
        skip("it needs MPI_THREAD_MULTIPLE");
        return;
    }

    struct group other = group_open(NULL);
    pthread_t thread;

    REFUSED("root", gpucoll_broadcast(NULL, NULL, 0, GPUCOLL_INT8, -1, world.comm, GPUCOLL_HOST, NULL));
    if (pthread_create(&thread, NULL, work_in_thread, &other) != 0)
        GIVE_UP("cannot start a thread");
    for (size_t bytes = 9; bytes < MIB; bytes *= 15)
        run_each(&world, space, bytes);
    pthread_join(thread, NULL);
    CHECK(strstr(gpucoll_last_error(), "root") != NULL);
    group_close(&other);
}

/* The config's list wins over the environment's, and a split inherits it. */
void comms_backends(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    const char *route;
    int number = 1;

    if (world.size == 1) {
        skip("one rank needs no back end");
        return;
    }
    config.backends = "mpi";

    struct group group = group_open(&config), part = group_split(&group, 0, 0);

    run_each(&part, space, 100);
    CHECK(strcmp(route_of(&part, space), "mpi") == 0);
    group_close(&part);
    group_close(&group);

    config.backends = "nccl";
    config.device = GPUCOLL_DEVICE_NONE;
    group = group_open(&config);
    GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL,
          gpucoll_allreduce(&number, &number, 1, GPUCOLL_INT32, GPUCOLL_SUM, group.comm, GPUCOLL_HOST, NULL));
    GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL,
          gpucoll_comm_route(group.comm, GPUCOLL_BARRIER, GPUCOLL_INT32, GPUCOLL_SUM, GPUCOLL_HOST, &route));
    GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL, gpucoll_comm_prepare(group.comm));
    CHECK(number == 1);
    group_close(&group);
}

static void expect_device(const gpucoll_config_t *config, int expected)
{
    struct group group = group_open(config);
    int current;

    CU(cuCtxGetDevice, &current);
    CHECK(gpucoll_device(group.comm) == expected && current == expected);
    run_portable(&group);
    group_close(&group);
}

/* The config's device, else the thread's current one, else the launcher's. */
void comms_device_choice(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    const int own = gpucoll_device(world.comm);
    void *next;
    int count;

    (void)space;
    CU(cuDeviceGetCount, &count);
    if (count < 2 || getenv("GPUCOLL_DEVICE")) {
        skip("it needs two GPUs to choose from");
        return;
    }
    CU(cuDevicePrimaryCtxRetain, &next, (own + 1) % count);
    CU(cuCtxSetCurrent, next);
    expect_device(NULL, (own + 1) % count);
    config.device = own;
    expect_device(&config, own);
    CU(cuCtxSetCurrent, NULL);
    expect_device(NULL, own);
}

void comms_nested_init(enum space space)
{
    gpucoll_comm_t outer, inner;
    int ended;

    if (options.start == WITHOUT_GPUCOLL_INIT)
        REFUSED(NULL, gpucoll_finalize());
    OK(gpucoll_init(&outer));
    OK(gpucoll_init(&inner));
    CHECK(inner == outer && (outer == world.comm) == (options.start != WITHOUT_GPUCOLL_INIT));
    OK(gpucoll_finalize());
    OK(gpucoll_barrier(outer, GPUCOLL_HOST, NULL));
    OK(gpucoll_finalize());
    MPI_Finalized(&ended);
    CHECK(!ended);
    run_each(&world, space, 100);
}
