/* What a profile needs of a device call, kept until the GPU's times for it are known. */
#ifndef GC_CORE_TIMED_CALL_H
#define GC_CORE_TIMED_CALL_H

#include "collectives/core/call_span.h"

enum { GC_TIMED_POSTS = 12 };

/* Calls that are timed as one. With more posts than it has room for, it stands for one to every rank. */
struct gc_timed_call {
    struct gc_span span;
    int post_count;
    int32_t posts[GC_TIMED_POSTS]; /* twice the peer, and 1 more for a send */
    uint32_t collectives;
};

/* The calls that one way of timing has seen, in their order. */
struct gc_timed_sequence {
    struct gc_timer timer;
    struct gc_track *track;
    struct gc_timed_call open; /* it has no tally between calls */
};

/* Make `whole` stand for `part` too. */
void gc_timed_call_join(struct gc_timed_call *whole, const struct gc_timed_call *part);

/* It has no padding that differs, so that equal ones can be found. */
void gc_timed_call_describe(const struct gc_timer *timer, const struct gc_call *call, gc_site site,
                            struct gc_timed_call *timed);

void gc_timed_sequence_post(struct gc_timed_sequence *sequence, const struct gc_timed_call *call,
                            const struct gc_span *span);

/* Its `span.call` is how many collectives before it went untimed. */
void gc_timed_sequence_begin(struct gc_timed_sequence *sequence, const struct gc_timed_call *call, int64_t start);

void gc_timed_sequence_end(struct gc_timed_sequence *sequence, int64_t end);

#endif
