#include "runtime/base/worker.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "runtime/base/host_info.h"

/* Waking a thread costs tens of microseconds, so it stays awake for a while if it has a CPU of its own. */
enum { LINGER_NS = 300000 };

/* Under "ulimit -s unlimited" a thread gets 2 MiB by default, and NCCL's set-up can need more. */
enum { STACK_BYTES = 16 << 20 };

gpucoll_status_t gc_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *context)
{
    pthread_attr_t attributes;
    sigset_t all, before;
    int error;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    error = pthread_create(thread, &attributes, run, context);
    pthread_attr_destroy(&attributes);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return gc_fail_errno(error, "start a thread");
    pthread_setname_np(*thread, name);
    return GPUCOLL_OK;
}

static bool has_work(struct gc_worker *worker)
{
    return atomic_load(&worker->issued) != atomic_load(worker->served);
}

/* With the turn held, which this gives up. */
static void serve_one(struct gc_worker *worker)
{
    if (has_work(worker)) {
        worker->serve(worker->context);
        atomic_fetch_add(worker->served, 1);
    }
    pthread_mutex_unlock(&worker->turn);
    gc_wake(worker->served, &worker->waiting);
}

static void ring(struct gc_worker *worker)
{
    atomic_fetch_add(&worker->bell, 1);
    if (atomic_load(&worker->idle))
        gc_futex_wake(&worker->bell);
}

static void wait_for_bell(struct gc_worker *worker, uint32_t seen)
{
    if (gc_wait_has_own_cpu())
        for (int64_t end = gc_now() + LINGER_NS; atomic_load(&worker->bell) == seen && gc_now() < end;)
            sched_yield();
    atomic_store(&worker->idle, 1);
    if (atomic_load(&worker->bell) == seen)
        gc_futex_wait(&worker->bell, seen, 0);
    atomic_store(&worker->idle, 0);
}

static void *run(void *context)
{
    struct gc_worker *worker = context;

    gc_wait_mark_helper();
    for (;;) {
        uint32_t seen = atomic_load(&worker->bell);
        bool stopping = atomic_load(&worker->stopping);

        if (has_work(worker)) {
            pthread_mutex_lock(&worker->turn);
            serve_one(worker);
        } else if (stopping) {
            return NULL;
        } else {
            wait_for_bell(worker, seen);
        }
    }
}

static void release(struct gc_worker *worker)
{
    pthread_mutex_destroy(&worker->turn);
    free((void *)worker->served);
    worker->served = NULL;
}

gpucoll_status_t gc_worker_start(struct gc_worker *worker, const char *name)
{
    gpucoll_status_t status;

    worker->served = aligned_alloc(gc_page_size(), gc_page_size());
    if (!worker->served)
        return gc_fail_errno(ENOMEM, "start a thread");
    atomic_init(worker->served, 0);
    pthread_mutex_init(&worker->turn, NULL);
    status = gc_thread_start(&worker->thread, name, run, worker);
    if (status)
        release(worker);
    return status;
}

void gc_worker_stop(struct gc_worker *worker)
{
    if (!worker->served)
        return;
    gc_worker_drain(worker);
    atomic_store(&worker->stopping, true);
    ring(worker);
    pthread_join(worker->thread, NULL);
    release(worker);
}

uint32_t gc_worker_issue(struct gc_worker *worker)
{
    uint32_t ticket = atomic_fetch_add(&worker->issued, 1) + 1;

    ring(worker);
    return ticket;
}

void gc_worker_wait(struct gc_worker *worker, uint32_t ticket)
{
    struct gc_wait wait = {
        .fault = worker->fault, .word = worker->served, .sleepers = &worker->waiting, .for_sibling = true};

    for (;;) {
        uint32_t seen = atomic_load(worker->served);

        if (gc_worker_has_served(worker, ticket))
            return;
        if (pthread_mutex_trylock(&worker->turn) != 0)
            gc_backoff(&wait, seen);
        else if (gc_worker_has_served(worker, ticket))
            pthread_mutex_unlock(&worker->turn);
        else
            serve_one(worker);
    }
}
