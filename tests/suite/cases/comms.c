/* Making communicators, and using several at once. */
#include <dlfcn.h>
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

/* NCCL itself splits a communicator that has served only device buffers. Its parts may be unused, or outlive it. */
void comms_split_in_use(enum space space)
{
    if (strcmp(route_of(&world, space), "nccl") != 0) {
        skip("only NCCL has a split of its own");
        return;
    }

    struct group parent = group_open(NULL), reversed, halves;
    gpucoll_comm_t unused;

    run_each(&parent, space, KIB);
    reversed = group_split(&parent, 0, -parent.rank);
    halves = group_split(&parent, parent.rank % 2, 0);
    OK(gpucoll_comm_split(parent.comm, parent.rank == 0 ? GPUCOLL_NO_COLOR : 7, 0, &unused));
    run_each(&parent, space, KIB);
    group_close(&parent);
    run_each(&reversed, space, KIB);
    run_each(&halves, space, KIB);
    if (unused)
        OK(gpucoll_comm_destroy(unused));
    group_close(&reversed);
    group_close(&halves);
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

/* A duplicate, and a split that leaves the first rank out. Each has a name of its own. */
void comms_copies(enum space space)
{
    char long_name[1000];
    gpucoll_comm_t comm;
    MPI_Comm mpi;

    OK(gpucoll_comm_dup(world.comm, &comm));
    MPI_Comm_dup(world.mpi, &mpi);

    struct group copy = group_of(comm, mpi, world.reproducible);

    memset(long_name, 'x', sizeof long_name - 1);
    long_name[sizeof long_name - 1] = '\0';
    OK(gpucoll_comm_set_name(copy.comm, long_name));
    CHECK(strlen(gpucoll_comm_name(copy.comm)) == strspn(gpucoll_comm_name(copy.comm), "x"));
    OK(gpucoll_comm_set_name(copy.comm, "%s halo"));
    CHECK(strcmp(gpucoll_comm_name(copy.comm), "%s halo") == 0 && !strstr(gpucoll_comm_name(world.comm), "halo"));
    REFUSED("%s halo", gpucoll_free(copy.comm, long_name));
    interleave(&world, &copy, space);

    OK(gpucoll_comm_split(copy.comm, copy.rank ? 0 : GPUCOLL_NO_COLOR, 0, &comm));
    MPI_Comm_split(copy.mpi, copy.rank ? 0 : MPI_UNDEFINED, 0, &mpi);
    CHECK((comm == NULL) == (copy.rank == 0));
    if (comm) {
        struct group rest = group_of(comm, mpi, copy.reproducible);

        run_each(&rest, space, 1000);
        group_close(&rest);
    }
    group_close(&copy);
}

/* NCCL, called directly, must take the communicator as one of these ranks. */
static void check_nccl(struct ncclComm *nccl)
{
    int (*count)(struct ncclComm *, int *) = NULL, (*user_rank)(struct ncclComm *, int *) = NULL;
    int rank = -1, size = -1;
    const char *path;
    void *library;

    OK(gpucoll_library("nccl", &path, NULL));
    if ((library = dlopen(path, RTLD_NOW)) != NULL) {
        *(void **)&count = dlsym(library, "ncclCommCount");
        *(void **)&user_rank = dlsym(library, "ncclCommUserRank");
    }
    CHECK(count && count(nccl, &size) == 0 && size == world.size);
    CHECK(user_rank && user_rank(nccl, &rank) == 0 && rank == world.rank);
}

void comms_native_handles(enum space space)
{
    struct ncclComm *nccl = NULL;
    const gpucoll_status_t status = gpucoll_comm_nccl(world.comm, &nccl);
    MPI_Request pending;
    int likeness, number = 0;
    MPI_Comm mpi;

    if (gpu.context && strcmp(route_of(&world, DEVICE), "nccl") == 0) {
        OK(status);
        check_nccl(nccl);
    } else {
        GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL, status);
        CHECK(nccl == NULL);
    }
    OK(gpucoll_comm_mpi(world.comm, &mpi));
    MPI_Comm_compare(mpi, world.mpi, &likeness);
    CHECK(likeness == MPI_CONGRUENT);
    /* A receive that takes anything gets nothing of the library's. */
    MPI_Irecv(&number, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, mpi, &pending);
    run_each(&world, space, 100);
    MPI_Send(&world.size, 1, MPI_INT, world.rank, 0, mpi);
    MPI_Wait(&pending, MPI_STATUS_IGNORE);
    CHECK(number == world.size);
    REFUSED("mpi", gpucoll_comm_mpi(world.comm, NULL));
    REFUSED("nccl", gpucoll_comm_nccl(world.comm, NULL));
    REFUSED("name", gpucoll_comm_set_name(world.comm, NULL));
    REFUSED("copy", gpucoll_comm_dup(world.comm, NULL));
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
