/*
 * Who came last to each recent collective. A rank comes to call n no sooner than to any call before it, so the last
 * arrival at n is the latest arrival at any call up to n. That is why quick calls need no events.
 *
 * It keeps the communicators that were used last, as many as the ranks are likely to use at one time.
 */
#ifndef GC_PROFILER_ARRIVALS_H
#define GC_PROFILER_ARRIVALS_H

#include "profiler/profile.h"

struct gc_arrival {
    int64_t time;
    struct gc_share *share; /* NULL if there is none */
    uint32_t call;
};

/* Zeroed to begin with. */
struct gc_arrivals {
    struct gc_arrival_list **lists;
    size_t room;
};

/* Make room for a job of `ranks`. */
void gc_arrivals_fit(struct gc_arrivals *arrivals, int ranks);

/* In the order of their times. */
void gc_arrivals_add(struct gc_arrivals *arrivals, uint64_t communicator, struct gc_arrival arrival);

struct gc_arrival gc_arrivals_last(const struct gc_arrivals *arrivals, uint64_t communicator, uint32_t call);

void gc_arrivals_free(struct gc_arrivals *arrivals);

#endif
