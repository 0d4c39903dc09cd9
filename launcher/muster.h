/* Names the ranks that keep the others waiting in MPI_Init, from what arrival.c tells of each. */
#ifndef GC_MUSTER_H
#define GC_MUSTER_H

#include <pthread.h>

#include "launcher/hosts.h"
#include "launcher/notes.h"
#include "runtime/settings.h"
#include "runtime/watch/stopwatch.h"

enum { GC_MUSTER_TICK_MS = 100 };

struct gc_muster {
    const struct gc_hosts *hosts;
    const struct gc_settings *settings;
    pthread_mutex_t lock; /* for the next three */
    char *arrived;        /* by rank */
    int arrivals;
    bool dismissed;
    struct gc_stopwatch stopwatch;
    bool warned;
};

enum gc_muster_finding { GC_MUSTER_IDLE, GC_MUSTER_WAITING, GC_MUSTER_WARNING, GC_MUSTER_TIMEOUT };

void gc_muster_init(struct gc_muster *muster, const struct gc_hosts *hosts, const struct gc_settings *settings);
void gc_muster_free(struct gc_muster *muster);

/* From any thread. */
void gc_muster_hear(struct gc_muster *muster, const struct gc_note *note);

/* Call it after a note, and then at every tick until it is idle. A warning or timeout is in the last error. */
enum gc_muster_finding gc_muster_check(struct gc_muster *muster, int64_t now_ns);

#endif
