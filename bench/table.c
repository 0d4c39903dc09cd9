#include "bench/table.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bench/clock.h"
#include "bench/job.h"
#include "bench/json.h"
#include "bench/report.h"

enum {
    MIN_ROUNDS = 3,
    MAX_ROUNDS = 9,
    MIN_CALLS = 2,
    MAX_CALLS = 500,
    PROBE_CALLS = 10,
    MIN_RATIO_WIDTH = 8,
};

/* How one contender spends its budget. */
struct plan {
    struct bench_trial trial;
    int rounds;
    double *times;
    int count;
};

/* Microseconds for each iteration of a run, with all that goes on between them. The same on all ranks. */
static double probe(struct bench_trial *trial, int calls)
{
    double times[PROBE_CALLS];
    trial->calls = calls;
    int64_t start = bench_now();
    bench_trial_run(trial, times);
    double each =
        bench_trial_samples(trial) == calls ? bench_since(start) / calls : times[0] * bench_options.aggregated;
    MPI_Allreduce(MPI_IN_PLACE, &each, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return each;
}

static double round_budget(void)
{
    return bench_options.budget * 1e6 / MAX_ROUNDS;
}

double bench_estimate(struct bench_trial *trial)
{
    double each = probe(trial, MIN_CALLS);
    return each * PROBE_CALLS < round_budget() ? probe(trial, PROBE_CALLS) : each;
}

static void make_plan(struct plan *plan)
{
    int calls = bench_options.iterations;
    plan->rounds = MAX_ROUNDS;
    if (calls == 0) {
        double affordable = round_budget() / bench_estimate(&plan->trial) / MAX(bench_options.graph_launches, 1);
        calls = (int)fmax(MIN_CALLS, fmin(affordable, MAX_CALLS));
        plan->rounds = (int)fmax(MIN_ROUNDS, fmin(MAX_ROUNDS * affordable / calls, MAX_ROUNDS));
    }
    bench_trial_resize(&plan->trial, calls);
    plan->times = bench_calloc((size_t)plan->rounds * (size_t)bench_trial_samples(&plan->trial), sizeof(double));
    plan->count = 0;
}

static int by_value(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

static double quantile(const double *sorted, int count, double fraction)
{
    double place = fraction * (count - 1);
    int below = (int)place;
    return sorted[below] + (place - below) * (sorted[MIN(below + 1, count - 1)] - sorted[below]);
}

static void conclude(struct plan *plan, struct bench_column *column)
{
    qsort(plan->times, (size_t)plan->count, sizeof(double), by_value);
    column->lower_quartile = quantile(plan->times, plan->count, 0.25);
    column->median = quantile(plan->times, plan->count, 0.5);
    column->upper_quartile = quantile(plan->times, plan->count, 0.75);
    column->calls = plan->rounds * plan->trial.calls * bench_options.aggregated;
    free(plan->times);
    bench_trial_close(&plan->trial);
    column->wrong = bench_trial_check(&plan->trial);
}

void bench_table_measure(struct bench_table *table, const struct bench_call *call)
{
    struct plan plans[BENCH_MAX_COLUMNS];
    int count = table->column_count;
    for (int i = 0; i < count; i++) {
        bench_trial_open(&plans[i].trial, table->columns[i].contender, call, table->mode);
        make_plan(&plans[i]);
    }
    /* Each round starts with another contender, and one with few rounds has them spread over the whole time. */
    for (int round = 0; round < MAX_ROUNDS; round++) {
        for (int turn = 0; turn < count; turn++) {
            struct plan *plan = &plans[(round + turn) % count];
            if (round * plan->rounds % MAX_ROUNDS >= plan->rounds)
                continue;
            bench_trial_run(&plan->trial, plan->times + plan->count);
            plan->count += bench_trial_samples(&plan->trial);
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
    bench_print("#\n# %s: %s %s %s", title, call->collective->name, call->type->name, bench_op_name(call));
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
    bench_json_object(column->name);
    bench_json_number("median", column->median);
    bench_json_number("q1", column->lower_quartile);
    bench_json_number("q3", column->upper_quartile);
    bench_json_number("calls", column->calls);
    bench_json_number("nwrong", column->wrong);
    bench_json_end();
}

static void report_ratio(struct bench_ratio *ratio, bool is_first)
{
    ratio->log_sum += log(ratio->value);
    ratio->least = is_first ? ratio->value : fmin(ratio->least, ratio->value);
    ratio->most = fmax(ratio->most, ratio->value);
    bench_print("  %*.3f", ratio_width(ratio), ratio->value);
    bench_json_number(ratio->name, ratio->value);
}

static void print_wrong(const struct bench_table *table)
{
    double ours = 0;
    for (int i = 0; i < table->column_count; i++)
        if (table->columns[i].contender->owner <= BENCH_VARIANT)
            ours += table->columns[i].wrong;
    if (isnan(ours))
        bench_print("  %6s\n", "N/A");
    else
        bench_print("  %6.0f\n", ours);
    for (const struct bench_column *column = table->columns; column < table->columns + table->column_count; column++)
        if (column->contender->owner == BENCH_THEIRS && column->wrong > 0)
            bench_print("# The peer %s got %.0f elements wrong.\n", column->name, column->wrong);
}

static void report_row(struct bench_table *table, const struct bench_call *call)
{
    bench_print("%12zu", bench_call_bytes(call));
    bench_json_object(NULL);
    bench_json_number("size", (double)bench_call_bytes(call));
    bench_json_number("count", (double)call->count);
    bench_json_object("times");
    for (int i = 0; i < table->column_count; i++)
        report_column(&table->columns[i]);
    bench_json_end();
    bench_json_object("ratios");
    for (int i = 0; i < table->ratio_count; i++)
        report_ratio(&table->ratios[i], table->rows == 0);
    bench_json_end();
    bench_json_end();
    print_wrong(table);
    table->rows++;
}

static void report_summary(const struct bench_table *table)
{
    bench_json_object("summary");
    for (int i = 0; table->rows > 0 && i < table->ratio_count; i++) {
        const struct bench_ratio *ratio = &table->ratios[i];
        double mean = exp(ratio->log_sum / table->rows);
        bench_print("# %-20s : geometric mean %.3f, minimum %.3f, maximum %.3f\n", ratio->name, mean, ratio->least,
                    ratio->most);
        bench_json_object(ratio->name);
        bench_json_number("geomean", mean);
        bench_json_number("min", ratio->least);
        bench_json_number("max", ratio->most);
        bench_json_end();
    }
    bench_json_end();
}

void bench_table_run(struct bench_table *table, const char *title, struct bench_call call,
                     void (*fill)(struct bench_table *table, const struct bench_call *call))
{
    print_heading(table, title, &call);
    bench_json_object(NULL);
    bench_json_string("mode", title);
    bench_report_call(&call);
    bench_json_array("results");
    for (size_t bytes = bench_options.min_bytes; bytes <= bench_options.max_bytes; bytes = bench_next_size(bytes)) {
        bench_call_resize(&call, bytes, 1);
        if (call.count == 0 && bench_options.max_bytes > 0)
            continue;
        fill(table, &call);
        report_row(table, &call);
    }
    bench_json_end();
    report_summary(table);
    bench_json_end();
}
