/* Names the ranks that keep the others waiting in MPI_Init, from what rank/init_probe.c reports of each. */
#ifndef GC_JOB_INIT_TRACKER_H
#define GC_JOB_INIT_TRACKER_H

#include <pthread.h>

#include "launcher/common/rank_events.h"
#include "launcher/hosts/hosts.h"
#include "runtime/base/settings.h"
#include "runtime/base/stopwatch.h"

enum { GC_INIT_TICK_MS = 100 };

struct gc_init_tracker {
    const struct gc_hosts *hosts;
    const struct gc_settings *settings;
    pthread_mutex_t lock; /* for the next three */
    char *arrived;        /* by rank */
    int arrivals;
    bool over;
    struct gc_stopwatch stopwatch;
    bool warned;
};

enum gc_init_state { GC_INIT_IDLE, GC_INIT_WAITING, GC_INIT_WARNING, GC_INIT_TIMEOUT };

void gc_init_tracker_init(struct gc_init_tracker *init_tracker, const struct gc_hosts *hosts,
                          const struct gc_settings *settings);
void gc_init_tracker_free(struct gc_init_tracker *init_tracker);

/* From any thread. */
void gc_init_tracker_record(struct gc_init_tracker *init_tracker, const struct gc_rank_event *event);

/* Call it after an event, and then at every tick until it is idle. A warning or timeout is in the last error. */
enum gc_init_state gc_init_tracker_check(struct gc_init_tracker *init_tracker, int64_t now_ns);

#endif
