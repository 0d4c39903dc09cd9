/*
 * Events from the ranks to gpurun. They ride on standard error, which every launcher carries home from every host:
 *
 *     RS job kind rank SPACE text NEWLINE
 *
 * `job` is random, so a program's own output is never taken for an event. In `text`, a backslash escapes newlines, NULs
 * and itself. Launchers mix the ranks' output wherever one of their reads ends, so an event is shorter than any such
 * read, and is written only to an empty pipe.
 */
#ifndef GC_COMMON_RANK_EVENTS_H
#define GC_COMMON_RANK_EVENTS_H

#include <stdbool.h>
#include <stddef.h>

#include "launcher/common/exit_status.h"

enum { GC_JOB_ID_LENGTH = 16, GC_EVENT_MAX = 1000 };

enum gc_rank_event_kind {
    GC_EVENT_NONE = 0,         /* not an event: ordinary bytes */
    GC_EVENT_OUTPUT = 'o',     /* some of the rank's standard output, under --tag-output */
    GC_EVENT_ERROR = 'e',      /* the same for standard error */
    GC_EVENT_FAILED = 'f',     /* "CODE HOST CAUSE" */
    GC_EVENT_STDIN_ACK = 'r',  /* how many more bytes of input it has taken */
    GC_EVENT_FACTS = 's',      /* "SLOTS GPUS PORT" of its host */
    GC_EVENT_MPS_ADVICE = 'm', /* it takes turns on its GPU, and its host has MPS */
    GC_EVENT_STARTED = 'b',    /* the launcher has reached its host, whose first rank it is */
    GC_EVENT_IN_INIT = 'a',    /* its program has reached MPI_Init */
    GC_EVENT_INIT_OVER = 'd',  /* MPI_Init is over, or cannot be seen: no rank is to be called absent from it */
    GC_EVENT_ENDED = 'x',      /* its program has ended, unasked */
};

struct gc_rank_event {
    enum gc_rank_event_kind kind;
    int rank;
    const char *text; /* a real event's has a NUL after it */
    size_t size;
};

/* Write as much of `event` as fits in `line`, as a string, and return how many bytes of its text that was. */
size_t gc_rank_event_encode(char line[GC_EVENT_MAX + 1], const char *job, const struct gc_rank_event *event);

/* For a process whose standard error is gpurun's own pipe, where no launcher cuts events in two: do not wait. */
void gc_rank_events_skip_waits(void);

/* Send `event`, in several if it is long. Any thread may call it. */
void gc_rank_event_send(const char *job, struct gc_rank_event event);
void gc_rank_event_send_failure(const char *job, int rank, const struct gc_exit_status *failure);

/*
 * Take one event, or one run of ordinary bytes, from the start of `bytes`, which is changed. Returns how many bytes
 * that was: 0 if more must come first, which happens only with fewer than GC_EVENT_MAX.
 */
size_t gc_rank_event_decode(struct gc_rank_event *event, const char *job, char *bytes, size_t size);

#endif
