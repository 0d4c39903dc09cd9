/*
 * gpucoll-tune: prove the peer kernels on this node, race them against NCCL, and write where they win.
 * It links the library's objects, since it shares the tuning file's code with them.
 */
#include <stdio.h>
#include <stdlib.h>

#include "bench/common/gpu.h"
#include "bench/implementations/calls.h"
#include "bench/measure/buffers.h"
#include "bench/measure/clock.h"
#include "bench/tune/options.h"
#include "bench/tune/tune.h"
#include "collectives/backends/peer/backend.h"
#include "collectives/core/comm.h"
#include "collectives/routing/tuning.h"
#include "runtime/base/host_info.h"

#define STRESS_SHARE 0.4

enum { DEADLINE_S = 30 };

const char bench_command[] = "gpucoll-tune";

static struct tune_options options;
static struct gc_tuning tuning;

/* A hang must come back as an error, or an older file would stay in place. */
static gpucoll_comm_t create_comm(const char *backend)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    gpucoll_comm_t comm = NULL;
    config.name = config.backends = backend;
    config.reproducible = 0;
    config.on_fault = GPUCOLL_ON_FAULT_RETURN;
    struct gc_settings settings;
    gc_settings_load(&settings, NULL); /* a bad value is for the communicator to refuse */
    config.timeout = settings.origin[GC_SETTING_TIMEOUT] == GC_FROM_ENVIRONMENT ? GPUCOLL_UNSET : DEADLINE_S;
    gpucoll_status_t status = bench_world.create_comm(&config, &comm);
    bench_require(status == GPUCOLL_OK, "%s", gpucoll_last_error());
    return comm;
}

/* Returns whether the race can be held, and fills in the node. */
static bool check_node(gpucoll_comm_t comm)
{
    const struct gc_locality *layout = &comm->layout;
    if (!tune_agree(comm->team.gpu, "a rank has no GPU.\nRun gpucoll-info to see why.") ||
        !tune_agree(layout->ranks > 1 && layout->groups[GC_SAME_GPU] == layout->ranks,
                    "%d rank%s on %d GPU%s, so there is nothing to tune.\n"
                    "Start one rank on each GPU of a node that has at least two, as gpurun does with no -np.",
                    layout->ranks, layout->ranks > 1 ? "s are" : " is", layout->groups[GC_SAME_GPU],
                    layout->groups[GC_SAME_GPU] > 1 ? "s" : ""))
        return false;
    gpucoll_status_t status = gc_peer_describe(&comm->team, &tuning.node);
    if (!tune_agree(status == GPUCOLL_OK, "%s", gpucoll_last_error()))
        return false;
    tune_print(NULL, 0, "%d x %s, driver %s", layout->ranks, tuning.node.gpus->name, tuning.node.driver);
    tune_print(NULL, 0, "every pair has peer access with native atomics");
    return true;
}

static bool prepare(gpucoll_comm_t comm)
{
    return tune_succeeded(comm, gpucoll_comm_prepare(comm));
}

static void destroy(struct tune_engines engines)
{
    /* A fault that these return has been reported. */
    if (engines.peer)
        gpucoll_comm_destroy(engines.peer);
    if (engines.nccl)
        gpucoll_comm_destroy(engines.nccl);
}

static bool split(gpucoll_comm_t whole, int ranks, gpucoll_comm_t *part)
{
    gpucoll_status_t status = gpucoll_comm_split(whole, bench_job.node_rank / ranks, 0, part);
    return tune_agree(status == GPUCOLL_OK, "%s", gpucoll_last_error()) && prepare(*part);
}

/* Fill the next table, in the span of the run from `from` to `to`. */
static bool tune_table(struct tune_engines whole, int ranks, double from, double to)
{
    struct gc_tuning_table *table = &tuning.tables[tuning.table_count++];
    struct tune_phase stress = tune_phase(from, from + STRESS_SHARE * (to - from)), race = tune_phase(stress.to, to);
    struct tune_engines parts = {0};
    bool is_part = ranks < bench_job.node_ranks;
    bool ok = !is_part || (split(whole.peer, ranks, &parts.peer) && split(whole.nccl, ranks, &parts.nccl));
    struct tune_engines engines = is_part ? parts : whole;
    table->ranks = bench_job.ranks = ranks;
    bench_job.rank = bench_job.node_rank % ranks;
    ok = ok && tune_stress(engines.peer, options.max_bytes, &stress) &&
         tune_race(engines, options.max_bytes, &race, &table->selection);
    bench_job.ranks = bench_job.node_ranks;
    bench_job.rank = bench_job.node_rank;
    destroy(parts);
    return ok;
}

/* A table for all the ranks, and one for each way to split them evenly. Up to 64 ranks have at most 11. */
static bool tune_tables(struct tune_engines whole)
{
    int all = bench_job.node_ranks, tables = 0;
    bool ok = true;
    for (int ranks = all; ranks > 1; ranks--)
        tables += all % ranks == 0;
    bench_clock_open();
    bench_gpu_open();
    bench_buffers_open(options.max_bytes);
    bench_buffers(BENCH_ORDINARY);
    tune_begin(options.seconds);
    for (int ranks = all; ok && ranks > 1; ranks--)
        if (all % ranks == 0)
            ok = tune_table(whole, ranks, (double)tuning.table_count / tables, (tuning.table_count + 1.0) / tables);
    bench_calls_close();
    bench_buffers_close();
    bench_gpu_close();
    return ok;
}

static bool write_file(bool is_proved)
{
    if (!tune_agree(is_proved || tune_is_disproved(), "tuning did not finish, so %s is left as it was.", options.path))
        return false;
    const char *nccl = "";
    gpucoll_library("nccl", NULL, &nccl);
    if (!is_proved)
        tuning.table_count = 0;
    gpucoll_status_t status = bench_job.rank == 0 ? gc_tuning_write(&tuning, nccl, options.path) : GPUCOLL_OK;
    if (!tune_agree(status == GPUCOLL_OK, "%s", gpucoll_last_error()) ||
        !tune_agree(is_proved, "the peer kernels are not proved on this node, so %s switches nothing on.",
                    options.path))
        return false;
    bench_print("Wrote %s. To use it, set GPUCOLL_TUNING to its path.\n", options.path);
    return true;
}

static bool tune(void)
{
    gpucoll_status_t status = bench_job.rank == 0 ? gc_tuning_check_writable(options.path) : GPUCOLL_OK;
    if (!tune_agree(status == GPUCOLL_OK, "%s", gpucoll_last_error()))
        return false;
    struct tune_engines whole = {create_comm("peer"), create_comm("nccl")};
    bool ok = check_node(whole.peer) && prepare(whole.nccl) && write_file(prepare(whole.peer) && tune_tables(whole));
    destroy(whole);
    return ok;
}

static const char *check_launch(void)
{
    struct gc_launch launch = gc_launch();
    return launch.local_size > 0 && launch.local_size < launch.size
               ? "the ranks are on several hosts. Run it on one; the file also serves the nodes that are built alike."
               : NULL;
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    const char *problem = tune_options_parse(&options, argc, argv);
    if (!problem && (options.help || options.version)) {
        if (options.help)
            fputs(tune_help, stdout);
        else
            printf("%s %s\n", bench_command, gpucoll_version());
        return 0;
    }
    if (check_launch()) {
        fprintf(stderr, "%s: %s\n", bench_command, check_launch());
        return BENCH_EXIT_USAGE;
    }
    unsetenv("GPUCOLL_TUNING"); /* or the route of NCCL would not be NCCL's alone */
    bench_world = bench_world_without_mpi;
    struct bench_place place = bench_world.open(false);
    bench_job = (struct bench_job){place.rank, place.ranks, place.node_rank, place.node_ranks, .on_gpu = true};
    int code = !tune_agree(!problem, "%s", problem ? problem : "") ? BENCH_EXIT_USAGE : tune() ? 0 : BENCH_EXIT_FAILURE;
    bench_world.close();
    return code;
}
