#include "bench/report/iterations.h"

#include <math.h>
#include <stdlib.h>

#include "bench/cli/options.h"
#include "bench/common/job.h"
#include "bench/common/numbers.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"

/* `times` has a row of iterations for each rank. */
static double slowest(const double *times, int ranks, int iteration)
{
    double most = 0;
    for (int rank = 0; rank < ranks; rank++)
        most = fmax(most, times[(size_t)rank * (size_t)bench_options.iterations + (size_t)iteration]);
    return most;
}

static void list_slowest(const char *key, const double *times, int ranks)
{
    gc_json_array(&bench_json, key);
    for (int i = 0; i < bench_options.iterations; i++)
        gc_json_number(&bench_json, NULL, slowest(times, ranks, i));
    gc_json_end(&bench_json);
}

static void list_processes(const double *times, int ranks)
{
    int threads = bench_ranks_per_process();
    gc_json_array(&bench_json, "per_process_max_times_us");
    for (int rank = 0; rank < ranks; rank += threads)
        list_slowest(NULL, times + (size_t)rank * (size_t)bench_options.iterations, threads);
    gc_json_end(&bench_json);
}

/* The least sample that at least this many percent do not exceed. */
static double percentile(const double *sorted, int count, int percent)
{
    return sorted[((int64_t)count * percent - 1) / 100];
}

static void report_statistics(const double *sorted, int count)
{
    double mean = 0;
    double variance = 0;
    for (int i = 0; i < count; i++)
        mean += sorted[i] / count;
    for (int i = 0; i < count; i++)
        variance += (sorted[i] - mean) * (sorted[i] - mean) / count;
    double variation = mean > 0 ? 100 * sqrt(variance) / mean : 0;
    bench_print_figure(sorted[0], 7);
    bench_print_figure(sorted[count - 1], 7);
    bench_print_figure(percentile(sorted, count, 99), 7);
    bench_print_figure(variation, 7);
    gc_json_number(&bench_json, "min_us", sorted[0]);
    gc_json_number(&bench_json, "max_us", sorted[count - 1]);
    gc_json_number(&bench_json, "avg_us", mean);
    gc_json_number(&bench_json, "p50_us", sorted[count / 2]);
    gc_json_number(&bench_json, "p95_us", percentile(sorted, count, 95));
    gc_json_number(&bench_json, "p99_us", percentile(sorted, count, 99));
    gc_json_number(&bench_json, "stdev_us", sqrt(variance));
    gc_json_number(&bench_json, "cv_pct", variation);
}

static void report(const char *key, const double *times, int ranks)
{
    int skipped = bench_options.skipped_iterations;
    int count = bench_options.iterations - skipped;
    double *samples = bench_calloc((size_t)count, sizeof *samples);
    for (int i = 0; i < count; i++)
        samples[i] = slowest(times, ranks, skipped + i);
    bench_sort(samples, count);
    gc_json_object(&bench_json, key);
    gc_json_number(&bench_json, "skipped_iterations", skipped);
    report_statistics(samples, count);
    list_slowest("times_us", times, ranks);
    if (ranks > bench_ranks_per_process())
        list_processes(times, ranks);
    gc_json_end(&bench_json);
    free(samples);
}

void bench_report_iterations(const char *key, const double *own)
{
    int ranks = bench_world.place().ranks;
    bool is_first = bench_is_first();
    size_t row = (size_t)bench_options.iterations * sizeof *own;
    double *times = bench_calloc(is_first ? (size_t)ranks : 0, row);
    bench_world.gather(own, times, row);
    if (is_first)
        report(key, times, ranks);
    free(times);
}
