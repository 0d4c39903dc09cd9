/* The calls of one rank that the trace will show: its first, its last, and the longest of those between. */
#ifndef GC_PROFILER_SLICES_H
#define GC_PROFILER_SLICES_H

#include <stdint.h>

struct gc_slice {
    int64_t start, end, wait;
    uint64_t bytes;
    const struct gc_share *share;
    int32_t cause; /* the rank that most of the wait is charged to, or -1 */
    uint32_t track;
};

struct gc_slices {
    struct gc_slice *all; /* half for the first, a quarter as a ring of the last, and a quarter as a heap */
    int room;             /* a multiple of 4 */
    uint64_t seen;
};

void gc_slices_add(struct gc_slices *slices, const struct gc_slice *slice);

/* How many of `all` are in use. They are in no order. */
static inline int gc_slices_count(const struct gc_slices *slices)
{
    return slices->seen < (uint64_t)slices->room ? (int)slices->seen : slices->room;
}

#endif
