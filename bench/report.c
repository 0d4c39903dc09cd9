#include "bench/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "bench/clock.h"
#include "bench/gpu.h"
#include "bench/job.h"
#include "bench/json.h"
#include "bench/options.h"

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

const char *bench_op_name(const struct bench_call *call)
{
    return call->op ? call->op->name : "none";
}

static void report_library(const char *key, const char *version, const char *path)
{
    bench_print("#  %-8s %s%s%s\n", key, version ? version : "not found", path ? " at " : "", path ? path : "");
    bench_json_string(key, version);
}

static void report_libraries(void)
{
    static const char *const gpu_libraries[] = {"cuda", "nccl"};
    char mpi[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length = 0;
    MPI_Get_library_version(mpi, &length);
    mpi[strcspn(mpi, ",\n")] = '\0';

    bench_print("# Using libraries\n");
    bench_json_object("libraries");
    report_library("gpucoll", gpucoll_version(), NULL);
    report_library("mpi", mpi, NULL);
    for (int i = 0; bench_job.on_gpu && i < BENCH_LENGTH(gpu_libraries); i++) {
        const char *path = NULL;
        const char *version = NULL;
        bool found = gpucoll_library(gpu_libraries[i], &path, &version) == GPUCOLL_OK;
        report_library(gpu_libraries[i], found ? version : NULL, found ? path : NULL);
    }
    bench_json_end();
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
    bench_json_object(NULL);
    bench_json_number("rank", rank);
    bench_json_number("pid", device->pid);
    bench_json_string("hostname", device->host);
    bench_json_number("device", device->ordinal);
    bench_json_string("device_hex", device->bus_id);
    bench_json_string("device_info", device->name);
    bench_json_end();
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
    MPI_Gather(&own, sizeof own, MPI_BYTE, all, sizeof own, MPI_BYTE, 0, MPI_COMM_WORLD);

    bench_print("# Using devices\n");
    bench_json_array("devices");
    for (int rank = 0; rank < count; rank++)
        report_device(rank, &all[rank]);
    bench_json_end();
    free(all);
    bench_json_bool("bound", bench_ranks_are_bound());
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
    bench_json_number("minimum_bytes", (double)o->min_bytes);
    bench_json_number("maximum_bytes", (double)o->max_bytes);
    bench_json_number(multiplies ? "step_factor" : "step_bytes", (double)step);
    bench_json_number("warmup_iters", o->warmups);
    bench_json_number("iterations", o->iterations);
    bench_json_number("aggregated_iterations", o->aggregated);
    bench_json_number("validation", o->checks);
    bench_json_number("graph", o->graph_launches);
    bench_json_bool("blocking_collectives", o->blocking);
}

void bench_report_header(int argc, char **argv)
{
    const char *memory = bench_job.on_gpu ? "device" : "host";
    bench_print("# Collective test starting: %s, %d rank%s, %s buffers\n", bench_options.collective->name,
                bench_job.ranks, bench_job.ranks == 1 ? "" : "s", memory);
    bench_json_array("args");
    for (int i = 0; i < argc; i++)
        bench_json_string(NULL, argv[i]);
    bench_json_end();
    bench_json_string("collective", bench_options.collective->name);
    bench_json_number("ranks", bench_job.ranks);
    bench_json_string("memory", memory);

    bench_json_object("config");
    report_options(&bench_options);
    report_devices();
    bench_json_end();
    report_libraries();
}

void bench_report_call(const struct bench_call *call)
{
    bench_json_string("type", call->type->name);
    bench_json_string("redop", bench_op_name(call));
    bench_json_number("root", call->root);
    bench_json_string("route", bench_route(call));
}

void bench_report_wrong(void)
{
    const char *verdict = bench_job.wrong ? "FAILED" : "OK";
    bench_print("# Out of bounds values : %" PRIu64 " %s\n", bench_job.wrong, verdict);
    bench_json_object("out_of_bounds");
    bench_json_number("count", (double)bench_job.wrong);
    bench_json_bool("okay", bench_job.wrong == 0);
    bench_json_end();
}
