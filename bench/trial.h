/* One contender making one call over and over: timing it and checking it. Every function is collective. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include "bench/contenders.h"

struct bench_trial {
    const struct bench_contender *contender;
    struct bench_call call;
    enum bench_mode mode;
    int calls;                    /* iterations in one run, each of -m calls */
    struct CUgraphExec_st *graph; /* with -G, the run as captured */
};

/* Give the call its buffers and new inputs, and warm it up. A run is one call until it is resized. */
void bench_trial_open(struct bench_trial *trial, const struct bench_contender *contender, const struct bench_call *call,
                      enum bench_mode mode);
void bench_trial_close(struct bench_trial *trial);

void bench_trial_resize(struct bench_trial *trial, int calls);

/* How many times one run gives: one for each call where they are timed singly, else one. */
int bench_trial_samples(const struct bench_trial *trial);

/* Make one run, and store its times: microseconds for one call, the same on all ranks. */
void bench_trial_run(const struct bench_trial *trial, double *times);

/* Make the checked calls of -c, and return the wrong elements; NaN if nothing was checked. */
double bench_trial_check(const struct bench_trial *trial);

#endif
