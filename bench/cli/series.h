/* The calls that a run goes through, each at every size. */
#ifndef BENCH_CLI_SERIES_H
#define BENCH_CLI_SERIES_H

#include "bench/common/collectives.h"

/* Collective. Every chosen type, op and root that has a route, which it prints. The caller frees the array. */
struct bench_call *bench_series(int *count);

#endif
