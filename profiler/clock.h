/*
 * Relates another host's clock to the collector's. A message cannot come before it was sent, so each one from there
 * bounds the offset from above, and each one from here bounds it from below. The bounds loosen as clocks may drift.
 */
#ifndef GC_PROFILER_CLOCK_H
#define GC_PROFILER_CLOCK_H

#include <stdbool.h>

#include "runtime/profile/wire.h"

/* Zeroed but for its id, and for `is_ours`, to begin with. */
struct gc_host_clock {
    uint64_t id;
    bool is_ours;
    bool has_least, has_most;
    int64_t least, most, updated_at;
    struct gc_host_clock *next;
};

/* `begin` has come at `now`. */
void gc_host_clock_update(struct gc_host_clock *clock, const struct gc_round_begin *begin, int64_t now);

/* To add to its times. */
static inline int64_t gc_host_clock_offset(const struct gc_host_clock *clock)
{
    return clock->has_least ? clock->least + (clock->most - clock->least) / 2 : clock->most;
}

static inline int64_t gc_host_clock_error(const struct gc_host_clock *clock)
{
    return clock->has_least ? (clock->most - clock->least) / 2 : 0;
}

#endif
