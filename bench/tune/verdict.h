/* From the times of a race to the sizes that go to `peer`. Pure functions. */
#ifndef BENCH_TUNE_VERDICT_H
#define BENCH_TUNE_VERDICT_H

#include "collectives/routing/selection.h"

/* NCCL's time over peer's must reach this, so that noise switches nothing on. */
#define TUNE_MARGIN 1.05

enum {
    TUNE_MAX_SIZES = 2 * GC_SELECTION_RANGES,
    TUNE_LARGE_MESSAGE = 64 << 20, /* one that wins here is taken to win beyond */
};

struct tune_result {
    uint64_t bytes; /* of one block */
    double ratio;
};

/* `results` rise in size. The first stands for all smaller sizes, and NCCL keeps those beyond the last. */
struct gc_size_ranges tune_verdict(enum gc_kind kind, const struct tune_result *results, int count);

#endif
