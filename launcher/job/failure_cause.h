/* Finds the rank or host to name when the launcher ends a job in which no rank has reported a failure. */
#ifndef GC_JOB_FAILURE_CAUSE_H
#define GC_JOB_FAILURE_CAUSE_H

#include "launcher/common/exit_status.h"
#include "launcher/common/rank_events.h"
#include "launcher/hosts/hosts.h"

enum { GC_STDERR_TAIL = 8192 };

/* One thread at a time may use it. */
struct gc_failure_cause {
    const struct gc_hosts *hosts;
    bool hydra;
    bool *started;                 /* by rank */
    int ended;                     /* how many programs have, unasked */
    int first_exited;              /* the first of them */
    long exited_ms;                /* when it did */
    char tail[GC_STDERR_TAIL + 1]; /* the end of standard error, where the launcher gives its own account */
    size_t size;
};

void gc_failure_cause_init(struct gc_failure_cause *cause, const struct gc_hosts *hosts, bool hydra);
void gc_failure_cause_free(struct gc_failure_cause *cause);

/* Take in any event, or ordinary bytes. */
void gc_failure_cause_record(struct gc_failure_cause *cause, const struct gc_rank_event *event, long now_ms);

/* `launcher` has just exited with `code`. `exit_status` is left alone if the job went well. */
void gc_failure_cause_find(const struct gc_failure_cause *cause, const char *launcher, int code, long now_ms,
                           struct gc_exit_status *exit_status);

#endif
