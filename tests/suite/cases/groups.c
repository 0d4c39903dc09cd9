/* Sends and receives, and groups of calls. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

static struct call message(gpucoll_type_t type, size_t count, int onward)
{
    return (struct call){GPUCOLL_SENDRECV, type, .count = count, .root = onward, .skewed = count % 2};
}

/* One end of the batch's message `index`. */
static void post(struct batch *batch, int index, enum side side, gpucoll_request_t *request)
{
    const struct group *group = batch->group;
    const struct call *call = &batch->trials[index].call;
    gpucoll_stream_t stream = stream_of(batch->space);
    void *buffer = batch_buffer(batch, index, side);

    check_doing(batch->trials[index].name);
    if (side == SEND)
        OK(gpucoll_send(buffer, call->count, call->type, (group->rank + call->root) % group->size, group->comm, stream,
                        request));
    else
        OK(gpucoll_recv(buffer, call->count, call->type, (group->rank + group->size - call->root) % group->size,
                        group->comm, stream, request));
}

static void end_group(struct batch *batch, bool with_handle)
{
    gpucoll_request_t request = NULL;

    OK(gpucoll_group_end(batch->group->comm, with_handle ? &request : NULL));
    OK(with_handle ? gpucoll_wait(&request) : gpucoll_sync(batch->group->comm, stream_of(batch->space)));
    batch_check(batch);
}

/* With no group, a message goes round the ring one rank at a time, while the others have no part in it. */
void groups_ring(enum space space)
{
    const size_t counts[] = {0, 1, 13, 9000, 600001};
    struct batch batch = {.group = &world, .space = space};

    for (size_t i = 0; i < COUNT_OF(counts); i++)
        batch_add(&batch, message(GPUCOLL_FLOAT32, counts[i], 1));
    batch_load(&batch);
    for (int i = 0; i < batch.count; i++) {
        gpucoll_request_t request = NULL;

        post(&batch, i, world.rank == 0 ? SEND : RECV, NULL);
        post(&batch, i, world.rank == 0 ? RECV : SEND, i % 2 ? &request : NULL);
        OK(gpucoll_wait(&request));
    }
    OK(gpucoll_sendrecv(NULL, 5, GPUCOLL_NO_PEER, NULL, 5, GPUCOLL_NO_PEER, GPUCOLL_INT8, world.comm, stream_of(space),
                        NULL));
    OK(gpucoll_sync(world.comm, stream_of(space)));
    batch_check(&batch);
    batch_close(&batch);
}

/* Every rank is a neighbour, itself included. Each channel has several messages, some too large for any buffer. */
void groups_halo(enum space space)
{
    struct batch batch = {.group = &world, .space = space};

    for (int onward = 0; onward < world.size && batch.count + 3 < BATCH_MAX; onward++) {
        batch_add(&batch, message(GPUCOLL_FLOAT64, onward == 1 ? 400001 : 20000, onward));
        batch_add(&batch, message(GPUCOLL_UINT8, 0, onward));
        batch_add(&batch, message(GPUCOLL_INT16, 7 + (size_t)onward, onward));
    }
    batch_add(&batch, message(GPUCOLL_COMPLEX128, 9001, world.size - 1));
    /* All sends first, all receives first, and each rank its own way. */
    for (int way = 0; way < 3; way++) {
        const enum side first = (way < 2 ? way : world.rank) % 2;

        batch_load(&batch);
        OK(gpucoll_group_start(world.comm));
        for (int turn = 0; turn < 2 * batch.count; turn++)
            post(&batch, turn % batch.count, turn < batch.count ? first : !first, NULL);
        end_group(&batch, way == 1);
    }
    batch_close(&batch);
}

/* A ring whose messages are too large for the buffers of any route. */
static struct batch open_long_ring(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    const size_t others = world.size > 1 ? (size_t)world.size - 1 : 1;

    batch_add(&batch, message(GPUCOLL_FLOAT64, 3000 * KIB / others, 1));
    return batch;
}

/* Rank 0 groups its two ends. The others make theirs one after the other, so one of its messages needs the other. */
static void pass_round(struct batch *batch, enum side first)
{
    const bool groups = world.rank == 0;

    if (groups)
        OK(gpucoll_group_start(world.comm));
    post(batch, 0, first, NULL);
    post(batch, 0, !first, NULL);
    if (groups)
        OK(gpucoll_group_end(world.comm, NULL));
}

void groups_one_sided(enum space space)
{
    struct batch batch = open_long_ring(space);

    for (enum side first = 0; first < 2; first++) {
        batch_load(&batch);
        pass_round(&batch, first);
        OK(gpucoll_sync(world.comm, stream_of(space)));
        batch_check(&batch);
    }
    batch_close(&batch);
}

/* While rank 0's group waits for its neighbours, the other ranks wake it with messages that are not its concern. */
void groups_disturbed(enum space space)
{
    enum { PAUSE_MS = 10 };
    const int last = world.size - 1;
    gpucoll_stream_t stream = stream_of(space);

    if (strcmp(route_of(&world, space), "ipc") != 0 || world.size < 6 || may_block(&world, space)) {
        skip("it needs six ranks on one GPU, whose calls do not block");
        return;
    }

    struct batch batch = open_long_ring(space);

    OK(gpucoll_comm_prepare(world.comm));
    batch_load(&batch);
    for (int rank = 2; world.rank == 0 && rank < last; rank++)
        OK(gpucoll_send(NULL, 0, GPUCOLL_INT8, rank, world.comm, stream, NULL));
    MPI_Barrier(world.mpi);
    if (world.rank > 1 && world.rank < last) {
        sleep_ms(2 * PAUSE_MS * world.rank);
        OK(gpucoll_recv(NULL, 0, GPUCOLL_INT8, 0, world.comm, stream, NULL));
        sleep_ms(PAUSE_MS);
        OK(gpucoll_send(NULL, 0, GPUCOLL_INT8, 0, world.comm, stream, NULL));
    } else if (world.rank > 0) {
        sleep_ms(2 * PAUSE_MS * world.size);
    }
    pass_round(&batch, RECV);
    for (int rank = 2; world.rank == 0 && rank < last; rank++)
        OK(gpucoll_recv(NULL, 0, GPUCOLL_INT8, rank, world.comm, stream, NULL));
    OK(gpucoll_sync(world.comm, stream));
    batch_check(&batch);
    batch_close(&batch);
}

/* More messages on one channel than a ring, a batch of memory operations or a kernel's list holds. */
void groups_many_messages(enum space space)
{
    enum { MESSAGES = 150, EACH_HAS = 3 };
    const int to = (world.rank + 1) % world.size, from = (world.rank + world.size - 1) % world.size;
    struct batch batch = {.group = &world, .space = space};

    batch_add(&batch, message(GPUCOLL_UINT8, (size_t)MESSAGES * EACH_HAS, 1));
    batch_load(&batch);
    OK(gpucoll_group_start(world.comm));
    for (size_t at = 0; at < (size_t)MESSAGES * EACH_HAS; at += EACH_HAS)
        OK(gpucoll_sendrecv((char *)batch_buffer(&batch, 0, SEND) + at, EACH_HAS, to,
                            (char *)batch_buffer(&batch, 0, RECV) + at, EACH_HAS, from, GPUCOLL_UINT8, world.comm,
                            stream_of(space), NULL));
    end_group(&batch, false);
    batch_close(&batch);
}

/* Runs of all-reduces that can travel together, between calls that cannot. Inner groups change nothing. */
void groups_collectives(enum space space)
{
    static const struct call forms[] = {
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, .op = GPUCOLL_SUM},
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, .op = GPUCOLL_MAX},
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT16, .op = GPUCOLL_AVG},
        {GPUCOLL_ALLREDUCE, GPUCOLL_COMPLEX64, .op = GPUCOLL_SUM},
        {GPUCOLL_ALLREDUCE, GPUCOLL_INT16, .op = GPUCOLL_BXOR},
        {GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT64_INDEX, .op = GPUCOLL_MINLOC},
    };
    const size_t counts[] = {256, 0, 1, 37, 70001, 5, 200};
    struct batch batch = {.group = &world, .space = space};
    gpucoll_request_t request = NULL;

    for (size_t i = 0; i < COUNT_OF(forms) * COUNT_OF(counts); i++) {
        struct call call = forms[i / COUNT_OF(counts)];

        call.count = counts[i % COUNT_OF(counts)];
        call.in_place = i % 3 == 0;
        call.skewed = i % 2;
        batch_add(&batch, call);
    }
    batch_add_all(&batch, 900);
    for (int round = 0; round < 2 && is_kept(); round++) {
        batch_load(&batch);
        OK(gpucoll_group_start(world.comm));
        OK(gpucoll_group_start(world.comm));
        batch_start_all(&batch, stream_of(space), NULL);
        OK(gpucoll_group_end(world.comm, &request));
        CHECK(request == NULL);
        batch_check_untouched(&batch);
        end_group(&batch, (round + world.rank) % 2);
    }
    batch_close(&batch);
}

/* More all-reduces than one kernel can pack, and on a GPU more bytes than travel as one. */
void groups_many_allreduces(enum space space)
{
    enum { CALLS = 300, EACH_HAS = 1000 };
    struct batch batch = {.group = &world, .space = space};

    batch_add(&batch, (struct call){GPUCOLL_ALLREDUCE, GPUCOLL_INT32, .count = (size_t)CALLS * EACH_HAS});
    batch_load(&batch);
    OK(gpucoll_group_start(world.comm));
    for (size_t at = 0; at < (size_t)CALLS * EACH_HAS; at += EACH_HAS)
        OK(gpucoll_allreduce((int32_t *)batch_buffer(&batch, 0, SEND) + at,
                             (int32_t *)batch_buffer(&batch, 0, RECV) + at, EACH_HAS, GPUCOLL_INT32, GPUCOLL_SUM,
                             world.comm, stream_of(space), NULL));
    end_group(&batch, true);
    batch_close(&batch);
}

static void start_as_group(struct batch *batch)
{
    OK(gpucoll_group_start(batch->group->comm));
    batch_start_all(batch, stream_of(batch->space), NULL);
    OK(gpucoll_group_end(batch->group->comm, NULL));
}

/* The uneven collectives that need no messages, alone and then in a group. nccl.sh counts what NCCL is given. */
void groups_one_launch(enum space space)
{
    const gpucoll_collective_t others[] = {GPUCOLL_ALLREDUCE, GPUCOLL_ALLTOALL, GPUCOLL_ALLGATHER, GPUCOLL_BROADCAST};
    struct batch batch = {.group = &world, .space = space};

    batch_add(&batch, call_of(&world, GPUCOLL_ALLGATHERV, GPUCOLL_INT32, 9 * KIB));
    batch_add(&batch, call_of(&world, GPUCOLL_REDUCE_SCATTERV, GPUCOLL_INT32, 9 * KIB));
    batch_run(&batch);
    batch_close(&batch);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        batch_add(&batch, call_of(&world, others[i], GPUCOLL_INT32, (i + 1) * KIB));
    batch_add(&batch, call_of(&world, GPUCOLL_REDUCE_SCATTERV, GPUCOLL_INT32, 9 * KIB));
    batch_load(&batch);
    start_as_group(&batch);
    OK(gpucoll_sync(world.comm, stream_of(space)));
    batch_check(&batch);
    batch_close(&batch);
}

/* NCCL may choose an algorithm for a large group that it has never used. Rank 0 ends its group before the others. */
void groups_never_wait(enum space space)
{
    if (strcmp(route_of(&world, space), "nccl") != 0 || may_block(&world, space)) {
        skip("only NCCL launches a group as one, and here a call may block");
        return;
    }

    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space};

    OK(gpucoll_comm_prepare(group.comm));
    for (int i = 0; i < BATCH_MAX; i++)
        batch_add(&batch, call_of(&group, i % DATA_KINDS, GPUCOLL_INT32, KIB));
    batch_load(&batch);
    if (group.rank == 0)
        start_as_group(&batch);
    MPI_Barrier(group.mpi);
    if (group.rank != 0)
        start_as_group(&batch);
    OK(gpucoll_sync(group.comm, stream_of(space)));
    batch_check(&batch);
    batch_close(&batch);
    group_close(&group);
}

/* The first two ranks need a route for their message. The others set it up with them, from their next call. */
void groups_first_call(enum space space)
{
    for (int leaves = 0; leaves < 2; leaves++) {
        struct group group = group_open(NULL);
        struct batch batch = {.group = &group, .space = space};

        batch_add(&batch, message(GPUCOLL_INT32, 100, 1));
        batch_load(&batch);
        if (group.rank < 2) {
            post(&batch, 0, group.rank == 0 ? SEND : RECV, NULL);
            OK(gpucoll_sync(group.comm, stream_of(space)));
            CHECK(batch_has_results(&batch) == (group.rank == 1));
        }
        if (!leaves)
            OK(gpucoll_barrier(group.comm, stream_of(space), NULL));
        group_close(&group);
        batch_close(&batch);
    }
}

/* In their first messages ever, rank 0 groups both ends, and the others receive before they send. */
void groups_unlike(enum space space)
{
    struct group group = group_open(NULL);
    struct batch batch = {.group = &group, .space = space};

    OK(gpucoll_comm_prepare(group.comm));
    batch_add(&batch, message(GPUCOLL_FLOAT32, 16, 1));
    batch_load(&batch);
    if (group.rank == 0) {
        batch_start(&batch, 0, stream_of(space), NULL);
    } else {
        post(&batch, 0, RECV, NULL);
        post(&batch, 0, SEND, NULL);
    }
    OK(gpucoll_sync(group.comm, stream_of(space)));
    batch_check(&batch);
    batch_close(&batch);
    group_close(&group);
}

/* More messages than the log of them holds, from the host and then from a graph, with no wait in gpucoll. */
void groups_long_run(enum space space)
{
    enum { MESSAGES = 1100, ROUNDS = 32 };
    const int to = (world.rank + 1) % world.size, from = (world.rank + world.size - 1) % world.size;
    void *graph = NULL, *executable = NULL;

    if (strcmp(route_of(&world, space), "nccl") != 0 || getenv("GPUCOLL_NCCL_P2P_RANKS")) {
        skip("only NCCL's messages are logged");
        return;
    }

    struct group group = group_open(NULL);

    OK(gpucoll_comm_prepare(group.comm));
    for (int round = 0; round <= ROUNDS; round++) {
        if (round == ROUNDS)
            CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
        OK(gpucoll_group_start(group.comm));
        for (int i = 0; i < MESSAGES; i++)
            OK(gpucoll_sendrecv(NULL, 0, to, NULL, 0, from, (i + round) % 4, group.comm, gpu.stream, NULL));
        OK(gpucoll_group_end(group.comm, NULL));
    }
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    for (int round = 0; round < 2 * ROUNDS; round++)
        CU(cuGraphLaunch, executable, gpu.stream);
    CU(cuStreamSynchronize, gpu.stream);
    OK(gpucoll_sync(group.comm, gpu.stream));
    CU(cuGraphExecDestroy, executable);
    CU(cuGraphDestroy, graph);
    run_each(&group, space, 100);
    group_close(&group);
}

/* One bad call drops the whole group. */
static void refuse_to_drop_calls(gpucoll_stream_t stream)
{
    static char registered;
    void *allocated = NULL;

    OK(gpucoll_alloc(world.comm, 1, GPUCOLL_MEMORY_HOST, &allocated));
    OK(gpucoll_register(world.comm, &registered, 1));
    OK(gpucoll_group_start(world.comm));
    OK(gpucoll_sync(world.comm, stream));
    OK(gpucoll_barrier(world.comm, stream, NULL));
    REFUSED("group is open", gpucoll_sync(world.comm, stream));
    REFUSED("group is open", gpucoll_free(world.comm, allocated));
    REFUSED("group is open", gpucoll_deregister(world.comm, &registered));
    REFUSED("group is open", gpucoll_comm_destroy(world.comm));
    OK(gpucoll_group_end(world.comm, NULL));
    OK(gpucoll_deregister(world.comm, &registered));
    OK(gpucoll_free(world.comm, allocated));
}

void groups_refusals(enum space space)
{
    struct batch batch = {.group = &world, .space = space};
    gpucoll_stream_t stream = stream_of(space);
    gpucoll_request_t request = NULL;

    batch_add_each(&batch, 100);
    batch_load(&batch);
    REFUSED("comm", gpucoll_group_start(NULL));
    REFUSED("comm", gpucoll_group_end(NULL, NULL));
    REFUSED("no group", gpucoll_group_end(world.comm, NULL));
    OK(gpucoll_group_start(world.comm));
    OK(gpucoll_group_end(world.comm, &request));
    for (int way = 0; way < 3 + (space == DEVICE); way++) {
        static const char *const words[] = {"root", "request", "itself", "stream"};

        OK(gpucoll_group_start(world.comm));
        batch_start(&batch, 0, stream, NULL);
        if (way == 0)
            REFUSED(words[way], gpucoll_broadcast(NULL, NULL, 0, GPUCOLL_INT8, -1, world.comm, stream, NULL));
        else if (way == 1)
            REFUSED(words[way], gpucoll_barrier(world.comm, stream, &request));
        else if (way == 2)
            OK(gpucoll_send(NULL, 0, GPUCOLL_INT8, world.rank, world.comm, stream, NULL));
        else
            REFUSED(words[way], gpucoll_barrier(world.comm, gpu.second, NULL));
        REFUSED(words[way], gpucoll_group_end(world.comm, &request));
        CHECK(request == NULL);
    }
    OK(gpucoll_sync(world.comm, stream));
    batch_check_untouched(&batch);
    batch_run(&batch);
    batch_close(&batch);
    refuse_to_drop_calls(stream);
}
