/* One implementation making one call over and over: timing it and checking it. Every function is collective. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include "bench/implementations/implementations.h"

struct bench_measurement {
    const struct bench_implementation *implementation;
    struct bench_call call;
    enum bench_mode mode;
    int calls;                    /* iterations in one run, each of -m calls */
    struct CUgraphExec_st *graph; /* with -G, the run as captured */
};

/* Give the call its buffers and new inputs, and warm it up. A run is one call until it is resized. */
void bench_measurement_open(struct bench_measurement *measurement, const struct bench_implementation *implementation,
                            const struct bench_call *call, enum bench_mode mode);
void bench_measurement_close(struct bench_measurement *measurement);

void bench_measurement_resize(struct bench_measurement *measurement, int calls);

/* How many times one run gives: one for each call where they are timed singly, else one. */
int bench_measurement_samples(const struct bench_measurement *measurement);

/* Make one run, and store its times: microseconds for one call, the same on all ranks. */
void bench_measurement_run(const struct bench_measurement *measurement, double *times);

/* Microseconds for one call. */
struct bench_times {
    double call;        /* the same on all ranks */
    double host;        /* how much of it this rank spent in making the call */
    double *iterations; /* the caller's array for this rank's time in each iteration, or NULL */
};

/* Make one run whose calls are timed together, as bench_measurement_run() does, with more detail. */
void bench_measurement_detail(const struct bench_measurement *measurement, struct bench_times *times);

/* Make the checked calls of -c, and return the wrong elements; NaN if nothing was checked. */
double bench_measurement_check(const struct bench_measurement *measurement);

#endif
