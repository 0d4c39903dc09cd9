/*
 * The job's output. Each stream has a thread that may block on it, so that a reader who pauses slows the job down,
 * as in any pipeline, and never holds up a signal or the time limit.
 */
#ifndef GC_JOB_OUTPUT_H
#define GC_JOB_OUTPUT_H

#include <stdatomic.h>
#include <uv.h>

#include "launcher/common/rank_events.h"

struct gc_output {
    /* The owner sets these. Both functions are called on the output threads. */
    const char *job;
    int ranks;
    bool as_terminal; /* the ranks write to standard output themselves, and should do so line by line */
    void *owner;
    void (*on_event)(void *owner, const struct gc_rank_event *event); /* all but tagged output; ordinary bytes too */
    void (*on_change)(void *owner);                                   /* of the next two fields */

    atomic_int write_error; /* the first errno */
    atomic_int open_streams;
    bool mid_line; /* standard error ended without a newline */

    int sources[2];
    int finish[2];
    uv_thread_t threads[2];
    struct gc_line *lines; /* two for each rank: what it has written since its last newline */
};

/* Make the launcher's standard output and error, which the caller closes. Returns 0 or an errno. */
int gc_output_start(struct gc_output *output, int streams[2]);

/* The launcher has ended: pass on what it wrote, and wait for nothing that it left running. */
void gc_output_finish(struct gc_output *output);

/* Once `open_streams` is 0. */
void gc_output_free(struct gc_output *output);

#endif
