/* Time and check a collective, alone or beside its peers. It calls gpucoll only as any program can. */
#include <stdlib.h>
#include <sys/param.h>

#include "bench/cli/communicator.h"
#include "bench/cli/environment.h"
#include "bench/cli/options.h"
#include "bench/cli/run_modes.h"
#include "bench/cli/series.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/calls.h"
#include "bench/measure/buffers.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"
#include "bench/report/memory.h"
#include "bench/report/report.h"

#define GIB ((uint64_t)1 << 30)

const char bench_command[] = "gpucoll-bench";

static char **arguments;

/* Collective. Whether any rank has a problem, which the first of those prints. */
static bool is_refused(const char *problem)
{
    int rank = bench_world.place().rank;
    int32_t first = problem ? rank : INT32_MAX;
    bench_world.allreduce(&first, 1, GPUCOLL_INT32, GPUCOLL_MIN);
    if (problem && first == rank)
        fprintf(stderr, "%s: %s\n", bench_command, problem);
    return first != INT32_MAX;
}

/* Before any library has started a thread or read its settings. */
static void export_settings(const struct bench_options *o)
{
    char policy[16];
    snprintf(policy, sizeof policy, "%d", o->cta_policy);
    if (o->cta_policy >= 0)
        setenv("NCCL_CTA_POLICY", policy, 1);
    if (o->registration)
        setenv("GPUCOLL_SYMMETRIC", "1", 0); /* or NCCL would not hear of the buffers */
}

/* What the command line alone could not show. */
static const char *check_options_against_job(const struct bench_options *o)
{
    if (bench_has_root(o->collective) && o->root >= bench_job.ranks)
        return "-r names a rank that the job lacks. Give one below the number of ranks, or all.";
    if (!bench_job.on_gpu && o->graph_launches)
        return "-G needs device buffers, and this run has host buffers. Leave out -G.";
    if (bench_threads_share_gpu() && o->graph_launches)
        return "-G cannot capture ranks that share a process and a GPU. Use gpurun -np in place of -g and -t.";
    if (!bench_job.on_gpu && o->modes & (1U << BENCH_KERNEL_BETWEEN | 1U << BENCH_ENQUEUE))
        return "with host buffers, --modes can be fresh_input and back_to_back.";
    return bench_environment_check();
}

static void warn_without_gpu(bool is_asked, const char *what)
{
    if (is_asked && !bench_job.on_gpu)
        bench_warn("%s is ignored: this run has host buffers.", what);
}

static void warn_of_what_job_ignores(const struct bench_options *o)
{
    warn_without_gpu(bench_environment.device >= 0, "NCCL_TESTS_DEVICE");
    warn_without_gpu(o->null_stream, "-y (--stream_null)");
    warn_without_gpu(o->memory_report, "-M (--memory)");
    warn_without_gpu(o->cta_policy >= 0, "-x (--cta_policy)");
    if (o->registration && bench_threads_share_gpu())
        bench_warn("-R (--local_register) is ignored: ranks of one process share a GPU.");
}

/* Collective. Scripts give nccl-tests an -e beyond any GPU's memory, and expect the size that it would stop at. */
static void fit_sizes_to_gpu(struct bench_options *o)
{
    uint64_t total = bench_gpu_memory().total;
    bench_world.allreduce(&total, 1, GPUCOLL_UINT64, GPUCOLL_MIN);
    uint64_t reserved = GIB + MIN(howmany(total, 16 * GIB), 4) * GIB;
    size_t most = total > reserved ? (total - reserved) / (o->checks ? 3 : 2) : SIZE_MAX;
    if (bench_all(o->max_bytes <= most))
        return;
    bench_print("#\n# Reducing maxBytes to %zu due to memory limitation\n", most);
    /* The threads of a process share the options. */
    if (bench_job.node_rank % bench_ranks_per_process() == 0) {
        o->max_bytes = MIN(o->max_bytes, most);
        o->min_bytes = MIN(o->min_bytes, most);
    }
    bench_world.barrier();
}

static enum bench_memory open_buffers(const struct bench_options *o)
{
    int registration = bench_threads_share_gpu() ? BENCH_UNREGISTERED : o->registration;
    enum bench_memory memory = registration == BENCH_SYMMETRIC ? BENCH_ALLOCATED : BENCH_ORDINARY;
    bench_buffers_open(o->max_bytes + (size_t)o->unalign * sizeof(uint64_t));
    bench_buffers(memory);
    if (registration == BENCH_LOCAL)
        bench_buffers_register(memory);
    return memory;
}

/* Returns whether the bandwidth is enough. */
static bool time_series(enum bench_memory memory)
{
    bool is_fast = true;
    int count = 0;
    struct bench_call *series = bench_series(&count);
    if (bench_is_exact(bench_options.collective))
        bench_exact(series, count);
    else if (bench_options.compare)
        bench_compare(series, count);
    else if (bench_options.overlap)
        bench_overlap(series, count);
    else
        is_fast = bench_sweep(series, count, memory);
    free(series);
    return is_fast;
}

static int exit_status(bool is_fast)
{
    if (bench_job.wrong && !bench_options.is_perf)
        return BENCH_EXIT_FAILURE;
    return bench_job.wrong || !is_fast ? BENCH_EXIT_AS_NCCL_TESTS : 0;
}

static int run(struct bench_options *o)
{
    bench_clock_open();
    if (bench_job.on_gpu)
        bench_gpu_open();
    if (bench_job.on_gpu && o->null_stream)
        bench_job.stream = NULL;
    bench_memory_note(BENCH_AT_START);
    bench_communicator_prepare();
    bench_memory_note(BENCH_WITH_ROUTES);
    bench_json_open(o->json_path);
    bench_report_header(arguments);
    if (o->is_perf && bench_job.on_gpu)
        fit_sizes_to_gpu(o);
    enum bench_memory memory = open_buffers(o);
    bench_memory_note(BENCH_WITH_BUFFERS);
    int code = exit_status(time_series(memory));
    bench_memory_note(BENCH_AT_END);
    bench_report_footer(code == 0);
    bench_json_close();
    bench_calls_close();
    bench_buffers_close();
    if (bench_job.on_gpu)
        bench_gpu_close();
    return code;
}

/* Returns the exit status, on the main thread alone. */
static int run_rank(void)
{
    int status = BENCH_EXIT_USAGE;
    bench_communicator_open();
    if (!is_refused(check_options_against_job(&bench_options))) {
        warn_of_what_job_ignores(&bench_options);
        status = run(&bench_options);
    }
    bench_communicator_close();
    bench_world.close();
    return status;
}

int main(int argc, char **argv)
{
    const struct bench_options *o = &bench_options;
    setvbuf(stdout, NULL, _IOLBF, 0); /* rows show as they come, and whole, beside what goes to standard error */
    arguments = argv;
    const char *problem = bench_options_parse(argc, argv);
    if (!problem && (o->help || o->version)) {
        if (o->help)
            bench_options_help(stdout);
        else
            printf("gpucoll-bench %s\n", gpucoll_version());
        return 0;
    }
    export_settings(o);

    /* Even after a bad command line, so that one rank reports it and the launcher sees an orderly end. */
    const struct bench_world *world = bench_world_find();
    if (!world)
        return BENCH_EXIT_FAILURE;
    bench_world = *world;
    /* MPI's threads are only for work that must go on behind its caller's back. */
    struct bench_place process = bench_world.open(o->graph_launches || o->overlap || bench_ranks_per_process() > 1);
    if (is_refused(problem ? problem : bench_environment_read(process.rank))) {
        bench_world.close();
        return BENCH_EXIT_USAGE;
    }
    bench_options_warn();
    if (bench_ranks_per_process() > 1)
        bench_world_add_threads(bench_ranks_per_process(), run_rank);
    return run_rank();
}
