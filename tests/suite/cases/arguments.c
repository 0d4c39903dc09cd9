/* Bad arguments: each is named, touches nothing, does not count as a call, and leaves the communicator usable. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { COUNT = 64, BYTES = 4 * COUNT };

#define TYPE GPUCOLL_INT32
#define SUM GPUCOLL_SUM

/* Both buffers of its first call have room for a block of every rank and more. */
static void open_buffers(struct batch *batch, enum space space)
{
    *batch = (struct batch){.group = &world, .space = space};
    batch_add(batch, (struct call){GPUCOLL_ALLREDUCE, TYPE, .count = COUNT * ((size_t)world.size + 2)});
    batch_load(batch);
}

static void close_buffers(struct batch *batch)
{
    OK(gpucoll_sync(world.comm, stream_of(batch->space)));
    batch_check_untouched(batch);
    batch_run(batch);
    batch_close(batch);
}

static void refuse_collectives(const char *send, char *recv, gpucoll_stream_t stream, gpucoll_request_t *request)
{
    gpucoll_comm_t comm = world.comm;

    REFUSED("comm", gpucoll_allreduce(send, recv, COUNT, TYPE, SUM, NULL, stream, request));
    REFUSED("comm", gpucoll_reduce_scatter(send, recv, COUNT, TYPE, SUM, NULL, stream, request));
    REFUSED("comm", gpucoll_allgather(send, recv, COUNT, TYPE, NULL, stream, request));
    REFUSED("comm", gpucoll_broadcast(send, recv, COUNT, TYPE, 0, NULL, stream, request));
    REFUSED("comm", gpucoll_barrier(NULL, stream, request));

    REFUSED("type", gpucoll_allreduce(send, recv, COUNT, 99, SUM, comm, stream, request));
    REFUSED("type", gpucoll_reduce_scatter(send, recv, COUNT, -1, SUM, comm, stream, request));
    REFUSED("type", gpucoll_allgather(send, recv, COUNT, 256, comm, stream, request));
    REFUSED("type", gpucoll_broadcast(send, recv, 0, 99, 0, comm, stream, request));
    REFUSED("op", gpucoll_allreduce(send, recv, COUNT, TYPE, 99, comm, stream, request));
    REFUSED("op", gpucoll_reduce_scatter(send, recv, COUNT, TYPE, -1, comm, stream, request));
    REFUSED("root", gpucoll_broadcast(send, recv, COUNT, TYPE, -1, comm, stream, request));
    REFUSED("root", gpucoll_broadcast(send, recv, COUNT, TYPE, world.size, comm, stream, request));

    REFUSED("count", gpucoll_allreduce(send, recv, SIZE_MAX, GPUCOLL_INT8, SUM, comm, stream, request));
    REFUSED("count", gpucoll_allreduce(send, recv, SIZE_MAX / 4 + 2, TYPE, SUM, comm, stream, request));
    REFUSED("count", gpucoll_broadcast(send, recv, SIZE_MAX / 4 + 1, TYPE, 0, comm, stream, request));
    /* These overflow only when multiplied by the ranks. */
    REFUSED("count", gpucoll_allgather(send, recv, SIZE_MAX / 4 / (size_t)world.size + 2, TYPE, comm, stream, request));
    REFUSED("count", gpucoll_reduce_scatter(send, recv, SIZE_MAX / 4 / (size_t)world.size + 2, TYPE, SUM, comm, stream,
                                            request));

    REFUSED("send", gpucoll_allreduce(NULL, recv, COUNT, TYPE, SUM, comm, stream, request));
    REFUSED("recv", gpucoll_allgather(send, NULL, COUNT, TYPE, comm, stream, request));
    REFUSED("send", gpucoll_broadcast(NULL, recv, COUNT, TYPE, world.rank, comm, stream, request));
    REFUSED("send", gpucoll_allreduce(send + 2, recv, COUNT, TYPE, SUM, comm, stream, request));
    REFUSED("recv", gpucoll_reduce_scatter(send, recv + 1, COUNT, TYPE, SUM, comm, stream, request));
}

void arguments_of_collectives(enum space space)
{
    gpucoll_request_t request = NULL;
    struct batch batch;

    open_buffers(&batch, space);
    refuse_collectives(batch_buffer(&batch, 0, SEND), batch_buffer(&batch, 0, RECV), stream_of(space), NULL);
    refuse_collectives(batch_buffer(&batch, 0, SEND), batch_buffer(&batch, 0, RECV), stream_of(space), &request);
    CHECK(request == NULL);
    close_buffers(&batch);
}

void arguments_overlap(enum space space)
{
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_comm_t comm = world.comm;
    struct batch batch;

    open_buffers(&batch, space);

    char *all = (char *)batch_buffer(&batch, 0, RECV) + BYTES;
    char *own = all + world.rank * BYTES, *next = all + (world.rank + 1) % world.size * BYTES;
    char *last_element = all + world.size * BYTES - 4;

    REFUSED("overlap", gpucoll_allreduce(all, all + 4, COUNT, TYPE, SUM, comm, stream, NULL));
    REFUSED("send", gpucoll_allreduce(all + BYTES - 4, all, COUNT, TYPE, SUM, comm, stream, NULL));
    REFUSED("recv", gpucoll_broadcast(all, all + BYTES - 4, COUNT, TYPE, world.rank, comm, stream, NULL));
    REFUSED("overlap", gpucoll_reduce_scatter(all, own + 4, COUNT, TYPE, SUM, comm, stream, NULL));
    REFUSED("overlap", gpucoll_reduce_scatter(all, last_element, COUNT, TYPE, SUM, comm, stream, NULL));
    REFUSED("overlap", gpucoll_allgather(own - 4, all, COUNT, TYPE, comm, stream, NULL));
    REFUSED("overlap", gpucoll_allgather(last_element, all, COUNT, TYPE, comm, stream, NULL));
    if (world.size > 1) {
        REFUSED("overlap", gpucoll_reduce_scatter(all, next, COUNT, TYPE, SUM, comm, stream, NULL));
        REFUSED("overlap", gpucoll_allgather(next, all, COUNT, TYPE, comm, stream, NULL));
    }
    OK(gpucoll_sync(comm, stream));
    batch_check_untouched(&batch);

    /* Buffers that only touch do not overlap, and away from the root a broadcast ignores send. */
    OK(gpucoll_allgather(all - BYTES, all, COUNT, TYPE, comm, stream, NULL));
    OK(gpucoll_reduce_scatter(all, last_element + 4, COUNT, TYPE, SUM, comm, stream, NULL));
    OK(gpucoll_broadcast(world.rank == 0 ? all : all + 1, all, COUNT, TYPE, 0, comm, stream, NULL));
    OK(gpucoll_sync(comm, stream));
    batch_close(&batch);
}

void arguments_of_pairs(enum space space)
{
    const size_t counts[RANKS_MAX] = {0};
    gpucoll_stream_t stream = stream_of(space);
    const char *route;

    for (int type = 0; type < TYPE_COUNT; type++) {
        for (int op = 0; op < OP_COUNT; op++) {
            if (has_meaning(type, op))
                continue;
            REFUSED(op_name(op), gpucoll_allreduce(NULL, NULL, 0, type, op, world.comm, stream, NULL));
            REFUSED(type_name(type), gpucoll_exscan(NULL, NULL, 0, type, op, world.comm, stream, NULL));
            REFUSED("meaning", gpucoll_reduce_scatterv(NULL, NULL, counts, NULL, type, op, world.comm, stream, NULL));
            REFUSED("meaning", gpucoll_comm_route(world.comm, GPUCOLL_REDUCE, type, op, stream, &route));
        }
    }
    run_each(&world, space, 100);
}

/* The uneven collectives, and messages. */
void arguments_of_lists(enum space space)
{
    size_t counts[RANKS_MAX], vast[RANKS_MAX], zeros[RANKS_MAX] = {0};
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_comm_t comm = world.comm;
    const int rank = world.rank;
    struct batch batch;

    for (int i = 0; i < world.size; i++) {
        counts[i] = COUNT;
        vast[i] = SIZE_MAX / 4 - 1;
    }
    open_buffers(&batch, space);

    char *send = batch_buffer(&batch, 0, SEND), *recv = batch_buffer(&batch, 0, RECV);

    REFUSED("comm", gpucoll_allgatherv(send, recv, counts, NULL, TYPE, NULL, stream, NULL));
    REFUSED("counts", gpucoll_allgatherv(send, recv, NULL, NULL, TYPE, comm, stream, NULL));
    REFUSED("counts", gpucoll_reduce_scatterv(send, recv, NULL, NULL, TYPE, SUM, comm, stream, NULL));
    REFUSED("counts", gpucoll_gatherv(send, COUNT, recv, NULL, NULL, TYPE, rank, comm, stream, NULL));
    REFUSED("counts", gpucoll_alltoallv(send, counts, NULL, recv, NULL, NULL, TYPE, comm, stream, NULL));
    REFUSED("overflows", gpucoll_allgatherv(send, recv, vast, NULL, TYPE, comm, stream, NULL));
    REFUSED("overflows", gpucoll_scatterv(send, counts, vast, recv, COUNT, TYPE, rank, comm, stream, NULL));
    REFUSED("itself", gpucoll_scatterv(send, counts, NULL, recv, COUNT - 1, TYPE, rank, comm, stream, NULL));
    REFUSED("root", gpucoll_gatherv(send, COUNT, recv, counts, NULL, TYPE, world.size, comm, stream, NULL));
    REFUSED("recv", gpucoll_allgatherv(send, NULL, counts, NULL, TYPE, comm, stream, NULL));
    REFUSED("send", gpucoll_alltoallv(send + 1, counts, NULL, recv, counts, NULL, TYPE, comm, stream, NULL));
    REFUSED("overlap", gpucoll_allgatherv(recv + 4, recv, counts, NULL, TYPE, comm, stream, NULL));
    REFUSED("overlap", gpucoll_reduce_scatterv(send, send + 4, counts, NULL, TYPE, SUM, comm, stream, NULL));
    REFUSED("overlap", gpucoll_alltoallv(recv + 4, counts, NULL, recv, counts, NULL, TYPE, comm, stream, NULL));
    REFUSED("overlap", gpucoll_alltoall(recv + 4, recv, COUNT, TYPE, comm, stream, NULL));
    if (world.size > 1)
        REFUSED("overlap", gpucoll_allgatherv(send, recv, counts, zeros, TYPE, comm, stream, NULL));

    REFUSED("to", gpucoll_send(send, COUNT, TYPE, world.size, comm, stream, NULL));
    REFUSED("from", gpucoll_recv(recv, COUNT, TYPE, -2, comm, stream, NULL));
    REFUSED("type", gpucoll_send(send, COUNT, 99, 0, comm, stream, NULL));
    REFUSED("count", gpucoll_recv(recv, SIZE_MAX / 2, TYPE, 0, comm, stream, NULL));
    REFUSED("recv", gpucoll_recv(NULL, COUNT, TYPE, 0, comm, stream, NULL));
    REFUSED("itself", gpucoll_send(send, COUNT, TYPE, rank, comm, stream, NULL));
    REFUSED("itself", gpucoll_sendrecv(send, COUNT, rank, recv, COUNT + 1, rank, TYPE, comm, stream, NULL));
    REFUSED("overlap", gpucoll_sendrecv(recv, COUNT, 0, recv + 4, COUNT, 0, TYPE, comm, stream, NULL));
    close_buffers(&batch);
}

void arguments_wrong_memory(enum space space)
{
    struct batch host, device;

    open_buffers(&host, HOST);
    open_buffers(&device, space);
    /* The second time, the library has seen each buffer in a good call. */
    for (int round = 0; round < 2; round++) {
        void *host_send = batch_buffer(&host, 0, SEND), *host_recv = batch_buffer(&host, 0, RECV);
        void *send = batch_buffer(&device, 0, SEND), *recv = batch_buffer(&device, 0, RECV);

        REFUSED("send", gpucoll_allreduce(host_send, recv, COUNT, TYPE, SUM, world.comm, gpu.stream, NULL));
        REFUSED("recv", gpucoll_allgather(send, host_recv, COUNT, TYPE, world.comm, NULL, NULL));
        REFUSED("send", gpucoll_reduce_scatter(send, host_recv, COUNT, TYPE, SUM, world.comm, GPUCOLL_HOST, NULL));
        REFUSED("recv", gpucoll_broadcast(host_send, recv, COUNT, TYPE, 0, world.comm, GPUCOLL_HOST, NULL));
        REFUSED("send", gpucoll_send(host_send, COUNT, TYPE, 0, world.comm, gpu.stream, NULL));
        REFUSED("recv", gpucoll_gatherv(host_send, 1, recv, (size_t[RANKS_MAX]){1}, NULL, TYPE, world.rank, world.comm,
                                        GPUCOLL_HOST, NULL));
        batch_check_untouched(&host);
        batch_check_untouched(&device);
        batch_run(&host);
        batch_run(&device);
        batch_load(&host);
        batch_load(&device);
    }
    close_buffers(&device);
    close_buffers(&host);
}

void arguments_on_one_rank(enum space space)
{
    struct batch batch;

    open_buffers(&batch, space);
    if (world.rank == world.size - 1)
        refuse_collectives(batch_buffer(&batch, 0, SEND), batch_buffer(&batch, 0, RECV), stream_of(space), NULL);
    close_buffers(&batch);
}

static void check_questions(void)
{
    const char *route;

    CHECK(gpucoll_rank(NULL) == -1 && gpucoll_size(NULL) == -1);
    CHECK(gpucoll_local_rank(NULL) == -1 && gpucoll_device(NULL) == -1);
    for (int type = 0; type < TYPE_COUNT; type++)
        CHECK(gpucoll_type_size(type) == size_of(type));
    CHECK(gpucoll_type_size(99) == 0 && gpucoll_type_size(-1) == 0);
    CHECK(strcmp(gpucoll_status_name(GPUCOLL_ERR_MISMATCH), "GPUCOLL_ERR_MISMATCH") == 0);
    CHECK(gpucoll_status_name(99) != NULL);
    CHECK(strtol(gpucoll_version(), NULL, 10) == GPUCOLL_VERSION_MAJOR);
    OK(gpucoll_backend_available("mpi"));
    CHECK(gpucoll_backend_available("carrier pigeon") != GPUCOLL_OK);
    CHECK(gpucoll_backend_available(NULL) != GPUCOLL_OK);
    REFUSED("comm", gpucoll_comm_route(NULL, GPUCOLL_BARRIER, TYPE, SUM, GPUCOLL_HOST, &route));
    REFUSED("count", gpucoll_comm_route_for(world.comm, GPUCOLL_ALLREDUCE, SIZE_MAX, TYPE, SUM, GPUCOLL_HOST, &route));
    REFUSED("collective", gpucoll_comm_route(world.comm, 99, TYPE, SUM, GPUCOLL_HOST, &route));
    REFUSED("route", gpucoll_comm_route(world.comm, GPUCOLL_BARRIER, TYPE, SUM, GPUCOLL_HOST, NULL));
}

void arguments_of_other_calls(enum space space)
{
    gpucoll_request_t request = NULL;
    gpucoll_comm_t comm;
    void *buffer;
    int number = 0;

    REFUSED("world", gpucoll_init(NULL));
    REFUSED("comm", gpucoll_comm_split(NULL, 0, 0, &comm));
    REFUSED("color", gpucoll_comm_split(world.comm, world.rank == world.size - 1 ? -2 : 0, 0, &comm));
    REFUSED("part", gpucoll_comm_split(world.comm, 0, 0, NULL));
    REFUSED("comm", gpucoll_comm_prepare(NULL));
    REFUSED("comm", gpucoll_comm_destroy(NULL));
    REFUSED("comm", gpucoll_sync(NULL, GPUCOLL_HOST));
    REFUSED("request", gpucoll_wait(NULL));
    REFUSED("request", gpucoll_test(NULL, &number));
    REFUSED("done", gpucoll_test(&request, NULL));
    REFUSED("request", gpucoll_stream_wait(NULL, GPUCOLL_HOST));
    REFUSED("comm", gpucoll_alloc(NULL, 8, GPUCOLL_MEMORY_HOST, &buffer));
    REFUSED("memory", gpucoll_alloc(world.comm, 8, 99, &buffer));
    REFUSED("buffer", gpucoll_alloc(world.comm, 8, GPUCOLL_MEMORY_HOST, NULL));
    REFUSED("comm", gpucoll_free(NULL, &number));
    REFUSED("buffer", gpucoll_free(world.comm, &number));
    REFUSED("comm", gpucoll_copy(NULL, &number, &request, 1, GPUCOLL_HOST));
    REFUSED("to", gpucoll_copy(world.comm, NULL, &number, 1, GPUCOLL_HOST));
    REFUSED("from", gpucoll_copy(world.comm, &number, NULL, 1, GPUCOLL_HOST));
    check_questions();
    run_each(&world, space, 100);
}

/* Where only the last rank is wrong, every rank must hear of it. */
void arguments_of_configs(enum space space)
{
    const gpucoll_config_t unset = GPUCOLL_CONFIG_INIT;
    const bool is_last = world.rank == world.size - 1;
    gpucoll_config_t config = {0};
    gpucoll_comm_t comm;

    (void)space;
    REFUSED("mpi", gpucoll_comm_from_mpi(MPI_COMM_NULL, NULL, &comm));
    REFUSED("comm", gpucoll_comm_from_mpi(world.mpi, NULL, NULL));
    REFUSED("config", gpucoll_comm_from_mpi(world.mpi, is_last ? &config : NULL, &comm));
    config = unset;
    config.backends = "shm,pigeon";
    REFUSED("backends", gpucoll_comm_from_mpi(world.mpi, is_last ? &config : &unset, &comm));
    config = unset;
    config.reproducible = is_last;
    if (world.size > 1)
        REFUSED("GPUCOLL_REPRODUCIBLE", gpucoll_comm_from_mpi(world.mpi, &config, &comm));
    config = unset;
    config.device = is_last ? 4096 : GPUCOLL_UNSET;
    if (gpu.context)
        REFUSED("device", gpucoll_comm_from_mpi(world.mpi, &config, &comm));
}
