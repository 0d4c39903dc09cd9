/* A rank's sum or dot product as a fast program would make it, rounding at every step. */
#ifndef BENCH_IMPLEMENTATIONS_PLAIN_SUM_H
#define BENCH_IMPLEMENTATIONS_PLAIN_SUM_H

#include "bench/common/types.h"

/* Returns NULL, or why there is none. It may be closed either way. */
const char *bench_plain_open(void);
void bench_plain_close(void);

/* In the job's stream. `y` is NULL for a sum. */
void bench_plain_sum(void *result, const void *x, const void *y, size_t count, const struct bench_type *type);

#endif
