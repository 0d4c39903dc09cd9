#include "collectives/backends/nccl/warm_up.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/base/error.h"

enum { NAP_NS = 200000, WORDS = GC_NCCL_BUFFER_BYTES / sizeof(uint32_t), FEW_WORDS = 64 };
enum collective { ALLREDUCE, REDUCE_SCATTER, ALLGATHER, BROADCAST, REDUCE };

#define MOST_SIMULATED (UINT64_C(1) << 36) /* bytes */
#define MOST_RUN ((size_t)64 << 20)
#define GROUP_SPAN (UINT64_C(1) << 22) /* twelve sizes, for each of five variants */
#define ROUNDING 1e-5F

struct warm_up {
    struct gc_nccl_comm *comm;
    gc_CUstream stream;
    uint32_t *words; /* the host's copy of the communicator's buffer */
};

/* The kernel never ends if a peer has failed, and would hang the next route unless this thread is free to abort it. */
static gpucoll_status_t finish(const struct warm_up *warm_up, int result)
{
    gpucoll_status_t status = gc_nccl_wait(warm_up->comm, result, "set-up");

    while (!status && (result = gc_cuda.cuStreamQuery(warm_up->stream)) == GC_CUDA_ERROR_NOT_READY) {
        status = gc_nccl_check(warm_up->comm, "set-up");
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return status ? status : gc_cuda_check(result, "NCCL's first kernel");
}

/* A collective in place on `bytes` from `buffer`. A simulated one may be larger than the communicator's own, and names
 * only its start. */
static int call(const struct warm_up *warm_up, enum collective kind, char *buffer, size_t bytes, int type, int op)
{
    struct gc_nccl_comm *comm = warm_up->comm;
    const size_t count = bytes / sizeof(uint32_t), block = count / (size_t)comm->ranks;
    const bool fits = gc_address(buffer) != comm->buffer || bytes <= GC_NCCL_BUFFER_BYTES;
    char *own = buffer + (fits ? (size_t)comm->rank * block * sizeof(uint32_t) : 0);

    switch (kind) {
    case ALLREDUCE:
        return gc_nccl.ncclAllReduce(buffer, buffer, count, type, op, comm->native, warm_up->stream);
    case REDUCE_SCATTER:
        return gc_nccl.ncclReduceScatter(buffer, own, block, type, op, comm->native, warm_up->stream);
    case ALLGATHER:
        return gc_nccl.ncclAllGather(own, buffer, block, type, comm->native, warm_up->stream);
    case BROADCAST:
        return gc_nccl.ncclBroadcast(buffer, buffer, count, type, 0, comm->native, warm_up->stream);
    default:
        return gc_nccl.ncclReduce(buffer, buffer, count, type, op, 0, comm->native, warm_up->stream);
    }
}

/* Word `index` of what `rank` contributes. It is never 0. */
static uint32_t word_of(int rank, size_t index)
{
    return (uint32_t)(rank + 1) * (2 * (uint32_t)index + 1);
}

static gpucoll_status_t upload(const struct warm_up *warm_up)
{
    for (size_t i = 0; i < WORDS; i++)
        warm_up->words[i] = word_of(warm_up->comm->rank, i);
    return gc_gpu_write(warm_up->comm->buffer, warm_up->words, GC_NCCL_BUFFER_BYTES);
}

static gpucoll_status_t download(const struct warm_up *warm_up, int result)
{
    gpucoll_status_t status = finish(warm_up, result);

    if (!status)
        status = GC_CU(cuMemcpyAsync, gc_address(warm_up->words), warm_up->comm->buffer, GC_NCCL_BUFFER_BYTES,
                       warm_up->stream);
    return status ? status : GC_CU(cuStreamSynchronize, warm_up->stream);
}

static gpucoll_status_t report_wrong_data(const char *what)
{
    return gc_fail(GPUCOLL_ERR_SYSTEM,
                   "NCCL %s gave wrong data in a test %s.\n"
                   "Check the links between the GPUs, such as for ACS or an IOMMU, or try NCCL_P2P_DISABLE=1.",
                   gc_nccl.version_text, what);
}

static gpucoll_status_t check_sum(const struct warm_up *warm_up, size_t count)
{
    const uint64_t ranks = (uint64_t)warm_up->comm->ranks;
    gpucoll_status_t status = upload(warm_up);

    if (!status)
        status = download(warm_up, call(warm_up, ALLREDUCE, gc_pointer(warm_up->comm->buffer), count * sizeof(uint32_t),
                                        GC_ncclUint32, GC_ncclSum));
    for (size_t i = 0; !status && i < count; i++)
        if (warm_up->words[i] != (uint32_t)(ranks * (ranks + 1) / 2) * word_of(0, i))
            status = report_wrong_data("all-reduce");
    return status;
}

static gpucoll_status_t check_gather(const struct warm_up *warm_up)
{
    const size_t block = WORDS / (size_t)warm_up->comm->ranks;
    gpucoll_status_t status = upload(warm_up);

    if (!status)
        status = download(warm_up, call(warm_up, ALLGATHER, gc_pointer(warm_up->comm->buffer), GC_NCCL_BUFFER_BYTES,
                                        GC_ncclUint32, GC_ncclSum));
    for (size_t i = 0; !status && i < block * (size_t)warm_up->comm->ranks; i++)
        if (warm_up->words[i] != word_of((int)(i / block), i))
            status = report_wrong_data("all-gather");
    return status;
}

/* The algorithm depends on the collective, the size, and whether a switch can do the operation, as it can a sum. */
static const struct variant {
    enum collective kind;
    int op;
} variants[] = {
    {ALLREDUCE, GC_ncclSum}, {ALLREDUCE, GC_ncclProd}, {REDUCE_SCATTER, GC_ncclSum}, {REDUCE_SCATTER, GC_ncclProd},
    {ALLGATHER, GC_ncclSum}, {BROADCAST, GC_ncclSum},  {REDUCE, GC_ncclSum},
};

struct sample {
    uint64_t bytes;
    float time; /* as NCCL estimates it */
};

/* One word for each rank. */
static uint64_t least_bytes(const struct warm_up *warm_up)
{
    return sizeof(uint32_t) * (uint64_t)warm_up->comm->ranks;
}

/* End a group whose last call gave `result`. It chooses its algorithms and connects them, and touches no memory. */
static gpucoll_status_t end_simulation(const struct warm_up *warm_up, int result, float *time)
{
    gc_ncclSimInfo_t simulation = GC_NCCL_SIM_INFO_INITIALIZER;
    const int ended = gc_nccl.ncclGroupSimulateEnd(&simulation);

    *time = simulation.estimatedTime;
    return gc_nccl_wait(warm_up->comm, result == GC_ncclSuccess ? ended : result, "set-up");
}

static gpucoll_status_t simulate(const struct warm_up *warm_up, struct variant variant, struct sample *sample)
{
    int result = gc_nccl.ncclGroupStart();

    if (result == GC_ncclSuccess)
        result =
            call(warm_up, variant.kind, gc_pointer(warm_up->comm->buffer), sample->bytes, GC_ncclFloat32, variant.op);
    return end_simulation(warm_up, result, &sample->time);
}

/*
 * An algorithm may win in only a narrow range of sizes. Each one's time is a line, and NCCL takes the lowest. So if the
 * time in the middle lies on the line between two samples, the same algorithm wins all the way.
 */
/* NOLINTNEXTLINE(misc-no-recursion): each level halves the range */
static gpucoll_status_t simulate_between(const struct warm_up *warm_up, struct variant variant, struct sample low,
                                         struct sample high)
{
    const uint64_t unit = least_bytes(warm_up);
    struct sample middle = {.bytes = (low.bytes + high.bytes) / 2 / unit * unit};
    gpucoll_status_t status;
    float expected;

    if (middle.bytes <= low.bytes)
        return GPUCOLL_OK;
    status = simulate(warm_up, variant, &middle);
    expected = low.time + (high.time - low.time) * (float)(middle.bytes - low.bytes) / (float)(high.bytes - low.bytes);
    if (status || fabsf(middle.time - expected) <= fabsf(expected) * ROUNDING)
        return status;
    status = simulate_between(warm_up, variant, low, middle);
    return status ? status : simulate_between(warm_up, variant, middle, high);
}

static gpucoll_status_t simulate_all(const struct warm_up *warm_up, struct variant variant)
{
    struct sample low = {.bytes = least_bytes(warm_up)};
    gpucoll_status_t status = simulate(warm_up, variant, &low);

    while (!status && low.bytes < MOST_SIMULATED) {
        struct sample high = {.bytes = 2 * low.bytes};

        status = simulate(warm_up, variant, &high);
        if (!status)
            status = simulate_between(warm_up, variant, low, high);
        low = high;
    }
    return status;
}

/* With no estimates to go by, the steps are small where ranges are narrow: in small calls with a block for each rank.
 */
static gpucoll_status_t run_all_sizes(const struct warm_up *warm_up, struct variant variant, gc_CUdeviceptr buffer)
{
    const bool has_blocks = variant.op == GC_ncclSum && (variant.kind == REDUCE_SCATTER || variant.kind == ALLGATHER);
    gpucoll_status_t status = GPUCOLL_OK;

    for (size_t bytes = MOST_RUN; !status && bytes >= sizeof(uint32_t);) {
        status = finish(warm_up, call(warm_up, variant.kind, gc_pointer(buffer), bytes, GC_ncclFloat32, variant.op));
        bytes = has_blocks && bytes <= 1 << 20 && bytes > 4 << 10 ? bytes - bytes / 16 : bytes / 8;
    }
    return status;
}

/*
 * NCCL charges a ring its latency for each call of a group, and the other algorithms far less. So in the largest group,
 * some win that never do alone. It chooses separately for sizes that are four times apart, so one group tries many.
 * A broadcast and a reduce have only the ring.
 */
static int begin_largest_group(const struct warm_up *warm_up, gc_CUdeviceptr buffer, uint64_t least, uint64_t most)
{
    int result = gc_nccl.ncclGroupStart(), calls = 0;

    for (size_t i = 0; variants[i].kind < BROADCAST; i++)
        for (uint64_t bytes = least; gc_nccl_accepted(result) && bytes <= most; bytes *= 4, calls++)
            result = call(warm_up, variants[i].kind, gc_pointer(buffer), bytes, GC_ncclFloat32, variants[i].op);
    for (; gc_nccl_accepted(result) && calls < GC_NCCL_GROUP_MAX; calls++)
        result = call(warm_up, REDUCE, gc_pointer(buffer), sizeof(uint32_t), GC_ncclFloat32, GC_ncclSum);
    return result;
}

static gpucoll_status_t simulate_group(const struct warm_up *warm_up, uint64_t least)
{
    const uint64_t most = least * GROUP_SPAN < MOST_SIMULATED ? least * GROUP_SPAN : MOST_SIMULATED;

    return end_simulation(warm_up, begin_largest_group(warm_up, warm_up->comm->buffer, least, most), &(float){0});
}

/* Every second size, and then those between. */
static gpucoll_status_t simulate_groups(const struct warm_up *warm_up)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (uint64_t least = least_bytes(warm_up); !status && least < MOST_SIMULATED; least *= 4 * GROUP_SPAN) {
        status = simulate_group(warm_up, least);
        if (!status)
            status = simulate_group(warm_up, 2 * least);
    }
    return status;
}

static gpucoll_status_t run_group(const struct warm_up *warm_up, gc_CUdeviceptr buffer)
{
    return finish(warm_up,
                  gc_nccl_end_group(begin_largest_group(warm_up, buffer, least_bytes(warm_up), MOST_RUN / 16)));
}

/* A communicator that does not block launches the calls that it is asked to simulate, so there they must be real. */
static gpucoll_status_t connect_algorithms(const struct warm_up *warm_up)
{
    const bool simulates = warm_up->comm->blocking;
    gc_CUdeviceptr buffer = 0;
    gpucoll_status_t status;

    /* The releases that cannot simulate connect everything as they start. */
    if (!gc_nccl.ncclGroupSimulateEnd || warm_up->comm->ranks == 1)
        return GPUCOLL_OK;
    status = simulates ? GPUCOLL_OK : gc_gpu_alloc(&buffer, MOST_RUN, 0);
    for (size_t i = 0; !status && i < sizeof variants / sizeof *variants; i++)
        status = simulates ? simulate_all(warm_up, variants[i]) : run_all_sizes(warm_up, variants[i], buffer);
    if (!status)
        status = simulates ? simulate_groups(warm_up) : run_group(warm_up, buffer);
    /* Freeing waits for the kernel, which may be stuck until the abort. */
    if (buffer && gc_cuda.cuStreamQuery(warm_up->stream) != GC_CUDA_ERROR_NOT_READY)
        GC_CU_RELEASE(&warm_up->comm->gpu, cuMemFree, buffer);
    return status;
}

/* A small all-reduce goes by the trees where there are any, and the others by the rings. */
static gpucoll_status_t try_collectives(const struct warm_up *warm_up)
{
    gpucoll_status_t status = connect_algorithms(warm_up);

    if (!status)
        status = check_sum(warm_up, FEW_WORDS);
    if (!status)
        status = check_sum(warm_up, WORDS);
    return status ? status : check_gather(warm_up);
}

/* Block p of the buffer's first half goes to rank p, and its block for us comes to block p of the second. */
static gpucoll_status_t try_messages(const struct warm_up *warm_up)
{
    struct gc_nccl_comm *comm = warm_up->comm;
    const size_t block = WORDS / 2 / (size_t)comm->ranks;
    uint32_t *out = gc_pointer(comm->buffer), *in = out + WORDS / 2;
    gpucoll_status_t status = upload(warm_up);
    int result;

    if (status)
        return status;
    result = gc_nccl.ncclGroupStart();
    for (int peer = 0; gc_nccl_accepted(result) && peer < comm->ranks; peer++) {
        result =
            gc_nccl.ncclSend(out + (size_t)peer * block, block, GC_ncclUint32, peer, comm->native, warm_up->stream);
        if (gc_nccl_accepted(result))
            result =
                gc_nccl.ncclRecv(in + (size_t)peer * block, block, GC_ncclUint32, peer, comm->native, warm_up->stream);
    }
    status = download(warm_up, gc_nccl_end_group(result));
    for (size_t i = 0; !status && i < block * (size_t)comm->ranks; i++)
        if (warm_up->words[WORDS / 2 + i] != word_of((int)(i / block), (size_t)comm->rank * block + i % block))
            status = report_wrong_data("message");
    return status;
}

static gpucoll_status_t run_warm_up(struct gc_nccl_comm *comm, gpucoll_status_t (*run)(const struct warm_up *))
{
    struct warm_up warm_up = {comm, NULL, malloc(GC_NCCL_BUFFER_BYTES)};
    gpucoll_status_t status = warm_up.words ? gc_gpu_stream(&warm_up.stream) : gc_fail_errno(ENOMEM, "set up NCCL");

    if (!status && warm_up.words)
        status = run(&warm_up);
    GC_CU_RELEASE(&comm->gpu, cuStreamDestroy, warm_up.stream);
    free(warm_up.words);
    return status;
}

gpucoll_status_t gc_nccl_warm_up_collectives(struct gc_nccl_comm *comm)
{
    return run_warm_up(comm, try_collectives);
}

gpucoll_status_t gc_nccl_warm_up_messages(struct gc_nccl_comm *comm)
{
    return run_warm_up(comm, try_messages);
}
