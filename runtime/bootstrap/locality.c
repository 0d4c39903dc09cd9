#include "runtime/bootstrap/locality.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/cpu_quota.h"
#include "runtime/base/host_info.h"
#include "runtime/base/rank_table.h"
#include "runtime/base/wait.h"

struct place {
    uint64_t host, machine, settings, has_tuning;
    cpu_set_t cpus;
};

struct gpu_place {
    uint64_t id; /* 0 for a rank with no GPU */
    gc_CUuuid uuid;
};

static uint64_t hash_shared_settings(const struct gc_settings *settings)
{
    char value[GC_BACKENDS_MAX];
    uint64_t hash = 0;

    for (int id = 0; id < GC_SETTING_COUNT; id++)
        if (gc_setting_table[id].shared)
            hash = gc_hash(hash, value, strlen(gc_settings_format(settings, id, value, sizeof value)));
    return hash;
}

static gpucoll_status_t compare_setting(const struct gc_team *team, enum gc_setting_id id)
{
    char value[GC_BACKENDS_MAX] = "", table[GC_MESSAGE_MAX];
    char *all = gc_team_gather(team, gc_settings_format(team->settings, id, value, sizeof value), sizeof value);
    const struct gc_rank_table rank_table = {.values = all, .size = sizeof value, .ranks = team->size};
    gpucoll_status_t status = all ? GPUCOLL_OK : GPUCOLL_ERR_MEMORY;

    if (all && !gc_rank_table_is_unanimous(&rank_table))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT,
                         "the ranks differ in %s:\n%s\nGive it the same value on every rank, as gpurun -x does.",
                         gc_setting_table[id].name, gc_rank_table_format(&rank_table, table, sizeof table));
    free(all);
    return status;
}

static gpucoll_status_t compare_settings(const struct gc_team *team, const struct place *places)
{
    gpucoll_status_t status = GPUCOLL_OK;
    bool differ = false;

    for (int rank = 1; rank < team->size; rank++)
        differ |= places[rank].settings != places[0].settings;
    for (int id = 0; differ && !status && id < GC_SETTING_COUNT; id++)
        if (gc_setting_table[id].shared)
            status = compare_setting(team, id);
    return status;
}

/* The launcher's count covers the ranks that are not in this communicator. */
static void detect_crowding(const struct gc_team *team, const struct place *places)
{
    cpu_set_t cpus;
    int ranks = 0;

    CPU_ZERO(&cpus);
    for (int rank = 0; rank < team->size; rank++) {
        if (places[rank].machine == places[team->rank].machine) {
            CPU_OR(&cpus, &cpus, &places[rank].cpus);
            ranks++;
        }
    }
    if (ranks > CPU_COUNT(&cpus) || gc_launch().local_size > sysconf(_SC_NPROCESSORS_ONLN))
        gc_wait_set_crowded();
    if (ranks > gc_cpu_quota() || gc_launch().local_size > gc_cpu_quota())
        gc_wait_set_throttled();
}

static void group_by_host(struct gc_team *team, const struct place *places, struct gc_locality *layout)
{
    team->group[GC_SAME_HOST] = team->rank;
    for (int rank = team->rank - 1; rank >= 0; rank--) {
        if (places[rank].host == places[team->rank].host) {
            team->group[GC_SAME_HOST] = rank;
            layout->local_rank++;
        }
    }
    layout->groups[GC_SAME_HOST] = gc_team_reduce(team, layout->local_rank == 0, GC_TEAM_SUM);
}

/* On the first rank of each host. */
static void warn_of_idle_gpus(const struct gc_team *team, const struct place *places, const struct gpu_place *gpus)
{
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    int ranks = 0, used = 0;

    for (int rank = team->rank; rank < team->size; rank++) {
        int first = team->rank;

        if (places[rank].host != places[team->rank].host)
            continue;
        while (gpus[first].id != gpus[rank].id)
            first++;
        ranks++;
        used += first == rank;
    }
    if (used < ranks && used < gc_cuda.device_count && !atomic_flag_test_and_set(&warned))
        gc_log(GC_LOG_WARN,
               "%d ranks on %s share %d of its %d GPUs, while the rest stand idle.\n"
               "Leave GPUCOLL_DEVICE unset, and call cudaSetDevice(local rank) before any other CUDA call.",
               ranks, gc_host_name(), used, gc_cuda.device_count);
}

/* Never 0. For tests on one GPU, GC_PRETEND_GPUS=1 has each rank pose as the owner of its own. */
static uint64_t identify_gpu(const struct gc_team *team, const struct gc_gpu *gpu, uint64_t host)
{
    const uint64_t id = gc_hash(host, &gpu->uuid, sizeof gpu->uuid);

    return (gc_environment_count("GC_PRETEND_GPUS") > 0 ? gc_hash(id, &team->rank, sizeof team->rank) : id) | 1;
}

/* A communicator may have only some of the processes on its GPU, so the most that any has had counts for all. */
static int count_sharers(const struct gc_team *team, const struct gpu_place *gpus)
{
    static atomic_int most;
    int count = 0, seen = atomic_load(&most);

    for (int rank = 0; rank < team->size; rank++)
        count += memcmp(&gpus[rank].uuid, &gpus[team->rank].uuid, sizeof gpus->uuid) == 0;
    while (seen < count && !atomic_compare_exchange_weak(&most, &seen, count))
        continue;
    return seen > count ? seen : count;
}

static gpucoll_status_t group_by_gpu(struct gc_team *team, struct gc_gpu *gpu, const struct place *places,
                                     bool inherited, struct gc_locality *layout)
{
    const struct gpu_place mine = {gpu->ordinal < 0 ? 0 : identify_gpu(team, gpu, places[team->rank].host), gpu->uuid};
    struct gpu_place *gpus = gc_team_gather(team, &mine, sizeof mine);
    int with = -1, without = -1;

    if (!gpus)
        return GPUCOLL_ERR_MEMORY;
    for (int rank = team->size - 1; rank >= 0; rank--) {
        *(gpus[rank].id ? &with : &without) = rank;
        if (gpus[rank].id == mine.id)
            team->group[GC_SAME_GPU] = rank;
    }
    if (without < 0) {
        team->gpu = gpu;
        gpu->sharers = count_sharers(team, gpus);
        layout->groups[GC_SAME_GPU] = gc_team_reduce(team, team->group[GC_SAME_GPU] == team->rank, GC_TEAM_SUM);
        /* NCCL's programs make communicators of any of their ranks. */
        if (!inherited && layout->local_rank == 0 && !team->settings->nccl_rules)
            warn_of_idle_gpus(team, places, gpus);
    } else if (team->rank == with && !inherited) {
        gc_log(GC_LOG_WARN,
               "rank %d has a GPU and rank %d has none, so communicator \"%s\" takes host buffers only.\n"
               "Give every rank a GPU, or set GPUCOLL_DEVICE=none.",
               with, without, team->settings->name);
    }
    free(gpus);
    return GPUCOLL_OK;
}

gpucoll_status_t gc_locality_find(struct gc_team *team, struct gc_gpu *gpu, bool inherited, struct gc_locality *layout)
{
    const struct gc_settings *settings = team->settings;
    struct place mine = {.host = gc_host_id(),
                         .machine = gc_machine_id(),
                         .settings = hash_shared_settings(settings),
                         .has_tuning = settings->tuning[0] != '\0'};
    const int launched_as = gc_launch().local_rank;
    struct place *places;
    gpucoll_status_t status;

    /* This fails on a machine with more CPUs than a cpu_set_t holds, where there are plenty. */
    if (sched_getaffinity(0, sizeof mine.cpus, &mine.cpus) != 0)
        memset(&mine.cpus, 0xff, sizeof mine.cpus);
    places = gc_team_gather(team, &mine, sizeof mine);
    if (!places)
        return GPUCOLL_ERR_MEMORY;
    *layout = (struct gc_locality){.ranks = team->size, .groups[GC_ANYWHERE] = 1};
    for (int rank = 0; rank < team->size; rank++)
        layout->has_tuning |= places[rank].has_tuning != 0;
    detect_crowding(team, places);
    group_by_host(team, places, layout);
    status = compare_settings(team, places);
    if (!status && !inherited)
        status = gc_team_agree(
            team, gc_gpu_choose(gpu, settings->device, launched_as >= 0 ? launched_as : layout->local_rank));
    if (!status)
        status = group_by_gpu(team, gpu, places, inherited, layout);
    free(places);
    return status ? status : gc_fault_check(team->fault);
}
