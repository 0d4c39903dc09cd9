/*
 * The job's output. Each stream has a thread that may block on it, so that a reader who pauses slows the job down,
 * as in any pipeline, and never holds up a signal or the time limit.
 */
#ifndef GC_RELAY_H
#define GC_RELAY_H

#include <stdatomic.h>
#include <uv.h>

#include "launcher/notes.h"

struct gc_relay {
    /* The owner sets these. Both functions are called on the relay's threads. */
    const char *job;
    int ranks;
    void *owner;
    void (*on_note)(void *owner, const struct gc_note *note); /* all but tagged output; ordinary bytes too */
    void (*on_change)(void *owner);                           /* of the next two fields */

    atomic_int write_error; /* the first errno */
    atomic_int open_streams;
    bool mid_line; /* standard error ended without a newline */

    int sources[2];
    int finish[2];
    uv_thread_t threads[2];
    struct gc_line *lines; /* two for each rank: what it has written since its last newline */
};

/* Make the launcher's standard output and error, which the caller closes. Returns 0 or an errno. */
int gc_relay_start(struct gc_relay *relay, int streams[2]);

/* The launcher has ended: pass on what it wrote, and wait for nothing that it left running. */
void gc_relay_finish(struct gc_relay *relay);

/* Once `open_streams` is 0. */
void gc_relay_free(struct gc_relay *relay);

#endif
