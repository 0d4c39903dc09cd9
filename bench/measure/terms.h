/*
 * The inputs of exact sums. A call's `send` holds x, and its `recv` holds y. All terms but the first come in pairs that
 * cancel, and that one has the least exponent, so only an exact sum finds it.
 */
#ifndef BENCH_MEASURE_TERMS_H
#define BENCH_MEASURE_TERMS_H

#include "bench/measure/buffers.h"

extern const struct bench_data bench_terms;

/* Collective. */
void bench_terms_open(void);
void bench_terms_close(void);

/* From now on, exponents are drawn evenly from a range this wide, or from all that the type has. */
void bench_terms_spread(int exponents);

/* Where a call must leave its result. */
void *bench_terms_result(void);

#endif
