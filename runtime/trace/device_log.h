/*
 * A rank's device collectives and messages in the order in which they run. The GPU kernels include this too.
 *
 * The journal cannot serve for that, since a graph is launched out of our sight. So the calling thread writes this log
 * only until it first captures a call. From then on kernels do, and the log is in pinned memory.
 * Either writer fills an entry and then counts it in `begun` (release).
 *
 * An old call is simply overwritten, since each has a hash of all before it. A message is overwritten only once
 * `messages_read` has passed it (release), and the writer waits for that.
 */
#ifndef GC_TRACE_DEVICE_LOG_H
#define GC_TRACE_DEVICE_LOG_H

#include <stdint.h>

enum {
    GC_LOGGED_CALLS = 2048, /* about twice what the driver lets a program enqueue ahead */
    GC_LOGGED_MESSAGES = 65536,
    GC_LOGGED_AT_ONCE = 128, /* entries that may have been written and not yet counted */
};

/* How many entries of each kind come before some point. */
struct gc_log_position {
    uint64_t calls, messages;
};

struct gc_logged_call {
    uint64_t signature;
    uint64_t hash; /* of this call and all before it */
};

/* One end of a message, or of a block of an uneven collective. They lie in a ring of their own, numbered from 0. */
struct gc_logged_message {
    uint64_t tag;
    int32_t peer, sends;
};

struct gc_device_log {
    struct gc_log_position begun;
    struct gc_log_position after_graphs; /* the latest call of a graph that has ended */
    uint64_t activity;                   /* changes whenever a kernel writes the log */
    uint64_t messages_read;
    uint64_t unused[2];
    /* Number n, from 1, is at n % GC_LOGGED_CALLS in both. */
    struct gc_logged_call calls[GC_LOGGED_CALLS];
    struct gc_log_position after[GC_LOGGED_CALLS]; /* each plain call or exchange that has ended */
};

#define GC_LOG_HASH(before, signature) ((((before) >> 29 | (before) << 35) ^ (signature)) * 0x9e3779b97f4a7c15ULL)

#endif
