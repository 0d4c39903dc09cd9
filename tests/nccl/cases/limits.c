/* What gpucoll promises to ranks that share one GPU. */
#include <dlfcn.h>
#include <string.h>

#include "tests/nccl/cases.h"

enum { COMMS = 50 };

/* The mock counts one process's memory, and a real driver the whole GPU's. */
static long bytes_in_use(void)
{
    const bool counts = cuda.is_mock ? self.first % options.per_process == 0 : self.first == 0;
    size_t available, total;

    barrier();
    gpu_use(self.gpus);
    CU(cuMemGetInfo, &available, &total);
    return sum_over_threads(counts ? (long)(total - available) : 0);
}

static void open_all(struct comm *comms)
{
    for (int i = 0; i < COMMS; i++) {
        comms[i] = comm_open();
        exercise(&comms[i]);
    }
}

static void destroy_all(struct comm *comms)
{
    for (int i = 0; i < COMMS; i++)
        comm_destroy(&comms[i]);
}

void limits_memory(void)
{
    const long slack = cuda.is_mock ? 0 : options.ranks * (long)(2 * MIB); /* a real driver keeps a page or so */
    struct comm comms[COMMS] = {comm_open()};
    long before, each, kept;

    /* What the process takes once, such as the kernels, is no communicator's. */
    exercise(comms);
    comm_destroy(comms);
    before = bytes_in_use();
    open_all(comms);
    each = (bytes_in_use() - before) / COMMS / options.ranks;
    if (each > (long)(8 * MIB))
        FAIL("a communicator takes %ld bytes for each rank", each);
    /* A real driver keeps the memory of destroyed events for later ones, so only a second round shows a leak. */
    if (!cuda.is_mock) {
        destroy_all(comms);
        before = bytes_in_use();
        open_all(comms);
    }
    for (int round = 0; round < 3; round++)
        run_call(comms, (struct spec){ALL_REDUCE, 2 * MIB, ncclInt64, .in_place = true});
    destroy_all(comms);
    kept = bytes_in_use() - before;
    if (kept > slack)
        FAIL("%ld bytes were not given back", kept);
}

/* A rank that aborts before the others keeps its memory until it next ends a communicator. */
void limits_aborts(void)
{
    const long slack = cuda.is_mock ? 0 : options.ranks * (long)(2 * MIB);
    struct comm comm = comm_open();

    exercise(&comm);
    comm_destroy(&comm);

    const long before = bytes_in_use();

    aborts_stuck();
    if (bytes_in_use() - before > slack)
        FAIL("the memory of an aborted communicator was not given back");
}

/* The client also runs on an NCCL that lacks these. */
static void *function(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);

    if (!address)
        FAIL("there is no %s", name);
    return address;
}

static void check_refusal(const char *name, int result, ncclComm_t handle)
{
    const char *message = ncclGetLastError(handle);

    if (result == ncclSuccess || result == ncclInProgress || !strstr(message, name))
        FAIL("%s gives %d, and the message \"%s\"", name, result, message);
}

static void ask_for_too_much(const struct member *member)
{
    int (*create)(ncclComm_t, const void *, void *) = function("ncclDevCommCreate");
    int (*put)(const void *, size_t, int, int, void *, size_t, int, int, unsigned, ncclComm_t, cudaStream_t) =
        function("ncclPutSignal");
    int (*grow)(ncclComm_t, int, const ncclUniqueId *, int, ncclComm_t *, ncclConfig_t *) = function("ncclCommGrow");
    const struct {
        size_t size;
        unsigned magic, version;
        char rest[256];
    } requirements = {sizeof requirements, 0xcafebeef, 22809, {0}};
    char device_comm[1024];
    ncclComm_t handle = member->handle, grown = NULL;

    check_refusal("ncclDevCommCreate", create(handle, &requirements, device_comm), handle);
    check_refusal("ncclPutSignal",
                  put(member->gpu->arena, 1, ncclInt8, 0, NULL, 0, 0, 0, 0, handle, member->gpu->streams[FIRST_STREAM]),
                  handle);
    check_refusal("ncclCommGrow", grow(handle, member->size + 1, NULL, -1, &grown, NULL), handle);
    CHECK(grown == NULL);
}

/* A refusal leaves the communicator as it was. */
void limits_refusals(void)
{
    struct comm comm = comm_open();

    check_refusal("ncclCommInitAll", ncclCommInitAll(&(ncclComm_t){NULL}, -1, (const int[]){0}), NULL);
    EACH_RANK (member, &comm)
        ask_for_too_much(member);
    comm_check(&comm);
    exercise(&comm);
    comm_destroy(&comm);
}

/* Ranks of one process on one GPU, with a thread each. A real driver deadlocks on their graphs, now and then. */
void limits_sibling_graphs(void)
{
    struct comm comm = comm_open();
    struct call call = call_make(&comm, (struct spec){ALL_REDUCE, 1000, ncclFloat32, .op = ncclSum});
    cudaStream_t stream = self.gpus->streams[FIRST_STREAM];
    void *graph;

    CU(cuStreamBeginCapture, stream, CAPTURE_THREAD_LOCAL);
    check_refusal("cannot capture", call_try(&call), comm.members->handle);
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphDestroy, graph);
    call_free(&call);
    exercise(&comm);
    comm_destroy(&comm);
}
