/* Device calls keep their place among the program's kernels, with no help from the host. */
#include "tests/suite/suite.h"

enum { SLOW_US = 3000, ROUNDS = 2 };

/* One rank is slower than the others, which must wait for it. */
static uint64_t delay_in(int round)
{
    return world.rank == round % world.size ? SLOW_US : SLOW_US / 6;
}

static void call_between_kernels(struct batch *batch, int round, gpucoll_stream_t stream, bool with_handle)
{
    gpucoll_request_t request = NULL;

    batch_load(batch);
    batch_write_late(batch, delay_in(round), stream);
    batch_start(batch, 0, stream, with_handle ? &request : NULL);
    /* A handle is joined to another stream, which has seen nothing of the first. */
    if (with_handle) {
        stream = gpu.second;
        OK(gpucoll_stream_wait(&request, stream));
        CHECK(request == NULL);
    }
    /* A quick reader catches a call that ends late, and a slow one a later call that starts early. */
    batch_read_late(batch, round % 2 ? delay_in(round + 1) : 0, stream);
    batch_start(batch, 0, stream, NULL);
    OK(gpucoll_sync(world.comm, stream));
    batch_check(batch);
}

void streams_slow_kernels(enum space space)
{
    const gpucoll_stream_t streams[] = {gpu.stream, NULL, PER_THREAD_STREAM};
    struct batch batch = {.group = &world, .space = space, .by_kernels = true};
    int round = 0;

    for (size_t bytes = 200; bytes < MIB; bytes *= 3000) {
        for (int kind = 0; kind < DATA_KINDS; kind++) {
            struct call call = call_of(&world, kind, GPUCOLL_FLOAT32, bytes);
            bool shared = (kind + (bytes > KIB)) % 2;

            if (!is_kept())
                continue;
            call.in_place = kind % 3 == 0;
            batch.owner = shared ? world.comm : NULL;
            batch.sources[SEND] = batch.sources[RECV] = shared ? FROM_GPUCOLL : ORDINARY;
            batch_add(&batch, call);
            for (int way = 0; way < 3; way++, round++)
                call_between_kernels(&batch, round, streams[(way + kind) % 3], way == 2);
            batch_close(&batch);
        }
    }
}

/* Only the order of the calls puts the later ones after the slow kernel, and the earlier ones before the reader. */
void streams_call_order(enum space space)
{
    const gpucoll_stream_t streams[] = {gpu.stream, gpu.second, NULL, PER_THREAD_STREAM};
    struct batch batch = {.group = &world, .space = space, .by_kernels = true};

    batch_add_each(&batch, 300 * KIB);
    batch_add_all(&batch, 100);
    for (int round = 0; round < ROUNDS; round++) {
        gpucoll_request_t requests[BATCH_MAX] = {0};
        gpucoll_stream_t stream = NULL;

        batch_load(&batch);
        for (int i = 0; i < batch.count; i++) {
            /* The ranks need not agree on streams, or on who takes a handle. */
            int turn = i + round * world.rank;

            stream = streams[turn % 4];
            if (i == 0)
                batch_write_late(&batch, delay_in(round), stream);
            batch_start(&batch, i, stream, turn % 3 == 1 && i < batch.count - 1 ? &requests[i] : NULL);
        }
        batch_read_late(&batch, 0, stream);
        OK(gpucoll_sync(world.comm, stream));
        batch_check(&batch);
        for (int i = 0; i < batch.count; i++)
            OK(gpucoll_wait(&requests[i]));
    }
    batch_close(&batch);
}

/* A stream may be destroyed with work in it, and the next one may get its address. */
void streams_destroyed(enum space space)
{
    struct batch batch = {.group = &world, .space = space, .by_kernels = true};

    batch_add_each(&batch, 10 * KIB);
    batch_load(&batch);
    for (int i = 0; i < batch.count; i++) {
        gpucoll_stream_t stream;

        CU(cuStreamCreate, &stream, STREAM_NON_BLOCKING);
        if (i == 0)
            batch_write_late(&batch, delay_in(0), stream);
        batch_start(&batch, i, stream, NULL);
        CU(cuStreamDestroy, stream);
    }
    OK(gpucoll_barrier(world.comm, gpu.stream, NULL));
    batch_read_late(&batch, 0, gpu.stream);
    OK(gpucoll_sync(world.comm, gpu.stream));
    batch_check(&batch);
    batch_close(&batch);
}

/* A call works in the communicator's context, and leaves the thread's as it was. */
void streams_other_context(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_request_t requests[DATA_KINDS];
    int done;

    batch_add_each(&batch, KIB);
    batch_load(&batch);
    CU(cuCtxSetCurrent, NULL);
    batch_start_all(&batch, gpu.stream, requests);
    OK(gpucoll_test(&requests[0], &done));
    OK(gpucoll_stream_wait(&requests[1], gpu.stream));
    for (int i = 0; i < batch.count; i++)
        OK(gpucoll_wait(&requests[i]));
    OK(gpucoll_barrier(world.comm, gpu.stream, NULL));
    OK(gpucoll_sync(world.comm, gpu.stream));
    CHECK(gpu_current_context() == NULL);
    CU(cuCtxSetCurrent, gpu.context);
    batch_check(&batch);
    batch_close(&batch);
}

/* Half the ranks make their host calls before their device calls, and half after. */
void streams_apart_from_host(enum space space)
{
    struct batch device = {.group = &world, .space = space}, host = {.group = &world, .space = HOST};

    if (may_block(&world, space)) {
        skip("device calls may block here");
        return;
    }
    OK(gpucoll_comm_prepare(world.comm));
    batch_add_each(&device, 40 * KIB);
    batch_add_each(&host, 50 * KIB);
    batch_load(&device);
    batch_load(&host);
    if (world.rank % 2 == 0)
        batch_start_all(&device, gpu.stream, NULL);
    batch_start_all(&host, GPUCOLL_HOST, NULL);
    if (world.rank % 2 == 1)
        batch_start_all(&device, gpu.stream, NULL);
    OK(gpucoll_sync(world.comm, gpu.stream));
    batch_check(&host);
    batch_check(&device);
    batch_close(&host);
    batch_close(&device);
}

/* A stream that waits for a host call sees its result, although one rank comes late. */
void streams_wait_for_host(enum space space)
{
    const size_t count = 512;
    gpucoll_request_t request;
    int64_t *pinned;

    (void)space;
    CU(cuMemAllocHost, (void **)&pinned, 2 * count * sizeof *pinned);
    for (size_t i = 0; i < 2 * count; i++)
        pinned[i] = i < count ? world.rank + 1 : 0;
    OK(gpucoll_barrier(world.comm, GPUCOLL_HOST, NULL));
    if (world.rank == world.size - 1)
        sleep_ms(10);
    OK(gpucoll_allreduce(pinned, pinned, count, GPUCOLL_INT64, GPUCOLL_MAX, world.comm, GPUCOLL_HOST, &request));
    OK(gpucoll_stream_wait(&request, gpu.stream));
    gpu_late_copy(pinned + count, pinned, count * sizeof *pinned, 0, gpu.stream);
    OK(gpucoll_sync(world.comm, gpu.stream));
    CHECK(request == NULL && pinned[count] == world.size && pinned[2 * count - 1] == world.size);
    CU(cuMemFreeHost, pinned);
}
