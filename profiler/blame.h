/*
 * Charging a wait to its first cause.
 *
 * A rank has waited for a late one. Since the two were last together, each may have waited for others. As far as the
 * late one has waited more, it was itself held up, and that part goes to the causes of its own waits, the latest first.
 * The rest is its own doing.
 */
#ifndef GC_PROFILER_BLAME_H
#define GC_PROFILER_BLAME_H

#include "profiler/arrivals.h"

/* The rank of `call` has begun it. */
void gc_blame_note_arrival(const struct gc_happening *call);

/*
 * `call` has waited `wait` for `late`, or for nobody if that has no share. The two ranks are known to have been
 * together at `together_at`, if not later. Returns the cause that is charged most, or NULL.
 */
struct gc_share *gc_blame(struct gc_profile *profile, const struct gc_happening *call, int64_t wait,
                          struct gc_arrival late, int64_t together_at);

/* Whether it is on record that `rank` has come to the collective `call`, or beyond. */
bool gc_blame_has_seen(const struct gc_rank *rank, const struct gc_happening *call);

#endif
