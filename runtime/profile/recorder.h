/*
 * A process's part of a profile: running totals of its calls, and events for those that take long or come late.
 *
 * Its memory is fixed, and it never makes the program wait: uplink.c takes the events away, and if that falls behind,
 * the shorter ones are left out. Only gc_recorder_start() may be called while `gc_profiling` is false.
 */
#ifndef GC_PROFILE_RECORDER_H
#define GC_PROFILE_RECORDER_H

#include "runtime/base/roster.h"
#include "runtime/base/settings.h"
#include "runtime/profile/wire.h"

extern atomic_bool gc_profiling;

static inline bool gc_is_profiling(void)
{
    return atomic_load_explicit(&gc_profiling, memory_order_acquire);
}

/* Begin to record, if a profile is asked for and this process has not tried to yet. A failure is only a warning. */
void gc_recorder_start(const struct gc_settings *settings);

/* Wait, for a moment at most, until the collector has all that there is. */
void gc_recorder_flush(void);

/* One sequence of calls on a communicator. Zeroed, it records nothing. Its collectives come one at a time. */
struct gc_timer {
    _Atomic(const struct gc_recorded_comm *) comm;
    const struct gc_roster *roster;
    const char *route; /* may be NULL */
    uint32_t traits;
    uint32_t calls; /* collectives so far */
    uint64_t id;
    int64_t left_at; /* the latest of them */
};

/* Count its calls under the roster's present name. `rank` is the caller's. */
void gc_timer_bind(struct gc_timer *timer, const struct gc_roster *roster, int rank);

/* A line on which calls follow each other: a thread, or a communicator's calls on the GPU. */
struct gc_track;

struct gc_track *gc_track_of_thread(void);

/* One whose calls are recorded some time after they were made. It says how far it has come, and is given back. */
struct gc_track *gc_track_take(void);
void gc_track_advance(struct gc_track *track, int64_t complete_to);
void gc_track_give_back(struct gc_track *track);

/* The totals of `call`, a string that lasts, at `site`. NULL for a site within gpucoll, which is not the program's. */
struct gc_tally *gc_tally_find(const struct gc_timer *timer, const char *call, gc_site site);

void gc_tally_count(struct gc_tally *tally, uint64_t bytes);
void gc_tally_add_traits(struct gc_tally *tally, unsigned traits);

/* Calls that are counted, and could not be timed. */
void gc_recorder_note_lost(uint64_t count);

/* A call in progress. With no tally, nothing is recorded. */
struct gc_span {
    struct gc_tally *tally;
    struct gc_track *track;
    int64_t start;
    uint64_t bytes;
    uint32_t call; /* of a collective */
    int32_t peer;  /* of a message: a rank of the communicator, or GC_ANY_PEER */
    unsigned flags;
};

/* Once all of the span is filled in. */
void gc_span_begin(struct gc_timer *timer, const struct gc_span *span);

/* It posts a send to `peer`, or a receive from it. GC_ANY_PEER stands for all. */
void gc_span_post(const struct gc_timer *timer, const struct gc_span *span, int peer, bool sends);

void gc_span_end(struct gc_timer *timer, const struct gc_span *span, int64_t end);

/* Count a call that this thread makes now, and begin its span, which has its bytes, its flags and its peer. */
void gc_span_open(struct gc_timer *timer, struct gc_span *span, const char *call, gc_site site);

/* It ends now. */
void gc_span_close(struct gc_timer *timer, const struct gc_span *span);

#endif
