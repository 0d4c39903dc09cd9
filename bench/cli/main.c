/* Time and check a collective, alone or beside its peers. It calls gpucoll only as any program can. */
#include <stdlib.h>
#include <string.h>

#include "bench/cli/options.h"
#include "bench/cli/run_modes.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/calls.h"
#include "bench/measure/buffers.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"

const char bench_command[] = "gpucoll-bench";

static bool join_world(void)
{
    const struct bench_world *world = bench_world_find();
    if (!world)
        return false;
    bench_world = *world;
    /* Only work that must go on behind the caller's back needs threads. */
    struct bench_place place = bench_world.open(bench_options.graph_launches || bench_options.overlap);
    bench_job = (struct bench_job){
        .rank = place.rank, .ranks = place.ranks, .node_rank = place.node_rank, .node_ranks = place.node_ranks};
    return true;
}

static void open_communicator(void)
{
    gpucoll_config_t config = GPUCOLL_CONFIG_INIT;
    if (bench_options.host)
        config.device = GPUCOLL_DEVICE_NONE;
    gpucoll_status_t status = bench_world.create_comm(&config, &bench_job.comm);
    if (status == GPUCOLL_OK)
        status = gpucoll_comm_prepare(bench_job.comm);
    bench_require(status == GPUCOLL_OK, "%s", bench_last_error());
    bench_job.on_gpu = bench_all(gpucoll_device(bench_job.comm) >= 0);
    bench_job.stream = GPUCOLL_HOST;
}

/* What the command line alone could not show. */
static const char *check_options_against_job(const struct bench_options *o)
{
    if (bench_has_root(o->collective) && o->root >= bench_job.ranks)
        return "-r names a rank that the job lacks. Give one below the number of ranks, or all.";
    if (!bench_job.on_gpu && o->graph_launches)
        return "-G needs device buffers, and this run has host buffers. Leave out -G.";
    if (!bench_job.on_gpu && o->modes & (1U << BENCH_KERNEL_BETWEEN | 1U << BENCH_ENQUEUE))
        return "with host buffers, --modes can be fresh_input and back_to_back.";
    return NULL;
}

static bool is_chosen(int choice, int index)
{
    return choice == BENCH_ALL || choice == index;
}

/* Every chosen type, op and root, as far as the collective has them. */
static struct bench_call *list_series(int *count)
{
    const struct bench_options *o = &bench_options;
    bool reduces = bench_reduces(o->collective);
    bool has_root = bench_has_root(o->collective);
    int ops = reduces ? BENCH_OPS : 1;
    int roots = has_root ? bench_job.ranks : 1;
    struct bench_call *series = bench_calloc((size_t)BENCH_TYPES * (size_t)ops * (size_t)roots, sizeof *series);
    for (int i = 0; i < BENCH_TYPES * ops * roots; i++) {
        int type = i / roots / ops;
        int op = i / roots % ops;
        int root = i % roots;
        if (is_chosen(o->type, type) && (!reduces || is_chosen(o->op, op)) && (!has_root || is_chosen(o->root, root)))
            series[(*count)++] = (struct bench_call){o->collective, &bench_types[type], reduces ? &bench_ops[op] : NULL,
                                                     .root = has_root ? root : -1};
    }
    return series;
}

/* Name the first call's route, and any that differs. Returns how many calls have one, which are moved to the front. */
static int report_routes(struct bench_call *series, int count)
{
    int kept = 0;
    bench_print("# Using routes\n");
    for (int i = 0; i < count; i++) {
        const char *route = bench_route(&series[i]);
        if (!route)
            bench_print("#  none for %s %s, which is left out\n", series[i].type->name, bench_op_name(&series[i]));
        else if (kept == 0)
            bench_print("#  %s\n", route);
        else if (strcmp(route, bench_route(&series[0])) != 0)
            bench_print("#  %s for %s %s\n", route, series[i].type->name, bench_op_name(&series[i]));
        if (route)
            series[kept++] = series[i];
    }
    return kept;
}

static void run(int argc, char **argv)
{
    bench_json_open(bench_options.json_path);
    bench_report_header(argc, argv);
    int count = 0;
    struct bench_call *series = list_series(&count);
    count = report_routes(series, count);
    bench_require(count > 0, "%s", bench_last_error());
    if (bench_options.compare)
        bench_compare(series, count);
    else if (bench_options.overlap)
        bench_overlap(series, count);
    else
        bench_sweep(series, count);
    bench_print("#\n# Collective test concluded: %s\n", bench_options.collective->name);
    free(series);
    bench_json_close();
}

static void set_up_and_run(int argc, char **argv)
{
    bench_clock_open();
    if (bench_job.on_gpu)
        bench_gpu_open();
    bench_buffers_open(bench_options.max_bytes);
    bench_buffers(BENCH_ORDINARY);
    run(argc, argv);
    bench_calls_close();
    bench_buffers_close();
    if (bench_job.on_gpu)
        bench_gpu_close();
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0); /* rows show as they come, and whole, beside what goes to standard error */
    const char *problem = bench_options_parse(argc, argv);
    if (!problem && (bench_options.help || bench_options.version)) {
        if (bench_options.help)
            bench_options_help(stdout);
        else
            printf("gpucoll-bench %s\n", gpucoll_version());
        return 0;
    }

    /* Even after a bad command line, so that one rank reports it and the launcher sees an orderly end. */
    if (!join_world())
        return BENCH_EXIT_FAILURE;
    if (!problem && bench_job.rank == 0)
        bench_options_warn(stderr);
    if (!problem) {
        open_communicator();
        problem = check_options_against_job(&bench_options);
        if (!problem)
            set_up_and_run(argc, argv);
        bench_check(gpucoll_comm_destroy(bench_job.comm));
    }
    if (problem && bench_job.rank == 0)
        fprintf(stderr, "gpucoll-bench: %s\n", problem);
    bench_world.close();
    if (problem)
        return BENCH_EXIT_USAGE;
    return bench_job.wrong ? BENCH_EXIT_FAILURE : 0;
}
