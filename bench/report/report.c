#include "bench/report/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/cli/options.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"

struct device {
    int pid, ordinal;
    char host[72], bus_id[32], name[128];
};

const char *bench_route(const struct bench_call *call)
{
    const char *route = NULL;
    gpucoll_status_t status = gpucoll_comm_route(bench_job.comm, call->collective->id, call->type->id,
                                                 call->op ? call->op->id : GPUCOLL_SUM, bench_job.stream, &route);
    return status == GPUCOLL_OK ? route : NULL;
}

const char *bench_route_for(const struct bench_call *call)
{
    const char *route = NULL;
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

const char *bench_op_name(const struct bench_call *call)
{
    return call->op ? call->op->name : "none";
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
    bench_print("#  Rank %2d Group  0 Pid %6d on %10s device %2d [%s] %s\n", rank, device->pid, device->host,
                device->ordinal, device->bus_id, device->name);
    gc_json_object(&bench_json, NULL);
    gc_json_number(&bench_json, "rank", rank);
    gc_json_number(&bench_json, "pid", device->pid);
    gc_json_string(&bench_json, "hostname", device->host);
    gc_json_number(&bench_json, "device", device->ordinal);
    gc_json_string(&bench_json, "device_hex", device->bus_id);
    gc_json_string(&bench_json, "device_info", device->name);
    gc_json_end(&bench_json);
}

static void report_devices(void)
{
    struct device own = {.pid = getpid(), .ordinal = -1, .bus_id = "host"};
    gethostname(own.host, sizeof own.host - 1);
    if (bench_job.on_gpu) {
        own.ordinal = gpucoll_device(bench_job.comm);
        bench_gpu_describe(own.ordinal, own.name, sizeof own.name, own.bus_id, sizeof own.bus_id);
    } else {
        name_processor(own.name, sizeof own.name);
    }
    int count = bench_job.rank == 0 ? bench_job.ranks : 0;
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
        bench_print("#  Ranks share processors, so times may include waiting for one.\n");
}

static void report_options(const struct bench_options *o)
{
    bool multiplies = o->step_factor > 1;
    size_t step = multiplies ? (size_t)o->step_factor : o->step_bytes;
    bench_print("# nThread 1 nGpus %d minBytes %zu maxBytes %zu step: %zu(%s) warmup iters: %d iters: %d agg iters: %d "
                "validation: %d graph: %d\n#\n",
                bench_job.on_gpu, o->min_bytes, o->max_bytes, step, multiplies ? "factor" : "bytes", o->warmups,
                o->iterations, o->aggregated, o->checks, o->graph_launches);
    gc_json_number(&bench_json, "minimum_bytes", (double)o->min_bytes);
    gc_json_number(&bench_json, "maximum_bytes", (double)o->max_bytes);
    gc_json_number(&bench_json, multiplies ? "step_factor" : "step_bytes", (double)step);
    gc_json_number(&bench_json, "warmup_iters", o->warmups);
    gc_json_number(&bench_json, "iterations", o->iterations);
    gc_json_number(&bench_json, "aggregated_iterations", o->aggregated);
    gc_json_number(&bench_json, "validation", o->checks);
    gc_json_number(&bench_json, "graph", o->graph_launches);
    gc_json_bool(&bench_json, "blocking_collectives", o->blocking);
}

void bench_report_header(int argc, char **argv)
{
    const char *memory = bench_job.on_gpu ? "device" : "host";
    bench_print("# Collective test starting: %s, %d rank%s, %s buffers\n", bench_options.collective->name,
                bench_job.ranks, bench_job.ranks == 1 ? "" : "s", memory);
    gc_json_array(&bench_json, "args");
    for (int i = 0; i < argc; i++)
        gc_json_string(&bench_json, NULL, argv[i]);
    gc_json_end(&bench_json);
    gc_json_string(&bench_json, "collective", bench_options.collective->name);
    gc_json_number(&bench_json, "ranks", bench_job.ranks);
    gc_json_string(&bench_json, "memory", memory);

    gc_json_object(&bench_json, "config");
    report_options(&bench_options);
    report_devices();
    gc_json_end(&bench_json);
    report_libraries();
}

void bench_report_call(const struct bench_call *call)
{
    gc_json_string(&bench_json, "type", call->type->name);
    gc_json_string(&bench_json, "redop", bench_op_name(call));
    gc_json_number(&bench_json, "root", call->root);
}

void bench_report_wrong(void)
{
    const char *verdict = bench_job.wrong ? "FAILED" : "OK";
    bench_print("# Out of bounds values : %" PRIu64 " %s\n", bench_job.wrong, verdict);
    gc_json_object(&bench_json, "out_of_bounds");
    gc_json_number(&bench_json, "count", (double)bench_job.wrong);
    gc_json_bool(&bench_json, "okay", bench_job.wrong == 0);
    gc_json_end(&bench_json);
}
