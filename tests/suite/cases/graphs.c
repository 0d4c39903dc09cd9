/* Device calls in a CUDA graph, replayed with new inputs. */
#include <string.h>

#include "tests/suite/suite.h"

enum { REPLAYS = 3, SLOW_US = 3000, GROUPED = 3 /* the last calls of a graph */ };

static bool skips_graphs(void)
{
    if (refuses_capture(&world))
        skip("this route cannot be captured");
    return refuses_capture(&world);
}

/* The refusal must leave the capture and the communicator usable. */
static void check_refusal(struct batch *batch, const char *word)
{
    gpucoll_status_t status;
    void *graph;

    batch_load(batch);
    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    status = batch_try(batch, 0, gpu.stream, NULL);
    GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL, status);
    if (status && !strstr(gpucoll_last_error(), word))
        FAIL("the refusal does not mention %s: %s", word, gpucoll_last_error());
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphDestroy, graph);
}

static void *capture(struct batch *batch)
{
    gpucoll_request_t requests[BATCH_MAX] = {0};
    void *graph, *executable;

    batch_load(batch);
    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    batch_write_late(batch, batch->group->rank == 0 ? 1000 : 0, gpu.stream);
    for (int i = 0; i < batch->count - GROUPED; i++)
        batch_start(batch, i, gpu.stream, i % 3 == 1 ? &requests[i] : NULL);
    OK(gpucoll_group_start(batch->group->comm));
    for (int i = batch->count - GROUPED; i < batch->count; i++)
        batch_start(batch, i, gpu.stream, NULL);
    OK(gpucoll_group_end(batch->group->comm, &requests[batch->count - 1]));
    for (int i = 0; i < batch->count; i++)
        OK(gpucoll_stream_wait(&requests[i], gpu.stream));
    batch_read_late(batch, 0, gpu.stream);
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    return executable;
}

static void replay(struct batch *batch, void *graph, gpucoll_stream_t stream, int launches)
{
    batch_load(batch);
    check_doing("a graph's launch");
    for (int i = 0; i < launches; i++)
        CU(cuGraphLaunch, graph, stream);
    OK(gpucoll_sync(batch->group->comm, stream));
    batch_check(batch);
}

/* Two graphs and ordinary calls take turns on one communicator. */
void graphs_replay(enum space space)
{
    struct batch small = {.group = &world, .space = space, .by_kernels = true};
    struct batch large = {&world, space, {FROM_GPUCOLL, FROM_GPUCOLL}, .owner = world.comm, .by_kernels = true};

    OK(gpucoll_comm_prepare(world.comm));
    batch_add_all(&small, 300);
    batch_add(&small, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_INT16, GPUCOLL_AVG, .count = 999});
    batch_add(&small, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_BFLOAT16, GPUCOLL_SUM, .count = 300001});
    batch_add(&small, (struct call){GPUCOLL_SENDRECV, GPUCOLL_INT64, .count = 300001, .root = 1});
    for (size_t count = 5; count < 7; count++)
        batch_add(&small, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_COMPLEX64, GPUCOLL_PROD, .count = count});
    batch_add_each(&large, 600 * KIB);
    if (refuses_capture(&world)) {
        check_refusal(&small, "MPI_THREAD_MULTIPLE");
        run_each(&world, space, KIB);
    } else {
        void *first = capture(&small), *second = capture(&large);

        for (int round = 0; round < REPLAYS; round++) {
            if (round > 1 && !is_kept())
                continue;
            replay(&small, first, round ? gpu.second : gpu.stream, 1);
            replay(&large, second, gpu.stream, 1 + round % 2);
            if (round == 0)
                run_each(&world, space, KIB);
        }
        CU(cuGraphExecDestroy, first);
        CU(cuGraphExecDestroy, second);
    }
    batch_close(&large);
    batch_close(&small);
}

/* A capture needs gpucoll_comm_prepare(), and no call before it. */
void graphs_first_call(enum space space)
{
    if (skips_graphs())
        return;

    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space, .by_kernels = true};

    batch_add_each(&batch, 20 * KIB);
    batch_add(&batch, (struct call){GPUCOLL_REDUCE_SCATTER, GPUCOLL_UINT16, GPUCOLL_PROD, .count = 50});
    if (group.size > 1)
        check_refusal(&batch, "gpucoll_comm_prepare");
    OK(gpucoll_comm_prepare(group.comm));

    void *graph = capture(&batch);

    replay(&batch, graph, gpu.stream, 1);
    replay(&batch, graph, gpu.stream, 1);
    CU(cuGraphExecDestroy, graph);
    batch_close(&batch);
    group_close(&group);
}

static void *capture_one(struct batch *batch, struct call call)
{
    void *graph, *executable;

    batch_add(batch, call);
    batch_load(batch);
    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    batch_start(batch, 0, gpu.stream, NULL);
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    return executable;
}

/* Launches and calls run in the order in which they were made, although each rank holds up another of their streams. */
void graphs_beside_calls(enum space space)
{
    enum { PARTS = 3 };
    const gpucoll_stream_t streams[PARTS] = {gpu.stream, gpu.second, PER_THREAD_STREAM};
    struct batch batches[PARTS];
    void *graphs[PARTS] = {0};

    if (skips_graphs())
        return;
    OK(gpucoll_comm_prepare(world.comm));
    for (int part = 0; part < PARTS; part++) {
        const struct call call = {GPUCOLL_ALLREDUCE, GPUCOLL_INT32, .count = 5000};

        batches[part] = (struct batch){.group = &world, .space = space, .round = 100 * (uint64_t)part};
        if (part == 1)
            batch_add(&batches[part], call);
        else
            graphs[part] = capture_one(&batches[part], call);
    }
    for (int round = 0; round < 2 * PARTS; round++) {
        for (int part = 0; part < PARTS; part++)
            batch_load(&batches[part]);
        gpu_late_copy(NULL, NULL, 0, SLOW_US, streams[(round / 2 + world.rank) % PARTS]);
        for (int turn = 0; turn < PARTS; turn++) {
            const int part = (turn + round) % PARTS;

            if (graphs[part])
                CU(cuGraphLaunch, graphs[part], streams[part]);
            else
                batch_start(&batches[part], 0, streams[part], NULL);
        }
        for (int part = 0; part < PARTS; part++) {
            OK(gpucoll_sync(world.comm, streams[part]));
            batch_check(&batches[part]);
        }
    }
    for (int part = 0; part < PARTS; part++) {
        if (graphs[part])
            CU(cuGraphExecDestroy, graphs[part]);
        batch_close(&batches[part]);
    }
}

/* The destroy waits for a launch, and not for the graph's own end. */
void graphs_outlive_communicator(enum space space)
{
    if (skips_graphs())
        return;

    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space};
    void *graph;

    OK(gpucoll_comm_prepare(group.comm));
    graph = capture_one(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_INT32, .count = 100});
    gpu_late_copy(NULL, NULL, 0, group.rank == 0 ? SLOW_US : 0, gpu.stream);
    CU(cuGraphLaunch, graph, gpu.stream);
    OK(gpucoll_comm_destroy(group.comm));
    batch_check(&batch);
    CU(cuGraphExecDestroy, graph);
    batch_close(&batch);
    MPI_Comm_free(&group.mpi);
}

/* NCCL takes up to half a second to end a communicator that nothing holds any more. */
static void check_capture_is_undisturbed(void)
{
    void *graph;

    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    sleep_ms(strstr(route_of(&world, DEVICE), "nccl") ? 600 : 10);
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphDestroy, graph);
}

/* Every rank has captured both calls, and the last launches the other. The graphs outlive the communicator. */
static void launch_unlike(const struct call calls[2])
{
    struct group group = group_open_fragile(GPUCOLL_UNSET);
    struct batch batches[2] = {{.group = &group, .space = DEVICE}, {.group = &group, .space = DEVICE}};
    void *graphs[2];
    gpucoll_status_t status;

    OK(gpucoll_comm_prepare(group.comm));
    for (int i = 0; i < 2; i++)
        graphs[i] = capture_one(&batches[i], calls[i]);
    MPI_Barrier(group.mpi);
    CU(cuGraphLaunch, graphs[group.rank == group.size - 1], gpu.stream);
    status = gpucoll_sync(group.comm, gpu.stream);
    /* Only the receiver of a message can tell. */
    if (calls->kind != GPUCOLL_SENDRECV || group.rank == 0 || group.rank == group.size - 1)
        GIVES(GPUCOLL_ERR_MISMATCH, "fragile", status);
    group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
    for (int i = 0; i < 2; i++)
        batch_close(&batches[i]);
    for (int i = 0; i < 2; i++)
        CU(cuGraphExecDestroy, graphs[i]);
    if (calls->kind == GPUCOLL_ALLREDUCE)
        check_capture_is_undisturbed();
}

void graphs_mismatch(enum space space)
{
    static const struct call pairs[][2] = {
        {{GPUCOLL_ALLREDUCE, GPUCOLL_INT32, .count = 100},
         {GPUCOLL_ALLREDUCE, GPUCOLL_INT32, GPUCOLL_MAX, .count = 100}},
        {{GPUCOLL_SENDRECV, GPUCOLL_INT32, .count = 9, .root = 1},
         {GPUCOLL_SENDRECV, GPUCOLL_FLOAT32, .count = 9, .root = 1}},
    };

    if (skips_graphs())
        return;
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        launch_unlike(pairs[i]);
    run_each(&world, space, 100);
}
