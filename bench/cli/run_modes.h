/* The kinds of run. Each goes through the sizes for every call of `series`, which gives the type, op and root. */
#ifndef BENCH_CLI_RUN_MODES_H
#define BENCH_CLI_RUN_MODES_H

#include "bench/measure/buffers.h"

/* The table of nccl-tests. Returns whether its mean bandwidth satisfies NCCL_TESTS_MIN_BW. */
bool bench_sweep(const struct bench_call *series, int count, enum bench_memory memory);

/* --compare */
void bench_compare(const struct bench_call *series, int count);

/* --overlap */
void bench_overlap(const struct bench_call *series, int count);

/* exact_sum and exact_dot */
void bench_exact(const struct bench_call *series, int count);

#endif
