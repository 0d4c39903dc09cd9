/* A clock, and a start that is the same for all ranks. */
#ifndef BENCH_MEASURE_CLOCK_H
#define BENCH_MEASURE_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Collective. */
void bench_clock_open(void);

/* Whether no two ranks may run on the same processor. */
bool bench_ranks_are_bound(void);

/* In nanoseconds. */
int64_t bench_now(void);

/* The microseconds since `start`, less the cost of reading the clock. */
double bench_since(int64_t start);

/* Collective. Wait for all ranks. */
void bench_barrier(void);

/* Collective. Wait for all ranks, leave together, and return the time of leaving. */
int64_t bench_start(void);

#endif
