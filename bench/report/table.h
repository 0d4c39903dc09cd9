/* Implementations timed in turn, and a table of their medians, with ratios between them, in text and in JSON. */
#ifndef BENCH_REPORT_TABLE_H
#define BENCH_REPORT_TABLE_H

#include "bench/measure/measure.h"

enum { BENCH_MAX_COLUMNS = 1 + BENCH_PEERS, BENCH_MAX_RATIOS = 2 * BENCH_PEERS };

struct bench_column {
    const char *name;
    const struct bench_implementation *implementation;
    /* Of the current row. */
    double median, lower_quartile, upper_quartile, wrong;
    int calls;
};

struct bench_ratio {
    char name[32];
    double value; /* of the current row */
    double log_sum, least, most;
};

struct bench_table {
    enum bench_mode mode;
    struct bench_column columns[BENCH_MAX_COLUMNS];
    struct bench_ratio ratios[BENCH_MAX_RATIOS];
    int column_count, ratio_count, rows;
};

/* Collective. Fills the columns for this call, and returns with the ratios still to be set. */
void bench_table_measure(struct bench_table *table, const struct bench_call *call);

/* Collective. Print the table, with a row for each size that holds an element. `fill` sets its columns and ratios. */
void bench_table_run(struct bench_table *table, const char *title, struct bench_call call,
                     void (*fill)(struct bench_table *table, const struct bench_call *call));

/* Collective. A quick estimate of one iteration, in microseconds. */
double bench_estimate(struct bench_measurement *measurement);

#endif
