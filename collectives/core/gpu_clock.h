/*
 * Relates a clock of the GPU's to the host's. A reading that the GPU takes lies between the moment when the host asks
 * for it and the moment when it sees it, and the offset moves only as far as that requires. So a reading that comes
 * late, behind other work, does no harm.
 */
#ifndef GC_CORE_GPU_CLOCK_H
#define GC_CORE_GPU_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* Zeroed but for the first group. */
struct gc_gpu_clock {
    bool (*ask)(void *context);                 /* for a reading */
    bool (*has_come)(void *context, int64_t *); /* and if so, its nanoseconds */
    void *context;

    bool is_set, is_asking;
    int64_t asked_at;
    int64_t offset; /* to add to a reading */
};

/* Take a few readings, since any one may be seen late. That may take some milliseconds, and may leave it unset. */
void gc_gpu_clock_set(struct gc_gpu_clock *clock);

/* Give a reading that has been asked for some milliseconds more to come. */
void gc_gpu_clock_await(struct gc_gpu_clock *clock);

bool gc_gpu_clock_is_due(const struct gc_gpu_clock *clock);

/* Take a new reading if one is due. It waits a moment at most. */
void gc_gpu_clock_update(struct gc_gpu_clock *clock);

#endif
