#include "bench/report/report.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "bench/cli/options.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/multiply.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"
#include "bench/report/memory.h"
#include "runtime/base/host_info.h"

/* The release of nccl-tests that the *_perf names stand in for, and the version of its JSON. */
#define NCCL_TESTS_VERSION "2.19.6"
enum { JSON_VERSION = 3 };

struct device {
    int group, pid, ordinal;
    char host[72], bus_id[32], name[128];
};

const char *bench_route(const struct bench_call *call)
{
    const char *route = NULL;
    gpucoll_status_t status = gpucoll_comm_route(bench_job.comm, call->collective->id, call->type->id,
                                                 call->op ? call->op->id : GPUCOLL_SUM, bench_job.stream, &route);
    if (status == GPUCOLL_OK && call->op && call->op->premultiplies)
        status = bench_multiply(NULL, NULL, 0, call->type);
    return status == GPUCOLL_OK ? route : NULL;
}

const char *bench_route_for(const struct bench_call *call)
{
    const char *route = NULL;
    if (bench_is_exact(call->collective))
        return bench_route(call);
    bench_check(gpucoll_comm_route_for(bench_job.comm, call->collective->id, call->count, call->type->id,
                                       call->op ? call->op->id : GPUCOLL_SUM, bench_job.stream, &route));
    return route;
}

void bench_report_change_of_route(const struct bench_call *call, const char **route)
{
    const char *next = bench_route_for(call);
    if (strcmp(next, *route) != 0)
        bench_print("# from here on: %s\n", next);
    *route = next;
}

struct bench_date bench_date(void)
{
    struct bench_date date = {""};
    struct tm local;
    if (localtime_r(&(time_t){time(NULL)}, &local))
        strftime(date.text, sizeof date.text, BENCH_TIME_FORMAT, &local);
    return date;
}

void bench_print_figure(double value, int width)
{
    int decimals = 2;
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    bench_print("  %*.*f", width, decimals, value);
}

static void report_library(const char *key, const char *version, const char *path)
{
    bench_print("#  %-8s %s%s%s\n", key, version ? version : "not found", path ? " at " : "", path ? path : "");
    gc_json_string(&bench_json, key, version);
}

static void report_libraries(void)
{
    static const char *const gpu_libraries[] = {"cuda", "nccl"};

    bench_print("# Using libraries\n");
    gc_json_object(&bench_json, "libraries");
    report_library("gpucoll", gpucoll_version(), NULL);
    report_library("mpi", bench_world.mpi_version ? bench_world.mpi_version() : NULL, NULL);
    for (int i = 0; bench_job.on_gpu && i < BENCH_LENGTH(gpu_libraries); i++) {
        const char *path = NULL;
        const char *version = NULL;
        bool found = gpucoll_library(gpu_libraries[i], &path, &version) == GPUCOLL_OK;
        report_library(gpu_libraries[i], found ? version : NULL, found ? path : NULL);
    }
    gc_json_end(&bench_json);
}

static void name_processor(char *name, size_t size)
{
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    char model[128];
    while (fgets(line, sizeof line, file)) {
        if (sscanf(line, "model name : %127[^\n]", model) == 1) {
            snprintf(name, size, "%s", model);
            break;
        }
    }
    fclose(file);
}

static void report_device(int rank, const struct device *device)
{
    bench_print("#  Rank %2d Group %2d Pid %6d on %10s device %2d [%s] %s\n", rank, device->group, device->pid,
                device->host, device->ordinal, device->bus_id, device->name);
    gc_json_object(&bench_json, NULL);
    gc_json_number(&bench_json, "rank", rank);
    gc_json_number(&bench_json, "group", device->group);
    gc_json_number(&bench_json, "pid", device->pid);
    gc_json_string(&bench_json, "hostname", device->host);
    gc_json_number(&bench_json, "device", device->ordinal);
    gc_json_string(&bench_json, "device_hex", device->bus_id);
    gc_json_string(&bench_json, "device_info", device->name);
    gc_json_end(&bench_json);
}

/* nccl-tests leaves out the host's domain and the PCI function, and writes the rest in lower case. */
static void shorten(struct device *device)
{
    device->host[strcspn(device->host, ".")] = '\0';
    device->bus_id[strcspn(device->bus_id, ".")] = '\0';
    for (char *letter = device->bus_id; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
}

static void report_devices(void)
{
    struct device own = {.group = bench_job.group, .pid = getpid(), .ordinal = -1, .bus_id = "host"};
    gethostname(own.host, sizeof own.host - 1);
    if (bench_job.on_gpu) {
        own.ordinal = gpucoll_device(bench_job.comm);
        bench_gpu_describe(own.ordinal, own.name, sizeof own.name, own.bus_id, sizeof own.bus_id);
    } else {
        name_processor(own.name, sizeof own.name);
    }
    if (bench_options.is_perf)
        shorten(&own);
    int count = bench_is_first() ? bench_world.place().ranks : 0;
    struct device *all = bench_calloc((size_t)count, sizeof own);
    bench_world.gather(&own, all, sizeof own);

    bench_print("# Using devices\n");
    gc_json_array(&bench_json, "devices");
    for (int rank = 0; rank < count; rank++)
        report_device(rank, &all[rank]);
    gc_json_end(&bench_json);
    free(all);
    gc_json_bool(&bench_json, "bound", bench_ranks_are_bound());
    if (!bench_ranks_are_bound())
        bench_print("#  Some ranks share processors, so times may include waiting for one.\n");
}

static size_t step_of(const struct bench_options *o)
{
    return o->step_factor > 1 ? (size_t)o->step_factor : o->step_bytes;
}

static void print_options(const struct bench_options *o)
{
    static const char *const blocking[] = {
        [BENCH_TIMED_BARRIER] = "wait and barrier after each inner iteration (-m)",
        [BENCH_NO_BARRIER] = "wait after each inner iteration (-m), no barrier",
        [BENCH_UNTIMED_BARRIER] = "wait and barrier after each outer iteration (-n); time excludes barrier",
    };
    bench_print(
        "# nThread %d nGpus %d minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d agg iters: %d "
        "validation: %d graph: %d unalign: %d\n",
        o->threads, o->gpus, o->min_bytes, o->max_bytes, step_of(o), o->step_factor > 1 ? "factor" : "bytes",
        o->warmups, o->iterations, o->aggregated, o->checks, o->graph_launches, o->unalign);
    if (o->blocking)
        bench_print("# Blocking Enabled: %s \n", blocking[o->blocking]);
    if (o->per_iteration) {
        bench_print("# Per-Iteration Report: %s timing; i_* uses max over process rows",
                    bench_job.on_gpu ? "CUDA event" : "host clock");
        if (o->skipped_iterations)
            bench_print("; summary skips first %d iterations", o->skipped_iterations);
        bench_print(" \n");
    }
    if (o->parallel_init)
        bench_print("# Parallel Init Enabled: threads call into NcclInitRank concurrently \n");
    bench_print("#\n");
}

static void write_options(const struct bench_options *o)
{
    gc_json_number(&bench_json, "nthreads", o->threads);
    gc_json_number(&bench_json, "ngpus", o->gpus);
    gc_json_number(&bench_json, "minimum_bytes", (double)o->min_bytes);
    gc_json_number(&bench_json, "maximum_bytes", (double)o->max_bytes);
    gc_json_number(&bench_json, o->step_factor > 1 ? "step_factor" : "step_bytes", (double)step_of(o));
    gc_json_number(&bench_json, "warmup_iters", o->warmups);
    gc_json_number(&bench_json, "iterations", o->iterations);
    gc_json_number(&bench_json, "aggregated_iterations", o->aggregated);
    gc_json_number(&bench_json, "validation", o->checks);
    gc_json_number(&bench_json, "graph", o->graph_launches);
    bench_json_truth("blocking_collectives", o->blocking);
    bench_json_truth("per_iter_timing", o->per_iteration);
    gc_json_number(&bench_json, "per_iter_skip", o->skipped_iterations);
    bench_json_truth("parallel_init", o->parallel_init);
}

static void write_strings(const char *key, char **strings)
{
    gc_json_array(&bench_json, key);
    for (; *strings; strings++)
        gc_json_string(&bench_json, NULL, *strings);
    gc_json_end(&bench_json);
}

/* As ncclGetVersion() gives it, or 0 if the run has no NCCL. */
static int nccl_version(void)
{
    const char *text = NULL;
    int code = 0;
    if (!bench_job.on_gpu || gpucoll_library("nccl", NULL, &text) != GPUCOLL_OK)
        return 0;
    for (char *end = NULL; isdigit((unsigned char)*text); text = end + (*end == '.'))
        code = 100 * code + (int)strtol(text, &end, 10);
    return code;
}

static void report_title_of_perf(void)
{
    int nccl = nccl_version();
    bench_print("# nccl-tests version " NCCL_TESTS_VERSION " nccl-headers=%d nccl-library=%d\n", nccl, nccl);
    bench_print("# Collective test starting: %s\n", bench_options.command);
    gc_json_number(&bench_json, "version", JSON_VERSION);
    gc_json_string(&bench_json, "start_time", bench_date().text);
    write_strings("env", environ);
    gc_json_number(&bench_json, "nccl_version", nccl);
}

void bench_report_header(char **arguments)
{
    const char *memory = bench_job.on_gpu ? "device" : "host";
    int ranks = bench_world.place().ranks;
    if (bench_options.is_perf)
        report_title_of_perf();
    else
        bench_print("# Collective test starting: %s, %d rank%s, %s buffers\n", bench_options.collective->name, ranks,
                    ranks == 1 ? "" : "s", memory);
    write_strings("args", arguments);
    gc_json_string(&bench_json, "collective", bench_options.collective->name);
    gc_json_number(&bench_json, "ranks", ranks);
    gc_json_string(&bench_json, "memory", memory);

    gc_json_object(&bench_json, "config");
    print_options(&bench_options);
    write_options(&bench_options);
    report_devices();
    gc_json_end(&bench_json);
    report_libraries();
}

void bench_report_footer(bool has_passed)
{
    const struct bench_options *o = &bench_options;
    bench_print("#\n# Collective test concluded: %s\n", o->is_perf ? o->command : o->collective->name);
    bench_memory_report();
    if (!o->is_perf)
        return;
    bench_print("#\n\n");
    if (!has_passed)
        bench_print(" .. %s pid %d: Test failure\n", gc_host_name(), getpid());
    write_strings("errors", (char *[]){"", NULL}); /* NCCL's last error, in a run that has had none */
    gc_json_string(&bench_json, "end_time", bench_date().text);
}

void bench_report_call(const struct bench_call *call)
{
    char root[16];
    snprintf(root, sizeof root, "%6d", call->root);
    gc_json_string(&bench_json, "type", call->type->name);
    gc_json_string(&bench_json, "redop", call->redop);
    if (bench_options.is_perf && bench_is_sweep())
        gc_json_string(&bench_json, "root", root);
    else
        gc_json_number(&bench_json, "root", call->root);
}

void bench_report_wrong(void)
{
    const char *verdict = bench_job.wrong ? "FAILED" : "OK";
    bench_print("# Out of bounds values : %" PRIu64 " %s\n", bench_job.wrong, verdict);
    gc_json_object(&bench_json, "out_of_bounds");
    gc_json_number(&bench_json, "count", (double)bench_job.wrong);
    bench_json_truth("okay", bench_job.wrong == 0);
    gc_json_end(&bench_json);
}
