/*
 * A thread that shows the watchdog a GPU that stands still in our work, wherever the program waits for it.
 *
 * The watchdog's own thread must not call CUDA, which can block. This one does so seldom: only once the program has
 * submitted nothing, and no graph has moved, for a quarter of the time after which a wait is reported. Under NCCL's
 * rules the watchdog has nothing else to go by, so there it asks at every tick until the GPU is idle. For a
 * profile, it also reads the device timer.
 */
#ifndef GC_CORE_DEVICE_MONITOR_H
#define GC_CORE_DEVICE_MONITOR_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "gpucoll.h"

enum { GC_DEVICE_MONITOR_NCCL_TICK_NS = 100000000 };

struct gc_stream_order;

/* Zeroed to begin with. */
struct gc_device_monitor {
    struct gc_stream_order *order; /* NULL unless it runs */
    pthread_t thread;
    _Atomic uint32_t stopping;

    uint64_t activity, finished; /* as it last saw them */
    int64_t active_at, stuck_since;
    bool idle;
};

gpucoll_status_t gc_device_monitor_start(struct gc_device_monitor *monitor, struct gc_stream_order *order);

/* Does nothing to one that does not run. */
void gc_device_monitor_stop(struct gc_device_monitor *monitor);

#endif
