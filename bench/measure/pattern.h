/*
 * Inputs whose reduction is known, for every type, operation and number of ranks. Pure functions.
 *
 * An element depends on the seed, the rank and its index modulo a prime period, so one period stands for a buffer of
 * any size. The values are such that no order of reduction rounds. Only a floating-point average over a number of
 * ranks that is no power of two needs a tolerance, because NCCL multiplies by a rounded 1/n and rounds at each hop.
 */
#ifndef BENCH_MEASURE_PATTERN_H
#define BENCH_MEASURE_PATTERN_H

#include <stdint.h>

#include "bench/common/types.h"

enum { BENCH_MAX_PERIOD = 4200 };

struct bench_pattern {
    const struct bench_type *type;
    const struct bench_op *op; /* NULL if the data is only moved */
    int ranks;
    uint64_t seed;
    size_t period;
    int left_out; /* in a scan, how many of the last ranks have no part in the result */
};

/* A prime that does not divide `count`, so that a block in another's place differs from it. */
size_t bench_pattern_period(size_t count);

/* Write `count` elements of one rank's input, from index `first`. */
void bench_pattern_input(const struct bench_pattern *pattern, int rank, size_t first, size_t count, void *to);

/* Write `count` elements of the reduction of the ranks' inputs, from index `first`. */
void bench_pattern_result(const struct bench_pattern *pattern, size_t first, size_t count, void *to);

/* How many of `count` elements are wrong, given the first period of what they should be. */
size_t bench_pattern_wrong(const struct bench_pattern *pattern, const void *got, const void *expected, size_t count);

/* The bits of the float of this type that is nearest to `value`, and the reverse. Neither needs infinities or NaN. */
uint64_t bench_float_encode(const struct bench_type *type, double value);
double bench_float_decode(const struct bench_type *type, uint64_t bits);

#endif
