#include "bench/report/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/common/job.h"
#include "bench/common/numbers.h"
#include "bench/measure/clock.h"
#include "bench/report/json_file.h"
#include "bench/report/report.h"

enum {
    MIN_ROUNDS = 3,
    MAX_ROUNDS = 9,
    MIN_CALLS = 2,
    MAX_CALLS = 500,
    PROBE_CALLS = 10,
    MIN_RATIO_WIDTH = 8,
};

/* How one implementation spends its budget. */
struct plan {
    struct bench_measurement measurement;
    int rounds;
    double *times;
    int count;
};

/* Microseconds for each iteration of a run, with all that goes on between them. The same on all ranks. */
static double probe(struct bench_measurement *measurement, int calls)
{
    double times[PROBE_CALLS];
    measurement->calls = calls;
    int64_t start = bench_now();
    bench_measurement_run(measurement, times);
    double each = bench_measurement_samples(measurement) == calls ? bench_since(start) / calls
                                                                  : times[0] * bench_options.aggregated;
    bench_world.allreduce(&each, 1, GPUCOLL_FLOAT64, GPUCOLL_MAX);
    return each;
}

static double round_budget(void)
{
    return bench_options.budget * 1e6 / MAX_ROUNDS;
}

double bench_estimate(struct bench_measurement *measurement)
{
    double each = probe(measurement, MIN_CALLS);
    return each * PROBE_CALLS < round_budget() ? probe(measurement, PROBE_CALLS) : each;
}

static void make_plan(struct plan *plan)
{
    int calls = bench_options.iterations;
    plan->rounds = MAX_ROUNDS;
    if (calls == 0) {
        double affordable = round_budget() / bench_estimate(&plan->measurement) / MAX(bench_options.graph_launches, 1);
        calls = (int)fmax(MIN_CALLS, fmin(affordable, MAX_CALLS));
        plan->rounds = (int)fmax(MIN_ROUNDS, fmin(MAX_ROUNDS * affordable / calls, MAX_ROUNDS));
    }
    bench_measurement_resize(&plan->measurement, calls);
    plan->times =
        bench_calloc((size_t)plan->rounds * (size_t)bench_measurement_samples(&plan->measurement), sizeof(double));
    plan->count = 0;
}

static void conclude(struct plan *plan, struct bench_column *column)
{
    bench_sort(plan->times, plan->count);
    column->lower_quartile = bench_quantile(plan->times, plan->count, 0.25);
    column->median = bench_quantile(plan->times, plan->count, 0.5);
    column->upper_quartile = bench_quantile(plan->times, plan->count, 0.75);
    column->calls = plan->rounds * plan->measurement.calls * bench_options.aggregated;
    free(plan->times);
    bench_measurement_close(&plan->measurement);
    column->wrong = bench_measurement_check(&plan->measurement);
}

void bench_table_measure(struct bench_table *table, const struct bench_call *call)
{
    struct plan plans[BENCH_MAX_COLUMNS];
    int count = table->column_count;
    for (int i = 0; i < count; i++) {
        bench_measurement_open(&plans[i].measurement, table->columns[i].implementation, call, table->mode);
        make_plan(&plans[i]);
    }
    /* Each round starts with another implementation, and one with few rounds has them spread over the whole time. */
    for (int round = 0; round < MAX_ROUNDS; round++) {
        for (int turn = 0; turn < count; turn++) {
            struct plan *plan = &plans[(round + turn) % count];
            if (round * plan->rounds % MAX_ROUNDS >= plan->rounds)
                continue;
            bench_measurement_run(&plan->measurement, plan->times + plan->count);
            plan->count += bench_measurement_samples(&plan->measurement);
        }
    }
    for (int i = 0; i < count; i++)
        conclude(&plans[i], &table->columns[i]);
}

static int ratio_width(const struct bench_ratio *ratio)
{
    return MAX((int)strlen(ratio->name), MIN_RATIO_WIDTH);
}

static void print_heading(const struct bench_table *table, const char *title, const struct bench_call *call)
{
    bench_print("#\n# %s: %s %s %s", title, call->collective->name, call->type->name, call->redop);
    if (call->root >= 0)
        bench_print(" from root %d", call->root);
    bench_print(" on %s. Median us, and interquartile range over median.\n# %10s", bench_route(call), "size");
    for (int i = 0; i < table->column_count; i++)
        bench_print("  %10s %4s", table->columns[i].name, "iqr");
    for (int i = 0; i < table->ratio_count; i++)
        bench_print("  %*s", ratio_width(&table->ratios[i]), table->ratios[i].name);
    bench_print("  #wrong\n");
}

static void report_column(const struct bench_column *column)
{
    double spread = 100 * (column->upper_quartile - column->lower_quartile) / column->median;
    bench_print("  %10.*f %3.0f%%", column->median < 100 ? 3 : 1, column->median, spread);
    gc_json_object(&bench_json, column->name);
    gc_json_number(&bench_json, "median", column->median);
    gc_json_number(&bench_json, "q1", column->lower_quartile);
    gc_json_number(&bench_json, "q3", column->upper_quartile);
    gc_json_number(&bench_json, "calls", column->calls);
    gc_json_number(&bench_json, "nwrong", column->wrong);
    gc_json_end(&bench_json);
}

static void report_ratio(struct bench_ratio *ratio, bool is_first)
{
    ratio->log_sum += log(ratio->value);
    ratio->least = is_first ? ratio->value : fmin(ratio->least, ratio->value);
    ratio->most = fmax(ratio->most, ratio->value);
    bench_print("  %*.3f", ratio_width(ratio), ratio->value);
    gc_json_number(&bench_json, ratio->name, ratio->value);
}

static void print_wrong(const struct bench_table *table)
{
    double ours = 0;
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].implementation->owner <= BENCH_VARIANT)
            ours += table->columns[i].wrong;
    if (isnan(ours))
        bench_print("  %6s\n", "N/A");
    else
        bench_print("  %6.0f\n", ours);
    for (const struct bench_column *column = table->columns; column < table->columns + table->column_count; column++)
        if (column->implementation->owner == BENCH_THEIRS && column->wrong > 0)
            bench_print("# The peer %s got %.0f elements wrong.\n", column->name, column->wrong);
}

static void report_row(struct bench_table *table, const struct bench_call *call)
{
    bench_print("%12zu", bench_call_bytes(call));
    gc_json_object(&bench_json, NULL);
    gc_json_number(&bench_json, "size", (double)bench_call_bytes(call));
    gc_json_number(&bench_json, "count", (double)call->count);
    gc_json_string(&bench_json, "route", bench_route_for(call));
    gc_json_object(&bench_json, "times");
    for (int i = 0; i < table->column_count; i++)
        report_column(&table->columns[i]);
    gc_json_end(&bench_json);
    gc_json_object(&bench_json, "ratios");
    for (int i = 0; i < table->ratio_count; i++)
        report_ratio(&table->ratios[i], table->rows == 0);
    gc_json_end(&bench_json);
    gc_json_end(&bench_json);
    print_wrong(table);
    table->rows++;
}

static void report_summary(const struct bench_table *table)
{
    gc_json_object(&bench_json, "summary");
    for (int i = 0; table->rows > 0 && i < table->ratio_count; i++) {
        const struct bench_ratio *ratio = &table->ratios[i];
        double mean = exp(ratio->log_sum / table->rows);
        bench_print("# %-20s : geometric mean %.3f, minimum %.3f, maximum %.3f\n", ratio->name, mean, ratio->least,
                    ratio->most);
        gc_json_object(&bench_json, ratio->name);
        gc_json_number(&bench_json, "geomean", mean);
        gc_json_number(&bench_json, "min", ratio->least);
        gc_json_number(&bench_json, "max", ratio->most);
        gc_json_end(&bench_json);
    }
    gc_json_end(&bench_json);
}

void bench_table_run(struct bench_table *table, const char *title, struct bench_call call,
                     void (*fill)(struct bench_table *table, const struct bench_call *call))
{
    print_heading(table, title, &call);
    gc_json_object(&bench_json, NULL);
    gc_json_string(&bench_json, "mode", title);
    bench_report_call(&call);
    const char *route = bench_route(&call);
    gc_json_string(&bench_json, "route", route);
    gc_json_array(&bench_json, "results");
    for (size_t bytes = bench_options.min_bytes; bytes <= bench_options.max_bytes; bytes = bench_next_size(bytes)) {
        bench_call_resize(&call, bytes, 1);
        if (call.count == 0 && bench_options.max_bytes > 0)
            continue;
        fill(table, &call);
        bench_report_change_of_route(&call, &route);
        report_row(table, &call);
    }
    gc_json_end(&bench_json);
    report_summary(table);
    gc_json_end(&bench_json);
}
