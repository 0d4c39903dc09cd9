/*
 * Finds whom each call has waited for, from the happenings of all ranks in the order of their times.
 *
 * A collective has waited for the last rank that came to it before it ended. A message, or a wait for requests, has
 * waited for the last rank that posted a message to or from this one meanwhile. Clocks are not exact, so a call is
 * looked at only some time after its end, and an arrival that seems to be a little later still counts.
 */
#ifndef GC_PROFILER_WAITS_H
#define GC_PROFILER_WAITS_H

#include "profiler/arrivals.h"

/* Zeroed but for the profile, to begin with. */
struct gc_waits {
    struct gc_profile *profile;
    struct gc_arrivals arrivals;
    struct gc_due {
        int64_t time;
        struct gc_rank *rank;
    } * due; /* a ring, of the calls that have ended and not been looked at */
    size_t first, count, room;
    bool has_device_calls;
};

void gc_waits_add(struct gc_waits *waits, const struct gc_happening *happening);

/* Look at all the calls that have ended. */
void gc_waits_finish(struct gc_waits *waits);

void gc_waits_free(struct gc_waits *waits);

#endif
