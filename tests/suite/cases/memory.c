/* gpucoll_alloc(), gpucoll_free() and gpucoll_copy(), and collectives on every kind of buffer. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

static gpucoll_memory_t memory_of(enum space space)
{
    return space == HOST ? GPUCOLL_MEMORY_HOST : GPUCOLL_MEMORY_DEVICE;
}

static void run_on(struct batch *batch, bool send_shared, bool recv_shared, int kind_count)
{
    batch->sources[SEND] = send_shared ? FROM_GPUCOLL : ORDINARY;
    batch->sources[RECV] = recv_shared ? FROM_GPUCOLL : ORDINARY;
    for (int kind = 0; kind < kind_count; kind++) {
        for (int form = kind >= DATA_KINDS; form < 3; form++) {
            struct call call = call_of(batch->group, kind, form ? GPUCOLL_FLOAT16 : GPUCOLL_INT32,
                                       !form               ? 70
                                       : kind < DATA_KINDS ? 270 * KIB
                                                           : 130 * KIB);

            call.op = (kind + form) % 2 ? GPUCOLL_AVG : GPUCOLL_SUM;
            call.root = form;
            call.in_place = form == 1;
            call.skewed = (kind + form) % 3 == 0;
            sweep(batch, call);
        }
    }
    sweep_end(batch);
}

void memory_from_gpucoll(enum space space)
{
    struct batch batch = {.group = &world, .space = space, .owner = world.comm};
    struct group other = group_split(&world, 0, -world.rank);

    run_on(&batch, true, true, ALL_KINDS);
    run_on(&batch, true, false, DATA_KINDS);
    run_on(&batch, false, true, DATA_KINDS);
    /* No route may depend on one rank's pointer. */
    run_on(&batch, world.rank % 2 == 0, world.rank % 3 == 0, DATA_KINDS);
    batch.owner = other.comm;
    run_on(&batch, true, true, DATA_KINDS);
    group_close(&other);
}

/* Pinned memory on the host, and managed and pooled memory on a stream. */
void memory_from_cuda(enum space space)
{
    struct batch batches[] = {
        {&world, HOST, .sources = {FROM_CUDA, FROM_CUDA}},
        {&world, space, .sources = {FROM_CUDA, FROM_POOL}},
        {&world, space, .sources = {FROM_POOL, FROM_CUDA}},
    };

    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        batch_add_all(&batches[i], 10 * KIB);
        batch_run(&batches[i]);
        batch_close(&batches[i]);
    }
}

/* The middle of one allocation, and all of another. Only ordinary device memory can save a copy; any must work. */
void memory_registered(enum space space)
{
    const enum source sources[] = {ORDINARY, FROM_POOL, world.rank % 2 ? FROM_CUDA : ORDINARY};

    for (size_t i = 0; i < (space == DEVICE ? COUNT_OF(sources) : 1) && is_kept(); i++) {
        struct batch batch = {&world, space, .sources = {sources[i], ORDINARY}};
        const struct arena *send = &batch.arenas[SEND], *recv = &batch.arenas[RECV];

        batch_add_all(&batch, 130 * KIB);
        batch_load(&batch);
        OK(gpucoll_register(world.comm, send->live + 48, send->bytes - 100 - (size_t)world.rank));
        OK(gpucoll_register(world.comm, recv->live, recv->bytes));
        OK(gpucoll_register(world.comm, NULL, 0));
        batch_run(&batch);
        REFUSED("buffer", gpucoll_free(world.comm, recv->live));
        REFUSED("buffer", gpucoll_deregister(world.comm, send->live));
        OK(gpucoll_deregister(world.comm, send->live + 48));
        OK(gpucoll_deregister(world.comm, NULL));
        OK(gpucoll_deregister(world.comm, recv->live));
        REFUSED("buffer", gpucoll_deregister(world.comm, recv->live));
        batch_close(&batch);
    }
    REFUSED("buffer", gpucoll_register(world.comm, NULL, 1));
    REFUSED("comm", gpucoll_register(NULL, NULL, 0));
    run_each(&world, space, 130 * KIB);
}

static void free_in_flight(enum space space)
{
    struct batch batch = {&world, space, {FROM_GPUCOLL, ORDINARY}, .owner = world.comm};
    gpucoll_request_t request;

    batch_add(&batch, call_of(&world, GPUCOLL_ALLREDUCE, GPUCOLL_INT32, MIB));
    batch_load(&batch);
    batch_start(&batch, 0, stream_of(space), &request);
    OK(gpucoll_free(world.comm, batch.arenas[SEND].from_gpucoll));
    batch.arenas[SEND].from_gpucoll = NULL;
    CHECK(batch_has_results(&batch));
    OK(gpucoll_wait(&request));
    batch_close(&batch);
}

void memory_alloc(enum space space)
{
    const size_t sizes[] = {0, 1, (size_t)world.rank * 5000, 3 * MIB + 1};
    const bool is_last = world.rank == world.size - 1;
    void *buffers[COUNT_OF(sizes)], *none;

    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        OK(gpucoll_alloc(world.comm, sizes[i], memory_of(space), &buffers[i]));
        CHECK(buffers[i] != NULL && (uintptr_t)buffers[i] % 256 == 0);
        if (space == HOST)
            memset(buffers[i], 1, sizes[i]);
        else
            gpu_fill(buffers[i], 1, sizes[i]);
    }
    GIVES(GPUCOLL_ERR_MEMORY, NULL, gpucoll_alloc(world.comm, is_last ? (size_t)1 << 50 : 8, memory_of(space), &none));
    GIVES(GPUCOLL_ERR_MEMORY, NULL, gpucoll_alloc(world.comm, is_last ? SIZE_MAX : 8, memory_of(space), &none));
    if (!gpu.context)
        GIVES(GPUCOLL_ERR_UNAVAILABLE, NULL, gpucoll_alloc(world.comm, 8, GPUCOLL_MEMORY_DEVICE, &none));
    if (is_last)
        OK(gpucoll_free(world.comm, NULL));
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        OK(gpucoll_free(world.comm, buffers[(i + 2) % COUNT_OF(sizes)]));
    free_in_flight(space);
}

/* Through two buffers of the space and back, behind a slow kernel, with the source spoilt as soon as it may be. */
static void copy_round_trip(enum space space, gpucoll_stream_t stream, char *from, char *to, size_t bytes)
{
    const struct problem problem = {GPUCOLL_UINT8, .seed = bytes + (uintptr_t)stream};
    struct answer answer;
    char *there;

    OK(gpucoll_alloc(world.comm, 2 * bytes + 1, memory_of(space), (void **)&there));
    oracle_input(&problem, 0, from, bytes);
    memset(to, 0, bytes + 1);
    if (stream != GPUCOLL_HOST)
        gpu_late_copy(NULL, NULL, 0, 1000, stream);
    OK(gpucoll_copy(world.comm, there, from, bytes, stream));
    memset(from, 0, bytes);
    OK(gpucoll_copy(world.comm, there + bytes + 1, there, bytes, stream));
    OK(gpucoll_copy(world.comm, to, there + bytes + 1, bytes, stream));
    oracle_copy(&problem, 0, bytes, &answer);
    CHECK(oracle_judge(&answer, 0, to, bytes) == bytes && to[bytes] == 0);
    OK(gpucoll_free(world.comm, there));
}

void memory_copy(enum space space)
{
    const size_t bytes = 200 * KIB + 3;
    char *pageable = allocate(2 * bytes + 1), *pinned;

    OK(gpucoll_copy(world.comm, NULL, NULL, 0, stream_of(space)));
    copy_round_trip(space, stream_of(space), pageable, pageable + bytes, 5);
    copy_round_trip(space, stream_of(space), pageable, pageable + bytes, bytes);
    if (space == DEVICE) {
        CU(cuMemAllocHost, (void **)&pinned, 2 * bytes + 1);
        copy_round_trip(DEVICE, gpu.stream, pinned, pinned + bytes, bytes);
        copy_round_trip(DEVICE, GPUCOLL_HOST, pageable, pinned, bytes);
        copy_round_trip(HOST, gpu.stream, pageable, pinned, bytes);
        CU(cuMemFreeHost, pinned);
    }
    free(pageable);
}

void run_portable(const struct group *group)
{
    const int mine[2] = {group->rank, 1};
    int sums[2] = {0};
    gpucoll_request_t request;
    void *buffer;

    OK(gpucoll_alloc(group->comm, sizeof mine, GPUCOLL_MEMORY_AUTO, &buffer));
    OK(gpucoll_copy(group->comm, buffer, mine, sizeof mine, NULL));
    if (gpucoll_device(group->comm) < 0)
        CHECK(memcmp(buffer, mine, sizeof mine) == 0);
    OK(gpucoll_allreduce(buffer, buffer, 2, GPUCOLL_INT32, GPUCOLL_SUM, group->comm, NULL, NULL));
    OK(gpucoll_allreduce(buffer, buffer, 2, GPUCOLL_INT32, GPUCOLL_SUM, group->comm, NULL, &request));
    OK(gpucoll_stream_wait(&request, NULL));
    OK(gpucoll_copy(group->comm, sums, buffer, sizeof sums, NULL));
    CHECK(sums[0] == group->size * group->size * (group->size - 1) / 2 && sums[1] == group->size * group->size);
    OK(gpucoll_sync(group->comm, NULL));
    OK(gpucoll_free(group->comm, buffer));
}

void memory_portable(enum space space)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;

    (void)space;
    config.device = GPUCOLL_DEVICE_NONE;

    struct group without = group_open(&config);

    CHECK(gpucoll_device(without.comm) == -1);
    run_portable(&without);
    run_portable(&world);
    group_close(&without);
}
