/* Whether a handle runs beside later work: a collective, work that takes as long, and the two together. */
#include <math.h>

#include "bench/cli/run_modes.h"
#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/calls.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"
#include "bench/report/table.h"

enum { COLLECTIVE, WORK, TOGETHER, COLUMNS };
enum { CALIBRATIONS = 2 };

static double work_us;

static void work(const struct bench_call *call)
{
    (void)call;
    if (bench_job.on_gpu) {
        bench_gpu_delay((uint64_t)(work_us * 1000));
        return;
    }
    int64_t start = bench_now();
    while (bench_since(start) < work_us)
        continue;
}

static void work_beside_handle(const struct bench_call *call)
{
    gpucoll_request_t request = NULL;
    bench_check(bench_call_gpucoll(call, bench_job.comm, &request));
    work(call);
    bench_check(gpucoll_stream_wait(&request, bench_job.stream));
}

static const struct bench_implementation work_alone = {work, .owner = BENCH_NO_RESULT};
static const struct bench_implementation together = {work_beside_handle, .owner = BENCH_OURS};

static double estimate(const struct bench_implementation *implementation, const struct bench_call *call)
{
    struct bench_measurement measurement;
    bench_measurement_open(&measurement, implementation, call, BENCH_BACK_TO_BACK);
    return bench_estimate(&measurement) / bench_options.aggregated;
}

static void fill_row(struct bench_table *table, const struct bench_call *call)
{
    /* The kernels of ranks that share a GPU take turns, so the work lasts longer than one rank asks for. */
    double collective_us = estimate(&bench_gpucoll, call);
    work_us = collective_us;
    for (int i = 0; i < CALIBRATIONS; i++)
        work_us *= fmin(collective_us / estimate(&work_alone, call), collective_us / work_us);

    bench_table_measure(table, call);
    const struct bench_column *columns = table->columns;
    table->ratios[0].value = columns[TOGETHER].median / fmax(columns[COLLECTIVE].median, columns[WORK].median);
}

void bench_overlap(const struct bench_call *series, int count)
{
    gc_json_array(&bench_json, "comparisons");
    for (int i = 0; i < count; i++) {
        struct bench_table table = {
            .mode = BENCH_BACK_TO_BACK,
            .columns = {[COLLECTIVE] = {.name = "collective", .implementation = &bench_gpucoll},
                        [WORK] = {.name = "work", .implementation = &work_alone},
                        [TOGETHER] = {.name = "together", .implementation = &together}},
            .column_count = COLUMNS,
            .ratios = {{.name = "together/longer"}},
            .ratio_count = 1,
        };
        bench_table_run(&table, "overlap", series[i], fill_row);
    }
    gc_json_end(&bench_json);
    bench_print("#\n");
    bench_report_wrong();
}
