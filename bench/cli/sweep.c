/* The table of nccl-tests, with its columns, rounding and JSON keys, so that what reads the one reads the other. */
#include <math.h>

#include "bench/cli/run_modes.h"
#include "bench/common/job.h"
#include "bench/measure/measure.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"

enum { BLOCK_GRANULE = 16 };

static void print_heading(void)
{
    bench_print("#\n#%62s%-33s%s\n", "", "out-of-place", "  in-place");
    bench_print("# %10s  %12s  %8s  %6s  %6s", "size", "count", "type", "redop", "root");
    for (int i = 0; i < 2; i++)
        bench_print("  %7s  %6s  %6s  %6s", "time", "algbw", "busbw", "#wrong");
    bench_print("\n# %10s  %12s%26s", "(B)", "(elements)", "");
    bench_print("  %7s  %6s  %6s%8s  %7s  %6s  %6s\n", "(us)", "(GB/s)", "(GB/s)", "", "(us)", "(GB/s)", "(GB/s)");
}

/* With as many of two decimals as fit. */
static void print_figure(double value, int width)
{
    int decimals = 2;
    while (decimals > 0 && snprintf(NULL, 0, "%.*f", decimals, value) > width)
        decimals--;
    bench_print("  %*.*f", width, decimals, value);
}

struct half_row {
    double time, algorithm_bandwidth, bus_bandwidth, wrong;
};

static struct half_row measure(struct bench_call call, bool in_place)
{
    struct half_row half = {0};
    struct bench_measurement measurement;
    call.in_place = in_place;
    bench_measurement_open(&measurement, &bench_gpucoll, &call, BENCH_BACK_TO_BACK);
    bench_measurement_resize(&measurement, bench_options.iterations);
    bench_measurement_run(&measurement, &half.time);
    bench_measurement_close(&measurement);
    half.wrong = bench_measurement_check(&measurement);
    half.algorithm_bandwidth = (double)bench_call_bytes(&call) / half.time / 1000;
    half.bus_bandwidth = half.algorithm_bandwidth * call.collective->bus_factor(bench_job.ranks);
    return half;
}

static void report_half(const char *key, const struct half_row *half)
{
    print_figure(half->time, 7);
    print_figure(half->algorithm_bandwidth, 6);
    print_figure(half->bus_bandwidth, 6);
    if (isnan(half->wrong))
        bench_print("  %6s", "N/A");
    else
        bench_print("  %6.0f", half->wrong);
    gc_json_object(&bench_json, key);
    gc_json_number(&bench_json, "time", half->time);
    gc_json_number(&bench_json, "alg_bw", half->algorithm_bandwidth);
    gc_json_number(&bench_json, "bus_bw", half->bus_bandwidth);
    gc_json_number(&bench_json, "nwrong", half->wrong);
    gc_json_end(&bench_json);
}

/* Returns the mean of its two bus bandwidths. */
static double run_row(const struct bench_call *call)
{
    struct half_row out_of_place = measure(*call, false);
    struct half_row in_place = measure(*call, true);
    bench_print("%12zu  %12zu  %8s  %6s  %6d", bench_call_bytes(call), call->count, call->type->name,
                bench_op_name(call), call->root);
    gc_json_object(&bench_json, NULL);
    gc_json_number(&bench_json, "size", (double)bench_call_bytes(call));
    gc_json_number(&bench_json, "count", (double)call->count);
    bench_report_call(call);
    gc_json_string(&bench_json, "route", bench_route_for(call));
    report_half("out_of_place", &out_of_place);
    report_half("in_place", &in_place);
    gc_json_end(&bench_json);
    bench_print("\n");
    return (out_of_place.bus_bandwidth + in_place.bus_bandwidth) / 2;
}

void bench_sweep(const struct bench_call *series, int count)
{
    double total = 0;
    double rows = 0;
    const char *route = bench_route(series);
    print_heading();
    gc_json_array(&bench_json, "results");
    for (int i = 0; i < count; i++) {
        struct bench_call call = series[i];
        for (size_t bytes = bench_options.min_bytes; bytes <= bench_options.max_bytes; bytes = bench_next_size(bytes)) {
            bench_call_resize(&call, bytes, BLOCK_GRANULE);
            bench_report_change_of_route(&call, &route);
            total += run_row(&call);
            rows++;
        }
    }
    gc_json_end(&bench_json);
    bench_report_wrong();
    bench_print("# Avg bus bandwidth    : %g\n", total / rows);
    gc_json_object(&bench_json, "average_bus_bandwidth");
    gc_json_number(&bench_json, "bandwidth", total / rows);
    gc_json_end(&bench_json);
}
