/* Time in which this process could run. A job that is suspended and then resumed has not been kept waiting. */
#ifndef GC_BASE_STOPWATCH_H
#define GC_BASE_STOPWATCH_H

#include <stdint.h>

enum { GC_STOPWATCH_STEP_NS = 300000000 };

/* Zeroed to begin with. */
struct gc_stopwatch {
    int64_t read_at, elapsed;
};

/* Nanoseconds since the first reading. Of a gap between two readings, no more than a step counts. */
static inline int64_t gc_stopwatch_read(struct gc_stopwatch *stopwatch, int64_t now)
{
    const int64_t gap = stopwatch->read_at ? now - stopwatch->read_at : 0;

    stopwatch->read_at = now;
    stopwatch->elapsed += gap < GC_STOPWATCH_STEP_NS ? gap : GC_STOPWATCH_STEP_NS;
    return stopwatch->elapsed;
}

#endif
