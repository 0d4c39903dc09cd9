/* The table of nccl-tests, with its columns, rounding and JSON keys, so that what reads the one reads the other. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "bench/cli/environment.h"
#include "bench/cli/run_modes.h"
#include "bench/common/job.h"
#include "bench/measure/measure.h"
#include "bench/report/iterations.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"

#define SHARE_OF_MIN_BW 0.9 /* what nccl-tests lets pass */

enum { BLOCK_GRANULE = 16 };

struct sweep {
    struct bench_implementation implementation;
    const char *route;
    double bandwidth_sum, half_rows;
};

struct half_row {
    struct bench_times times;
    double algorithm_bandwidth, bus_bandwidth, wrong;
};

static void print_labels(const char *const labels[13], const char *timestamp)
{
    bench_print("# %10s  %12s  %8s  %6s  %6s", labels[0], labels[1], labels[2], labels[3], labels[4]);
    for (int half = 0; half < 2; half++) {
        bench_print("  %7s  %6s  %6s  %6s", labels[5], labels[6], labels[7], labels[8]);
        if (bench_options.per_iteration)
            bench_print("  %7s  %7s  %7s  %7s", labels[9], labels[10], labels[11], labels[12]);
    }
    if (bench_options.timestamps)
        bench_print(" %19s\n", timestamp);
    else
        bench_print("%s\n", bench_options.is_perf ? " " : "");
}

static void print_heading(void)
{
    if (bench_options.per_iteration)
        bench_print("#\n#%65s%-62s%s\n", "", "out-of-place (+ per-iteration)", "in-place (+ per-iteration)");
    else
        bench_print("#\n#%62s%-35s%-18s\n", "", "out-of-place", "in-place");
    print_labels((const char *[]){"size", "count", "type", "redop", "root",
                                  bench_options.host_time ? "cputime" : "time", "algbw", "busbw", "#wrong", "i_min",
                                  "i_max", "i_p99", "i_cv%"},
                 "timestamp");
    print_labels((const char *[]){"(B)", "(elements)", "", "", "", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(us)",
                                  "(us)", "(%)"},
                 BENCH_TIME_FORMAT);
}

static void print_traffic(const struct bench_call *call, double time)
{
    const struct bench_traffic *traffic = call->traffic;
    bench_print("# NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY: ");
    if (traffic->matrix)
        bench_print("mode=matrix nranks=%d matrix_dim=%d scale=%.3f", bench_job.ranks, traffic->order, traffic->scale);
    else
        bench_print("mode=generated nranks=%d total_bytes=%zu spread=%.3f", bench_job.ranks,
                    call->count * call->type->size * (size_t)bench_job.ranks, traffic->spread);
    bench_print(" time_usec=%.2f\n", time);
    for (int rank = 0; rank < bench_job.ranks; rank++) {
        size_t sent = bench_send_bytes(call, rank);
        size_t received = bench_recv_bytes(call, rank);
        double bandwidth = (double)MAX(sent, received) / time / 1000;
        bench_print("#   rank=%d send_bytes=%zu recv_bytes=%zu alg_bw=%.2f bus_bw=%.2f\n", rank, sent, received,
                    bandwidth, bandwidth * call->collective->bus_factor(bench_job.ranks));
    }
}

/* nccl-tests has N/A for these, which it cannot run in place. */
static bool is_unchecked(const struct bench_call *call)
{
    const struct bench_collective *c = call->collective;
    return bench_options.is_perf && call->in_place &&
           (c->source == BENCH_FROM_NEIGHBOUR || (c->sends_blocks && c->receives_blocks));
}

static struct half_row measure(struct sweep *sweep, struct bench_call call, bool in_place)
{
    struct half_row half = {0};
    struct bench_measurement measurement;
    call.in_place = in_place;
    if (bench_options.per_iteration)
        half.times.iterations = bench_calloc((size_t)bench_options.iterations, sizeof(double));
    bench_measurement_open(&measurement, &sweep->implementation, &call, BENCH_BACK_TO_BACK);
    bench_measurement_resize(&measurement, bench_options.iterations);
    bench_measurement_detail(&measurement, &half.times);
    bench_measurement_close(&measurement);
    half.wrong = is_unchecked(&call) ? NAN : bench_measurement_check(&measurement);
    half.algorithm_bandwidth = (double)bench_moved_bytes(&call) / half.times.call / 1000;
    half.bus_bandwidth = half.algorithm_bandwidth * call.collective->bus_factor(bench_job.ranks);
    sweep->bandwidth_sum += half.bus_bandwidth;
    sweep->half_rows++;
    if (bench_environment.prints_traffic && bench_is_first())
        print_traffic(&call, half.times.call);
    return half;
}

static void report_half(const char *key, const char *iterations_key, const struct half_row *half)
{
    bench_print_figure(bench_options.host_time ? half->times.host : half->times.call, 7);
    bench_print_figure(half->algorithm_bandwidth, 6);
    bench_print_figure(half->bus_bandwidth, 6);
    if (isnan(half->wrong))
        bench_print("  %*s", bench_options.is_perf ? 5 : 6, "N/A");
    else
        bench_print("  %6.0f", half->wrong);
    gc_json_object(&bench_json, key);
    gc_json_number(&bench_json, "time", half->times.call);
    if (bench_options.host_time)
        gc_json_number(&bench_json, "cpu_time", half->times.host);
    gc_json_number(&bench_json, "alg_bw", half->algorithm_bandwidth);
    gc_json_number(&bench_json, "bus_bw", half->bus_bandwidth);
    gc_json_number(&bench_json, "nwrong", half->wrong);
    gc_json_end(&bench_json);
    if (half->times.iterations)
        bench_report_iterations(iterations_key, half->times.iterations);
}

static void run_row(struct sweep *sweep, const struct bench_call *call)
{
    struct half_row out_of_place = measure(sweep, *call, false);
    struct half_row in_place = measure(sweep, *call, true);
    bench_print("%12zu  %12zu  %8s  %6s  %6d", bench_call_bytes(call), call->count, call->type->name, call->redop,
                call->root);
    gc_json_object(&bench_json, NULL);
    gc_json_number(&bench_json, "size", (double)bench_call_bytes(call));
    gc_json_number(&bench_json, "count", (double)call->count);
    bench_report_call(call);
    gc_json_string(&bench_json, "route", bench_route_for(call));
    report_half("out_of_place", "out_of_place_per_iter", &out_of_place);
    report_half("in_place", "in_place_per_iter", &in_place);
    gc_json_number(&bench_json, "actual_iterations", bench_options.iterations);
    gc_json_string(&bench_json, "experiment_name", "");
    gc_json_end(&bench_json);
    if (bench_options.timestamps)
        bench_print("%21s", bench_date().text);
    bench_print("\n");
    free(out_of_place.times.iterations);
    free(in_place.times.iterations);
}

static void run_sizes(struct sweep *sweep, struct bench_call call)
{
    for (size_t bytes = bench_options.min_bytes; bytes <= bench_options.max_bytes; bytes = bench_next_size(bytes)) {
        bench_call_resize(&call, bytes, BLOCK_GRANULE);
        bench_report_change_of_route(&call, &sweep->route);
        run_row(sweep, &call);
    }
}

/* Collective. Groups of unequal size have different bandwidths, and the one that is printed decides. */
static bool report_bandwidth(double bandwidth)
{
    bool is_checked = !isnan(bench_environment.min_bandwidth);
    bool is_fast = !(bandwidth < SHARE_OF_MIN_BW * bench_environment.min_bandwidth);
    const char *no_verdict = bench_options.is_perf ? " " : "";
    bench_print("# Avg bus bandwidth    : %g%s\n", bandwidth, !is_checked ? no_verdict : is_fast ? " OK" : " FAILED");
    gc_json_object(&bench_json, "average_bus_bandwidth");
    gc_json_number(&bench_json, "bandwidth", bandwidth);
    if (is_checked)
        bench_json_truth("okay", is_fast);
    else
        gc_json_string(&bench_json, "okay", "unchecked");
    gc_json_end(&bench_json);
    bench_world.broadcast(&is_fast, sizeof is_fast);
    return is_fast;
}

bool bench_sweep(const struct bench_call *series, int count, enum bench_memory memory)
{
    struct sweep sweep = {bench_gpucoll, .route = count > 0 ? bench_route(series) : NULL};
    sweep.implementation.memory = memory;
    print_heading();
    gc_json_array(&bench_json, "results");
    for (int i = 0; i < count; i++)
        for (int64_t cycle = 0; bench_options.cycles == 0 || cycle < bench_options.cycles; cycle++)
            run_sizes(&sweep, series[i]);
    gc_json_end(&bench_json);
    bench_report_wrong();
    return report_bandwidth(sweep.bandwidth_sum / sweep.half_rows);
}
