/*
 * What gpurun --accelerate-nccl costs. "comms" makes communicators, as PyTorch does for each pair of ranks. "calls"
 * times enqueueing through the drop-in beside the same in the real NCCL, and so needs a GPU or a pretend host for each
 * rank.
 */
#include <dlfcn.h>
#include <gpucoll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "runtime/nccl/api.h"

enum { COMMS = 50, ROUNDS = 201, CALLS_IN_A_ROUND = 50, COUNT = 4 };

struct nccl {
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GC_NCCL_FUNCTIONS(X)
#undef X
};

static gpucoll_comm_t world;
static int rank, ranks;
static float *buffer;
static gc_CUstream stream;
static gc_CUevent event;

static struct {
    int (*get_info)(size_t *available, size_t *total);
    int (*alloc)(float **buffer, size_t bytes);
    gc_cuStreamCreate_fn *create_stream;
    gc_cuStreamSynchronize_fn *synchronize;
    gc_cuEventCreate_fn *create_event;
    gc_cuEventRecord_fn *record;
} cuda;

static void check(int result, const char *what)
{
    if (result) {
        fprintf(stderr, "drop-in: %s failed with %d. %s\n", what, result, gpucoll_last_error());
        exit(1);
    }
}

#define CHECK(call) check((int)(call), #call)

static void find(void *library, const char *name, void *function)
{
    const void *address = dlsym(library, name);

    check(!address, name);
    memcpy(function, (const void *)&address, sizeof address);
}

static void *open_library(const char *name)
{
    const char *path = NULL;

    CHECK(gpucoll_library(name, &path, NULL));
    return dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
}

static struct nccl find_nccl(void *library)
{
    struct nccl nccl;

#define X(result, name, parameters) find(library, #name, (void *)&nccl.name);
    GC_NCCL_FUNCTIONS(X)
#undef X
    return nccl;
}

static double microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static void settle(void)
{
    CHECK(cuda.synchronize(stream));
    CHECK(gpucoll_barrier(world, GPUCOLL_HOST, NULL));
}

static void allreduce(const struct nccl *nccl, gc_ncclComm_t comm)
{
    CHECK(nccl->ncclAllReduce(buffer, buffer + COUNT, COUNT, GC_ncclFloat32, GC_ncclSum, comm, stream));
}

static void shift(const struct nccl *nccl, gc_ncclComm_t comm)
{
    CHECK(nccl->ncclGroupStart());
    CHECK(nccl->ncclSend(buffer, COUNT, GC_ncclFloat32, (rank + 1) % ranks, comm, stream));
    CHECK(nccl->ncclRecv(buffer + COUNT, COUNT, GC_ncclFloat32, (rank + ranks - 1) % ranks, comm, stream));
    CHECK(nccl->ncclGroupEnd());
}

static gc_ncclComm_t make_comm(const struct nccl *nccl)
{
    gc_ncclUniqueId id = {{0}};
    gc_ncclComm_t comm;

    if (rank == 0)
        CHECK(nccl->ncclGetUniqueId(&id));
    CHECK(gpucoll_broadcast(&id, &id, sizeof id, GPUCOLL_UINT8, 0, world, GPUCOLL_HOST, NULL));
    CHECK(nccl->ncclCommInitRankConfig(&comm, ranks, id, rank, NULL));
    allreduce(nccl, comm);
    return comm;
}

/* The first loads the kernels, which the rest share. The driver counts the memory of all ranks on the GPU. */
static void time_comms(const struct nccl *nccl)
{
    gc_ncclComm_t comms[1 + COMMS] = {make_comm(nccl)};
    size_t before, after, total;
    double start;

    settle();
    CHECK(cuda.get_info(&before, &total));
    settle();
    start = microseconds();
    for (int i = 1; i <= COMMS; i++)
        comms[i] = make_comm(nccl);
    settle();
    CHECK(cuda.get_info(&after, &total));
    if (rank == 0)
        printf("%d communicators of %d ranks, each with one call: %.2f s, and %.1f MiB each on this GPU\n", COMMS,
               ranks, (microseconds() - start) / 1e6, (double)(before - after) / COMMS / (1 << 20));
    settle();
    for (int i = 0; i <= COMMS; i++)
        CHECK(nccl->ncclCommDestroy(comms[i]));
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* They take turns, in rounds that are too short to fill the GPU's queue. The drop-in needs an event for each call. */
static void time_call(const char *name, void (*call)(const struct nccl *, gc_ncclComm_t), const struct nccl nccls[2],
                      const gc_ncclComm_t comms[2])
{
    enum { DROP_IN, NCCL, NCCL_AND_EVENT, WAYS };
    double times[WAYS][ROUNDS];

    for (int i = 0; i < WAYS * ROUNDS; i++) {
        const int way = i % WAYS;
        double start;

        settle();
        start = microseconds();
        for (int j = 0; j < CALLS_IN_A_ROUND; j++) {
            call(&nccls[way != DROP_IN], comms[way != DROP_IN]);
            if (way == NCCL_AND_EVENT)
                CHECK(cuda.record(event, stream));
        }
        times[way][i / WAYS] = (microseconds() - start) / CALLS_IN_A_ROUND;
    }
    for (int way = 0; way < WAYS; way++)
        qsort(times[way], ROUNDS, sizeof(double), compare_times);
    if (rank == 0)
        printf("%s: %.2f us to enqueue through the drop-in, %.2f in NCCL, and %.2f with an event; medians of %d\n",
               name, times[DROP_IN][ROUNDS / 2], times[NCCL][ROUNDS / 2], times[NCCL_AND_EVENT][ROUNDS / 2], ROUNDS);
}

static void time_calls(const struct nccl *drop_in)
{
    const struct nccl nccls[] = {*drop_in, find_nccl(open_library("nccl"))};
    gc_ncclComm_t comms[2];

    for (int i = 0; i < 2; i++)
        comms[i] = make_comm(&nccls[i]);
    time_call("all-reduce", allreduce, nccls, comms);
    time_call("send and receive", shift, nccls, comms);
    settle();
    for (int i = 0; i < 2; i++)
        CHECK(nccls[i].ncclCommDestroy(comms[i]));
}

int main(int argc, char **argv)
{
    struct nccl drop_in;
    void *driver;

    if (argc != 2 || (strcmp(argv[1], "comms") != 0 && strcmp(argv[1], "calls") != 0) ||
        !dlsym(RTLD_DEFAULT, "gpucoll_nccl_drop_in")) {
        fputs("Usage: gpurun -np N --accelerate-nccl drop-in comms|calls\n", stderr);
        return 2;
    }
    CHECK(gpucoll_init(&world));
    rank = gpucoll_rank(world);
    ranks = gpucoll_size(world);
    drop_in = find_nccl(RTLD_DEFAULT);
    driver = open_library("cuda");
    find(driver, "cuMemGetInfo_v2", (void *)&cuda.get_info);
    find(driver, "cuMemAlloc_v2", (void *)&cuda.alloc);
    find(driver, "cuStreamCreate", (void *)&cuda.create_stream);
    find(driver, "cuStreamSynchronize", (void *)&cuda.synchronize);
    find(driver, "cuEventCreate", (void *)&cuda.create_event);
    find(driver, "cuEventRecord", (void *)&cuda.record);
    CHECK(cuda.create_event(&event, GC_CU_EVENT_DISABLE_TIMING));
    CHECK(cuda.alloc(&buffer, sizeof *buffer * 2 * COUNT));
    CHECK(cuda.create_stream(&stream, GC_CU_STREAM_NON_BLOCKING));
    (strcmp(argv[1], "comms") == 0 ? time_comms : time_calls)(&drop_in);
    CHECK(gpucoll_finalize());
    return 0;
}
