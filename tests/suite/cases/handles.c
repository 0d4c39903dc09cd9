/* Requests, and what may go on while a call is in flight. No case here passes or fails by its speed. */
#include "tests/suite/suite.h"

enum { PATIENCE_SECONDS = 20, TAG = 1 };

static void finish(gpucoll_request_t *request, int way, gpucoll_stream_t stream)
{
    int done = 0;

    if (way == 0)
        OK(gpucoll_wait(request));
    else if (way == 1)
        OK(gpucoll_stream_wait(request, stream));
    else if (way == 2)
        OK(gpucoll_stream_wait(request, GPUCOLL_HOST));
    while (way == 3 && !done) {
        OK(gpucoll_test(request, &done));
        CHECK(done == (*request == NULL));
        sleep_ms(!done);
    }
    CHECK(*request == NULL);
    OK(gpucoll_wait(request));
    OK(gpucoll_stream_wait(request, stream));
    OK(gpucoll_test(request, &done));
    CHECK(done == 1);
}

void handles_in_any_order(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_request_t requests[BATCH_MAX];

    /* Each way of waiting, with nothing else that could finish the work. */
    batch_add(&batch, call_of(&world, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, 300 * KIB));
    for (int way = 0; way < 4; way++) {
        batch_load(&batch);
        batch_start_all(&batch, stream, requests);
        finish(&requests[0], way, stream);
        if (space == DEVICE && way == 1)
            OK(gpucoll_sync(world.comm, stream));
        batch_check(&batch);
    }
    batch_close(&batch);

    for (size_t i = 0; i < BATCH_MAX / ALL_KINDS; i++)
        if (is_kept())
            batch_add_all(&batch, 8 + i * i * 5000);
    batch_load(&batch);
    batch_start_all(&batch, stream, requests);
    for (int i = 0; i < batch.count; i++)
        finish(&requests[world.rank % 2 ? i : batch.count - 1 - i], (i + world.rank) % 4, stream);
    OK(gpucoll_sync(world.comm, stream));
    batch_check(&batch);
    batch_close(&batch);
}

/* A blocking call ends after the handles before it, and so does gpucoll_sync(). */
void handles_call_order(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    batch_add_each(&batch, 600 * KIB);
    batch_add_each(&batch, 16);
    for (int by_sync = 0; by_sync < 2; by_sync++) {
        gpucoll_request_t requests[BATCH_MAX] = {0};

        batch_load(&batch);
        for (int i = 0; i < batch.count; i++) {
            bool blocks = i == batch.count - 1 ? !by_sync : i == world.rank;

            batch_start(&batch, i, GPUCOLL_HOST, blocks ? NULL : &requests[i]);
        }
        if (by_sync)
            OK(gpucoll_sync(world.comm, GPUCOLL_HOST));
        batch_check(&batch);
        for (int i = 0; i < batch.count; i++)
            OK(gpucoll_wait(&requests[i]));
    }
    batch_close(&batch);
}

void handles_advance_alone(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_request_t requests[ALL_KINDS];
    double limit;

    if (!advances_alone(&world, space)) {
        skip("only the caller's thread may call MPI");
        return;
    }
    batch_add_all(&batch, 200 * KIB);
    batch_load(&batch);
    batch_start_all(&batch, stream_of(space), requests);
    for (limit = now() + PATIENCE_SECONDS; !batch_has_results(&batch) && now() < limit;)
        sleep_ms(10);
    if (now() >= limit)
        FAIL("the results did not come while the caller made no call");
    for (int i = 0; i < batch.count; i++)
        OK(gpucoll_wait(&requests[i]));
    batch_check(&batch);
    batch_close(&batch);
}

/* Rank 0 calls this when it has done what it can alone, and the others before they start. */
static void let_others_start(const struct group *group, const char *failure)
{
    double limit = now() + PATIENCE_SECONDS;
    MPI_Request request;
    int done = 0;

    MPI_Ibarrier(group->mpi, &request);
    while (MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done) {
        if (now() > limit)
            GIVE_UP("%s", failure);
        sleep_ms(1);
    }
}

static void check_stream_runs_on(gpucoll_stream_t stream)
{
    double limit = now() + PATIENCE_SECONDS / 2.0;

    gpu_late_copy(NULL, NULL, 0, 0, stream);
    while (gpu.cuStreamQuery(stream) == CUDA_NOT_READY && now() < limit)
        sleep_ms(1);
    if (now() >= limit)
        FAIL("a call with a handle holds up later work in its stream");
}

/* After gpucoll_comm_prepare(), even the first calls return on rank 0 before any other rank has made them. */
void handles_never_wait(enum space space)
{
    if (space == DEVICE && variable_is("CUDA_LAUNCH_BLOCKING", "1")) {
        skip("a launch may wait for the other ranks");
        return;
    }

    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space};
    const bool by_stream = space == DEVICE && !may_block(&world, space);
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_request_t requests[ALL_KINDS] = {0};
    int done = 0;

    batch_add_all(&batch, 40 * KIB); /* where NCCL has an algorithm for a narrow range */
    OK(gpucoll_comm_prepare(group.comm));
    batch_load(&batch);
    if (group.rank > 0)
        let_others_start(&group, "rank 0 waits in a call that should return at once");
    batch_start(&batch, 0, stream, &requests[0]);
    if (group.rank == 0) {
        OK(gpucoll_test(&requests[0], &done));
        CHECK(!done && requests[0] != NULL);
        if (space == DEVICE && !variable_is("CUDA_DEVICE_MAX_CONNECTIONS", "1"))
            check_stream_runs_on(stream);
    }
    if (by_stream)
        OK(gpucoll_stream_wait(&requests[0], stream));
    for (int i = 1; i < batch.count; i++)
        batch_start(&batch, i, stream, by_stream ? NULL : &requests[i]);
    if (group.rank == 0)
        let_others_start(&group, "the other ranks are gone");
    for (int i = 0; i < batch.count; i++)
        OK(gpucoll_wait(&requests[i]));
    OK(gpucoll_sync(group.comm, stream));
    batch_check(&batch);
    batch_close(&batch);
    group_close(&group);
}

/* Only rank 0 waits in gpucoll. The others wait in CUDA, and then in MPI for rank 0. */
void handles_wait_alone(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    batch_add_all(&batch, KIB);
    for (int round = 0; round < 3; round++) {
        batch_load(&batch);
        batch_start_all(&batch, gpu.stream, NULL);
        if (world.rank == 0)
            OK(gpucoll_sync(world.comm, gpu.stream));
        else
            CU(cuStreamSynchronize, gpu.stream);
        batch_check(&batch);
    }
    batch_close(&batch);
}

void handles_outlive_communicator(enum space space)
{
    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space};
    gpucoll_request_t requests[DATA_KINDS];

    batch_add_each(&batch, 200 * KIB);
    batch_load(&batch);
    batch_start_all(&batch, stream_of(space), requests);
    OK(gpucoll_comm_destroy(group.comm));
    batch_check(&batch);
    for (int i = 0; i < batch.count; i++)
        finish(&requests[i], i, stream_of(space));
    batch_close(&batch);
    MPI_Comm_free(&group.mpi);
}

/* The late rank listens for a while before it comes, and must hear of no rank that has left the barrier. */
void handles_barrier(enum space space)
{
    gpucoll_stream_t stream = stream_of(space);

    OK(gpucoll_comm_prepare(world.comm));
    for (int round = 0; round < 2; round++) {
        const int late = round * (world.size - 1);
        gpucoll_request_t request = NULL;
        int has_left = 0;

        for (int i = 0; world.rank == late && i < 20 && !has_left; i++) {
            sleep_ms(1);
            MPI_Iprobe(MPI_ANY_SOURCE, TAG + round, world.mpi, &has_left, MPI_STATUS_IGNORE);
        }
        CHECK(!has_left);
        OK(gpucoll_barrier(world.comm, stream, round ? &request : NULL));
        if (space == DEVICE && !round)
            OK(gpucoll_sync(world.comm, stream));
        OK(gpucoll_wait(&request));
        if (world.rank != late)
            MPI_Send(NULL, 0, MPI_BYTE, late, TAG + round, world.mpi);
        /* MPICH 5 over UCX can hang on MPI_ANY_SOURCE when the message from another host has already come. */
        for (int i = 1; world.rank == late && i < world.size; i++)
            MPI_Recv(NULL, 0, MPI_BYTE, (late + i) % world.size, TAG + round, world.mpi, MPI_STATUS_IGNORE);
    }
}
