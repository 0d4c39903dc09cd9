/* Buffers that NCCL allocates or registers, on a communicator whose program has promised to pass them alike. */
#include <stdlib.h>
#include <string.h>

#include "tests/suite/suite.h"

enum { WORDS = 1 << 20, COUNT = 300000 };

static bool skips_symmetric(void)
{
    const bool skips = strcmp(route_of(&world, DEVICE), "nccl") != 0;

    if (skips)
        skip("only the route nccl has symmetric buffers");
    return skips;
}

static struct group open_symmetric(bool fragile)
{
    struct group group;

    setenv("GPUCOLL_SYMMETRIC", "1", 1);
    group = fragile ? group_open_fragile(GPUCOLL_UNSET) : group_open(NULL);
    unsetenv("GPUCOLL_SYMMETRIC");
    return group;
}

static void run_in_graph(struct batch *batch)
{
    void *graph, *executable;

    batch_load(batch);
    CU(cuStreamBeginCapture, gpu.stream, CAPTURE_GLOBAL);
    batch_start_all(batch, gpu.stream, NULL);
    CU(cuStreamEndCapture, gpu.stream, &graph);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    CU(cuGraphDestroy, graph);
    CU(cuGraphLaunch, executable, gpu.stream);
    OK(gpucoll_sync(batch->group->comm, gpu.stream));
    batch_check(batch);
    CU(cuGraphExecDestroy, executable);
}

/* A batch for each call, whose buffers then start at the same offset on all ranks. */
static void run_alone(struct batch *batch, struct call call)
{
    batch_add(batch, call);
    batch_run(batch);
    if (call.kind % 2 == 0)
        run_in_graph(batch);
    batch_close(batch);
}

/* Every collective, with both its buffers symmetric or only one, and through the adapter's scratch too. */
void symmetric_calls(enum space space)
{
    static const enum source sources[][SIDES] = {
        {FROM_GPUCOLL, FROM_GPUCOLL}, {FROM_GPUCOLL, ORDINARY}, {ORDINARY, FROM_GPUCOLL}};

    if (skips_symmetric())
        return;

    struct group group = open_symmetric(false);

    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        struct batch batch = {&group, space, {sources[i][SEND], sources[i][RECV]}, .owner = group.comm};

        for (int kind = 0; kind < ALL_KINDS; kind++) {
            struct call call = call_of(&group, kind, i == 1 ? GPUCOLL_INT32 : GPUCOLL_FLOAT32, 600 * KIB);

            call.root = 1;
            call.op = i == 1 && kind_reduces(kind) ? GPUCOLL_BXOR : GPUCOLL_SUM;
            call.in_place = i == 2 && (kind == GPUCOLL_ALLTOALL || kind == GPUCOLL_ALLGATHER);
            if (i == 0 || is_kept())
                run_alone(&batch, call);
        }
    }
    group_close(&group);
}

/* Messages need no promise: only rank 0 has them in a symmetric buffer, of this communicator or of another. */
void symmetric_messages(enum space space)
{
    if (skips_symmetric())
        return;

    struct group owner = open_symmetric(false), other = group_split(&owner, 0, 0);
    const enum source source = world.rank == 0 ? FROM_GPUCOLL : ORDINARY;

    OK(gpucoll_comm_prepare(other.comm));
    for (int i = 0; i < 2; i++) {
        struct batch batch = {i ? &other : &owner, space, {source, source}, .owner = owner.comm};

        batch_add(&batch, (struct call){GPUCOLL_SENDRECV, GPUCOLL_INT32, .count = 1000, .root = 1});
        batch_add(&batch, (struct call){GPUCOLL_SENDRECV, GPUCOLL_INT32, .count = COUNT, .root = 1});
        batch_add(&batch, call_of(&owner, GPUCOLL_ALLTOALLV, GPUCOLL_INT32, 100 * KIB));
        batch_add(&batch, call_of(&owner, GPUCOLL_GATHER, GPUCOLL_INT32, 100 * KIB));
        batch_run(&batch);
        run_in_graph(&batch);
        batch_close(&batch);
    }
    group_close(&other);
    group_close(&owner);
}

/* The program's own memory. The communicator ends with it still registered. */
void symmetric_registered(enum space space)
{
    if (skips_symmetric())
        return;

    struct group group = open_symmetric(false);
    struct batch batch = {.group = &group, .space = space};
    const struct arena *send = &batch.arenas[SEND], *recv = &batch.arenas[RECV];
    void *forgotten;

    batch_add_each(&batch, MIB);
    batch_load(&batch);
    OK(gpucoll_register(group.comm, send->live, send->bytes));
    OK(gpucoll_register(group.comm, recv->live + 16, 1000)); /* NCCL is not given this one */
    OK(gpucoll_register(group.comm, recv->live, recv->bytes));
    batch_run(&batch);
    OK(gpucoll_deregister(group.comm, send->live));
    batch_run(&batch);
    OK(gpucoll_alloc(group.comm, MIB, GPUCOLL_MEMORY_DEVICE, &forgotten));
    GIVES(GPUCOLL_ERR_MEMORY, NULL,
          gpucoll_alloc(group.comm, group.rank ? 8 : (size_t)1 << 50, GPUCOLL_MEMORY_DEVICE, &forgotten));
    group_close(&group);
    batch_close(&batch);
}

/* The last rank breaks the promise with an ordinary buffer, or with another offset. */
static void break_promise(bool by_offset)
{
    struct group group = open_symmetric(true);
    const bool differs = group.rank == group.size - 1;
    float *symmetric, *ordinary, *buffer;
    gpucoll_status_t status;

    OK(gpucoll_alloc(group.comm, WORDS * sizeof(float), GPUCOLL_MEMORY_DEVICE, (void **)&symmetric));
    CU(cuMemAlloc, (void **)&ordinary, WORDS * sizeof(float));
    buffer = !differs ? symmetric : by_offset ? symmetric + 1024 : ordinary;
    status = gpucoll_allreduce(buffer, buffer, COUNT, GPUCOLL_FLOAT32, GPUCOLL_SUM, group.comm, gpu.stream, NULL);
    GIVES(GPUCOLL_ERR_MISMATCH, "fragile", status ? status : gpucoll_sync(group.comm, gpu.stream));
    CHECK(strstr(gpucoll_last_error(), "symmetric") != NULL);
    group_close_broken(&group, GPUCOLL_ERR_MISMATCH);
    CU(cuMemFree, ordinary);
}

void symmetric_mismatch(enum space space)
{
    (void)space;
    if (skips_symmetric())
        return;
    break_promise(true);
    if (is_kept())
        break_promise(false);
}
