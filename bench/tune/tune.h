/* The parts of gpucoll-tune. Every function is collective over all ranks, and gives them the same result. */
#ifndef BENCH_TUNE_H
#define BENCH_TUNE_H

#include "bench/common/job.h"
#include "collectives/routing/selection.h"

/*
 * Two communicators of the same ranks, one on each route. They may be parts, which then all work at once, and
 * bench_job has the rank and the size of this one's.
 */
struct tune_engines {
    gpucoll_comm_t peer, nccl;
};

/* A span of the run, which is to end about when the clock says so. */
struct tune_phase {
    double from, to; /* as shares of the whole */
    int64_t end;
};

/* progress.c */
void tune_begin(double seconds);
struct tune_phase tune_phase(double from, double to);
double tune_seconds_left(const struct tune_phase *phase);

/* Print a line, on the first rank, behind a bar that shows `done` of `phase`. With no phase, room is left for one. */
BENCH_PRINTF(3, 4) void tune_print(const struct tune_phase *phase, double done, const char *format, ...);

/* Whether `ok` holds on every rank. If not, the first where it does not prints the message. */
BENCH_PRINTF(2, 3) bool tune_agree(bool ok, const char *format, ...);

/* failure.c. The first is tune_agree() for the `status` of a call on `comm`, and notes a failure of the kernels. */
bool tune_succeeded(gpucoll_comm_t comm, gpucoll_status_t status);
void tune_disprove_if(bool is_wrong_or_hung);

/* Whether the peer kernels have got an element wrong, or hung, on any rank. */
bool tune_is_disproved(void);

/* stress.c. These return false, and say why, after a wrong element or a fault. */
bool tune_stress(gpucoll_comm_t peer, size_t max_bytes, const struct tune_phase *phase);
bool tune_check(gpucoll_comm_t peer, const struct bench_call *call);
bool tune_sync(gpucoll_comm_t comm, gpucoll_status_t status);

/* race.c. The same. It prints a table, and fills a zeroed `selection`. */
bool tune_race(struct tune_engines engines, size_t max_bytes, const struct tune_phase *phase,
               struct gc_selection *selection);

static inline bool tune_has_collective(const struct bench_collective *collective)
{
    return GC_SELECTABLE_KINDS >> collective->id & 1;
}

#endif
