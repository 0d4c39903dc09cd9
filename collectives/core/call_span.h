/* What the profile is told of one of our own calls. */
#ifndef GC_CORE_CALL_SPAN_H
#define GC_CORE_CALL_SPAN_H

#include "collectives/call/call.h"
#include "collectives/routing/route.h"
#include "runtime/profile/recorder.h"

/* What the profile calls it. */
const char *gc_call_profile_name(const struct gc_call *call);

/* Its bytes, its flags and its peer. */
struct gc_span gc_call_span(const struct gc_call *call, int ranks);

/* Count and begin a call that this thread is about to run. */
struct gc_span gc_call_span_open(struct gc_timer *timer, const struct gc_call *call, gc_site site);

/* Have `timer` say which way its calls go. */
void gc_timer_set_route(struct gc_timer *timer, const struct gc_route *route, enum gc_space space);

#endif
