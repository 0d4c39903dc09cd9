/* Timing each collective on both routes in turn: float32 sums in ordinary buffers, with a kernel between the calls. */
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bench/common/gpu.h"
#include "bench/common/numbers.h"
#include "bench/implementations/calls.h"
#include "bench/measure/buffers.h"
#include "bench/measure/clock.h"
#include "bench/tune/tune.h"
#include "bench/tune/verdict.h"

enum {
    FIRST_SIZE = 16,
    SIZE_FACTOR = 4,
    MIN_ROUNDS = 3,
    MAX_ROUNDS = 7,
    MAX_CALLS = 200,
    NAME_WIDTH = 14,
    CELL_WIDTH = 6,
    LINE = NAME_WIDTH + CELL_WIDTH * TUNE_MAX_SIZES + 1,
};

struct race {
    struct tune_engines engines;
    size_t max_bytes;
    const struct tune_phase *phase;
    int sizes_left, sizes; /* of all collectives */
};

/* Microseconds for one call on the slowest rank, or NaN after a fault. */
static double time_calls(gpucoll_comm_t comm, const struct bench_call *call, int calls)
{
    gpucoll_status_t status = GPUCOLL_OK;
    int64_t start = bench_start();
    for (int i = 0; status == GPUCOLL_OK && i < calls; i++) {
        bench_gpu_delay(0);
        status = bench_call_gpucoll(call, comm, NULL);
    }
    bench_gpu_wait(); /* gpucoll_sync() would also wait for NCCL's calls to be compared */
    double time = bench_since(start) / calls;
    if (!tune_sync(comm, status))
        return NAN;
    bench_world.allreduce(&time, 1, GPUCOLL_FLOAT64, GPUCOLL_MAX);
    return time;
}

/* NCCL's time over peer's, as the median of several rounds; or NaN after a fault. */
static double compare(const struct race *self, const struct bench_call *call)
{
    double budget = 1e6 * tune_seconds_left(self->phase) / self->sizes_left;
    double first = time_calls(self->engines.nccl, call, 1);
    if (isnan(first))
        return NAN;
    double affordable = budget / (2 * first);
    int rounds = affordable < 2 * MAX_ROUNDS ? MIN_ROUNDS : MAX_ROUNDS;
    int calls = (int)fmax(1, fmin(affordable / rounds, MAX_CALLS));
    double ratios[MAX_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        double peer = time_calls(self->engines.peer, call, calls);
        ratios[round] = isnan(peer) ? NAN : time_calls(self->engines.nccl, call, calls) / peer;
        if (isnan(ratios[round]))
            return NAN;
    }
    bench_sort(ratios, rounds);
    return bench_quantile(ratios, rounds, 0.5);
}

/* How many sizes of a block fit in the buffers. */
static int count_sizes(const struct race *self, const struct bench_collective *collective)
{
    size_t blocks = collective->sends_blocks || collective->receives_blocks ? (size_t)bench_job.ranks : 1;
    int count = 0;
    for (size_t bytes = FIRST_SIZE; bytes * blocks <= self->max_bytes; bytes *= SIZE_FACTOR)
        count++;
    return collective->id == GPUCOLL_BARRIER ? 1 : count;
}

static struct bench_call make_call(const struct bench_collective *collective, size_t bytes)
{
    struct bench_call call = {collective, bench_types, bench_reduces(collective) ? bench_ops : NULL,
                              .root = bench_has_root(collective) ? 0 : -1};
    while (call.type->id != GPUCOLL_FLOAT32)
        call.type++;
    call.count = collective->id == GPUCOLL_BARRIER ? 0 : bytes / call.type->size;
    bench_call_place(&call, bench_buffers(BENCH_ORDINARY));
    return call;
}

static void print_heading(const struct race *self)
{
    char line[LINE];
    int used = snprintf(line, sizeof line, "%-*s", NAME_WIDTH - 1, "block:");
    for (size_t bytes = FIRST_SIZE; bytes <= self->max_bytes; bytes *= SIZE_FACTOR) {
        int unit = MIN((63 - __builtin_clzll(bytes)) / 10, 3);
        used += snprintf(line + used, sizeof line - (size_t)used, "%*zu%c", CELL_WIDTH - 1, bytes >> 10 * unit,
                         "BKMG"[unit]);
    }
    tune_print(NULL, 0, "%d ranks: NCCL's time over peer's, with * where peer takes the call", bench_job.ranks);
    tune_print(NULL, 0, "%s", line);
}

static void print_row(const struct race *self, enum gc_kind kind, const struct tune_result *results, int count,
                      const struct gc_selection *selection)
{
    char line[LINE];
    int used = snprintf(line, sizeof line, "%-*s", NAME_WIDTH, gc_kinds[kind].name);
    for (const struct tune_result *result = results; result < results + count; result++)
        used +=
            snprintf(line + used, sizeof line - (size_t)used, "%*.*f%c", CELL_WIDTH - 1, result->ratio < 9.9 ? 2 : 0,
                     fmin(result->ratio, 9999), gc_selection_has(selection, kind, result->bytes) ? '*' : ' ');
    tune_print(self->phase, 1 - (double)self->sizes_left / self->sizes, "%.*s", used - (line[used - 1] == ' '), line);
}

static bool race_collective(struct race *self, const struct bench_collective *collective,
                            struct gc_selection *selection)
{
    enum gc_kind kind = (enum gc_kind)collective->id;
    struct tune_result results[TUNE_MAX_SIZES] = {0};
    int count = count_sizes(self, collective);
    size_t bytes = FIRST_SIZE;
    for (int i = 0; i < count; i++, bytes *= SIZE_FACTOR, self->sizes_left--) {
        struct bench_call call = make_call(collective, bytes);
        if (!tune_check(self->engines.peer, &call))
            return false;
        results[i] = (struct tune_result){bytes, compare(self, &call)};
        if (isnan(results[i].ratio))
            return false;
    }
    selection->by_kind[kind] = tune_verdict(kind, results, count);
    print_row(self, kind, results, count, selection);
    return true;
}

bool tune_race(struct tune_engines engines, size_t max_bytes, const struct tune_phase *phase,
               struct gc_selection *selection)
{
    struct race self = {engines, max_bytes, .phase = phase};
    const struct bench_collective *collective;
    for (collective = bench_collectives; collective->name; collective++)
        self.sizes += tune_has_collective(collective) ? count_sizes(&self, collective) : 0;
    self.sizes_left = self.sizes;
    print_heading(&self);
    for (collective = bench_collectives; collective->name; collective++)
        if (tune_has_collective(collective) && !race_collective(&self, collective, selection))
            return false;
    return true;
}
