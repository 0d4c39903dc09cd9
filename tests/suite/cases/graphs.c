/* Device calls in a CUDA graph, replayed with new inputs. */
#include <string.h>

#include "tests/suite/suite.h"

enum { REPLAYS = 3, GROUPED = 3 /* the last calls of a graph */ };

static bool refuses_capture(const struct group *group)
{
    const char *route = route_of(group, DEVICE);

    return group->size > 1 && strstr(route, "staged") && strstr(route, "mpi") && !is_multithreaded();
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
    if (refuses_capture(&world)) {
        skip("this route cannot be captured");
        return;
    }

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
