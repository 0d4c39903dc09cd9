#include "bench/implementations/implementations.h"

#include <limits.h>
#include <string.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/calls.h"
#include "bench/implementations/nccl.h"

enum { FIRST_NCCL_WITH_FLOAT8 = 22400 };

static gpucoll_comm_t reproducible;

static void call_gpucoll(const struct bench_call *call)
{
    bench_check(bench_call_gpucoll(call, bench_job.comm, NULL));
}

static void group_gpucoll(bool start)
{
    bench_check(start ? gpucoll_group_start(bench_job.comm) : gpucoll_group_end(bench_job.comm, NULL));
}

static void call_reproducible(const struct bench_call *call)
{
    bench_check(bench_call_gpucoll(call, reproducible, NULL));
}

static void group_reproducible(bool start)
{
    bench_check(start ? gpucoll_group_start(reproducible) : gpucoll_group_end(reproducible, NULL));
}

static const char *reproducible_unsupported(const struct bench_call *largest)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    if (!largest->op)
        return "this collective reduces nothing.";
    config.device = bench_job.on_gpu ? gpucoll_device(bench_job.comm) : GPUCOLL_DEVICE_NONE;
    config.reproducible = 1;
    if (!reproducible) {
        bench_check(bench_world.create_comm(&config, &reproducible));
        bench_check(gpucoll_comm_prepare(reproducible));
    }
    return NULL;
}

static const char *ungrouped_unsupported(const struct bench_call *largest)
{
    (void)largest;
    return bench_options.aggregated > 1 ? NULL : "it needs -m above 1.";
}

static void call_mpi(const struct bench_call *call)
{
    bench_world.mpi_call(call);
}

/* What the benchmark builds from several calls, and for gpucoll alone. */
static bool is_composite(const struct bench_call *call)
{
    return call->collective == &bench_hypercube || (call->op && call->op->premultiplies);
}

static const char *mpi_unsupported(const struct bench_call *largest)
{
    if (!bench_world.mpi_call)
        return "this job has no MPI.";
    if (is_composite(largest) || (largest->op && largest->op->id == GPUCOLL_AVG))
        return "MPI lacks this operation.";
    if (largest->op && largest->type->is_float && largest->type->size < sizeof(float))
        return "MPI cannot reduce this type.";
    if (bench_call_bytes(largest) / largest->type->size > INT_MAX)
        return "MPI counts elements in an int. Use a smaller -e.";
    return NULL;
}

static void check_nccl(int result)
{
    if (result != 0)
        bench_fail("NCCL, called directly, failed: %s. %s\nChoose other --peers to go on without it.",
                   bench_nccl.GetErrorString(result), bench_nccl.GetLastError(bench_nccl.comm));
}

static void call_nccl(const struct bench_call *call)
{
    check_nccl(bench_call_nccl(call));
}

static void group_nccl(bool start)
{
    check_nccl(start ? bench_nccl.GroupStart() : bench_nccl.GroupEnd());
}

static const char *nccl_unsupported(const struct bench_call *largest)
{
    static const char *refusal;
    if (largest->type->nccl == BENCH_NCCL_LACKS)
        return "NCCL lacks this type.";
    if (is_composite(largest))
        return "hypercube and mulsum are timed only through gpucoll.";
    if (largest->collective->source > BENCH_FROM_ALL)
        return "NCCL has no scan.";
    if (!bench_nccl.comm && !refusal)
        refusal = bench_nccl_open();
    int version = 0;
    if (!refusal && largest->type->is_float && largest->type->size == 1 && bench_nccl.GetVersion(&version) == 0 &&
        version < FIRST_NCCL_WITH_FLOAT8)
        return "NCCL lacks this type before 2.24.";
    return refusal;
}

/* What a program does without NCCL or a CUDA-aware MPI. */
static void call_fallback(const struct bench_call *call)
{
    struct bench_call pinned = *call;
    bench_call_place(&pinned, bench_buffers(BENCH_PINNED));
    if (bench_has_input(call, bench_job.rank))
        bench_gpu_copy(pinned.send, call->send, bench_send_bytes(call, bench_job.rank));
    bench_gpu_wait();
    call_mpi(&pinned);
    if (bench_has_output(call, bench_job.rank) && !(call->root == bench_job.rank && call->in_place))
        bench_gpu_copy(call->recv, pinned.recv, bench_recv_bytes(call, bench_job.rank));
}

static const char *fallback_unsupported(const struct bench_call *largest)
{
    const char *unsupported =
        bench_options.graph_launches ? "a graph cannot hold an MPI call." : mpi_unsupported(largest);
    if (!unsupported)
        bench_buffers(BENCH_PINNED);
    return unsupported;
}

/* A copy that moves as many bytes as the call must: it reads half of them and writes half. */
static void call_limit(const struct bench_call *call)
{
    char *const *buffers = bench_buffers(BENCH_ORDINARY);
    size_t bytes = (bench_send_bytes(call, bench_job.rank) + bench_recv_bytes(call, bench_job.rank)) / 2;
    if (bench_job.on_gpu)
        bench_gpu_copy(buffers[1], buffers[0], bytes);
    else
        memcpy(buffers[1], buffers[0], bytes);
}

static const char *limit_unsupported(const struct bench_call *largest)
{
    return largest->count == 0 ? "there is nothing to copy." : NULL;
}

const struct bench_implementation bench_gpucoll = {call_gpucoll, .group = group_gpucoll, .on_host = true,
                                                   .on_gpu = true};

const struct bench_implementation bench_peers[BENCH_PEERS] = {
    [BENCH_ALLOC] = {call_gpucoll, .group = group_gpucoll, .memory = BENCH_ALLOCATED, .on_host = true, .on_gpu = true},
    [BENCH_MPI] = {call_mpi, mpi_unsupported, .owner = BENCH_THEIRS, .on_host = true},
    [BENCH_NCCL] = {call_nccl, nccl_unsupported, group_nccl, .owner = BENCH_THEIRS, .on_gpu = true},
    [BENCH_FALLBACK] = {call_fallback, fallback_unsupported, .owner = BENCH_THEIRS, .on_gpu = true},
    [BENCH_LIMIT] = {call_limit, limit_unsupported, .owner = BENCH_NO_RESULT, .on_host = true, .on_gpu = true},
    [BENCH_UNGROUPED] = {call_gpucoll, ungrouped_unsupported, .owner = BENCH_VARIANT, .on_host = true, .on_gpu = true},
    [BENCH_REPRODUCIBLE] = {call_reproducible, reproducible_unsupported, group_reproducible, .owner = BENCH_VARIANT,
                            .on_host = true, .on_gpu = true},
};

void bench_peers_close(void)
{
    bench_nccl_close();
    if (reproducible)
        bench_check(gpucoll_comm_destroy(reproducible));
    reproducible = NULL;
}
