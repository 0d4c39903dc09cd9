/* Sizes and times as a command line gives them, and quantiles of what was measured. */
#ifndef BENCH_COMMON_NUMBERS_H
#define BENCH_COMMON_NUMBERS_H

#include <stddef.h>

/* Each returns NULL, or what to give instead. */
const char *bench_parse_size(const char *text, size_t *bytes);
const char *bench_parse_seconds(const char *text, double *seconds);

void bench_sort(double *values, int count);
double bench_quantile(const double *sorted, int count, double fraction);

#endif
