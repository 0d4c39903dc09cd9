#include "bench/cli/communicator.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "bench/cli/environment.h"
#include "bench/cli/options.h"
#include "bench/common/job.h"
#include "gpucoll_nccl_rules.h"
#include "runtime/base/host_info.h"
#include "runtime/cuda/loader.h"

static _Thread_local gpucoll_comm_t whole; /* of all ranks */
static _Thread_local bool threads_share_gpu;

static bool wants_gpu(void)
{
    const char *device = getenv("GPUCOLL_DEVICE");
    return !bench_options.host && !(device && strcasecmp(device, "none") == 0);
}

/*
 * A health check relies on nccl-tests to fail where a GPU is missing. But gpurun and torchrun, which set LOCAL_RANK,
 * share GPUs on purpose, and a process that sees just one may have been given it by Slurm.
 */
static bool may_share(int gpus)
{
    return !bench_options.is_perf || getenv("LOCAL_RANK") || (gpus == 1 && !bench_job.has_siblings);
}

/* The ordinal that the user gave this process, or -1. */
static int named_device(void)
{
    return bench_environment.device >= 0 ? bench_environment.device : gc_environment_count("GPUCOLL_DEVICE");
}

/* An ordinal; or with no GPU, GPUCOLL_UNSET, so that gpucoll says what is wrong with the driver. */
static int choose_device(int gpus)
{
    int threads = bench_ranks_per_process();
    int process = gc_launch().local_rank >= 0 ? gc_launch().local_rank : bench_job.node_rank / threads;
    int named = named_device();
    int first = named >= 0 ? named : process * threads;
    bool has_enough = gpus == 0 || first + threads <= gpus || (named < gpus && may_share(gpus));
    bench_require(has_enough, "Invalid number of GPUs: %d requested but only %d were found.\n%s", first + threads, gpus,
                  named >= gpus ? "Give NCCL_TESTS_DEVICE or GPUCOLL_DEVICE a lower ordinal."
                                : "Start fewer ranks on this host, or start them with gpurun to share its GPUs.");
    if (!bench_all(gpus == 0 || threads == 1 || threads > gpus || first + threads <= gpus))
        bench_warn("each process has %d ranks, so they outnumber the GPUs and share them. Start fewer processes.",
                   threads);
    return gpus == 0 ? GPUCOLL_UNSET : (first + bench_job.node_rank % threads) % gpus;
}

/* Host buffers must not let a node whose GPUs have failed pass a health check. */
static void require_gpu_of_perf(int gpus)
{
    bool has_drivers = !bench_all(gpus == 0 && !gc_cuda_driver_version());
    bench_require(gpus > 0 || !has_drivers, "%s\nTo run without a GPU, add --host.", gpucoll_last_error());
    if (gpus == 0)
        bench_warn("there is no CUDA driver, so this run has host buffers. nccl-tests would fail.");
}

static gpucoll_status_t create(const gpucoll_config_t *config)
{
    if (!bench_job.has_siblings)
        return bench_world.create_comm(config, &whole);
    struct bench_place place = bench_world.place();
    gpucoll_id_t id = {{0}};
    if (place.rank == 0)
        bench_check(gpucoll_get_id(&id));
    bench_world.broadcast(&id, sizeof id);
    return threads_share_gpu ? gpucoll_comm_join(&id, place.rank, place.ranks, config, NULL, &whole)
                             : gpucoll_comm_from_id(&id, place.rank, place.ranks, config, &whole);
}

void bench_communicator_open(void)
{
    struct bench_place place = bench_world.place();
    bench_job = (struct bench_job){.node_rank = place.node_rank,
                                   .node_ranks = place.node_ranks,
                                   .stream = GPUCOLL_HOST,
                                   .has_siblings = bench_ranks_per_process() > 1,
                                   .group = bench_environment.group};
    int gpus = wants_gpu() && gc_cuda_load() == GPUCOLL_OK ? gc_cuda.device_count : 0;
    if (bench_options.is_perf && bench_all(wants_gpu()))
        require_gpu_of_perf(gpus);
    int device = choose_device(gpus);
    threads_share_gpu = !bench_all(gpus == 0 || bench_ranks_per_process() <= gpus);
    if (threads_share_gpu)
        bench_warn("a process has more ranks than GPUs, so they share.");

    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    config.device = wants_gpu() ? device : GPUCOLL_DEVICE_NONE;
    if (bench_options.timeout)
        config.timeout = bench_options.timeout;
    gpucoll_status_t status = create(&config);
    bench_job.comm = whole;
    bench_job.close_comm = whole ? bench_communicator_close : NULL;
    if (status == GPUCOLL_OK && !bench_all(!bench_environment.splits))
        status = gpucoll_comm_split(whole, bench_job.group, 0, &bench_job.comm);
    bench_require(status == GPUCOLL_OK, "%s", bench_last_error());
    bench_job.rank = gpucoll_rank(bench_job.comm);
    bench_job.ranks = gpucoll_size(bench_job.comm);
    bench_job.on_gpu = bench_all(gpucoll_device(bench_job.comm) >= 0);
}

static bool checks_route_with(const char *word)
{
    const char *route = "";
    if (!bench_options.is_perf || !bench_job.on_gpu)
        return false;
    gpucoll_comm_route(bench_job.comm, GPUCOLL_ALLREDUCE, GPUCOLL_FLOAT32, GPUCOLL_SUM, bench_job.stream, &route);
    return route && strstr(route, word);
}

/* Where NCCL fails, gpucoll goes on through host memory, and a health check would pass. */
static bool hides_failure(void)
{
    const char *backends = getenv("GPUCOLL_BACKENDS");
    return !(backends && *backends) && checks_route_with("staged");
}

/* Processes that each see one GPU may all see the last that is left. */
static bool hides_missing_gpus(void)
{
    return bench_job.ranks > 1 && !getenv("LOCAL_RANK") && checks_route_with("ipc");
}

void bench_communicator_prepare(void)
{
    gpucoll_status_t status = gpucoll_comm_prepare(bench_job.comm);
    bench_require(status == GPUCOLL_OK, "%s", bench_last_error());
    bench_require(!hides_missing_gpus(),
                  "Invalid number of GPUs: several ranks are on the same one.\n"
                  "Start fewer ranks on this host, or start them with gpurun to share its GPUs.");
    bench_require(!hides_failure(),
                  "the GPUs reach each other only through host memory, where nccl-tests would fail.\n"
                  "Repair what gpucoll has reported, or set GPUCOLL_BACKENDS=shm,mpi to time that route.");
}

static void destroy(gpucoll_comm_t comm)
{
    bench_check(threads_share_gpu ? gpucoll_comm_leave(comm, 0) : gpucoll_comm_destroy(comm));
}

void bench_communicator_close(void)
{
    if (bench_job.comm && bench_job.comm != whole)
        destroy(bench_job.comm);
    destroy(whole);
    bench_job.close_comm = NULL;
}

bool bench_threads_share_gpu(void)
{
    return threads_share_gpu;
}
