/*
 * A thread that calls one function once for each ticket, in order. Any thread may take a ticket. A thread that waits
 * for one does the work itself if the worker has not begun, which saves two wake-ups.
 */
#ifndef GC_BASE_WORKER_H
#define GC_BASE_WORKER_H

#include <pthread.h>

#include "runtime/base/wait.h"

struct gc_worker {
    void (*serve)(void *context);
    void *context;
    struct gc_fault *fault;
    _Atomic uint32_t *served; /* tickets done; alone on a page, so that a GPU can be given it */
    _Atomic uint32_t issued, bell, idle, waiting;
    atomic_bool stopping;
    pthread_mutex_t turn; /* held while serving */
    pthread_t thread;
};

/* Start a thread that takes none of the program's signals. */
gpucoll_status_t gc_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context);

/* `worker` is zeroed but for its first three fields. */
gpucoll_status_t gc_worker_start(struct gc_worker *worker, const char *name);

/* Serve what is left, and end the thread. Does nothing to a worker that was not started. */
void gc_worker_stop(struct gc_worker *worker);

uint32_t gc_worker_issue(struct gc_worker *worker);

static inline bool gc_worker_has_served(const struct gc_worker *worker, uint32_t ticket)
{
    return (int32_t)(atomic_load_explicit(worker->served, memory_order_acquire) - ticket) >= 0;
}

/* Return once `ticket` is served, fault or no fault: until then the work may still touch its buffers. */
void gc_worker_wait(struct gc_worker *worker, uint32_t ticket);

/* Whether every ticket so far has been served, as it has if the worker was never started. */
static inline bool gc_worker_is_idle(const struct gc_worker *worker)
{
    return !worker->served || gc_worker_has_served(worker, atomic_load_explicit(&worker->issued, memory_order_relaxed));
}

static inline void gc_worker_drain(struct gc_worker *worker)
{
    if (!gc_worker_is_idle(worker))
        gc_worker_wait(worker, atomic_load_explicit(&worker->issued, memory_order_relaxed));
}

#endif
