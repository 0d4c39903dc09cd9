#include "runtime/debug/errand.h"

#include <string.h>
#include <unistd.h>

#include "runtime/base/worker.h"

int64_t gc_deadline_in(int milliseconds)
{
    return gc_now() + (int64_t)milliseconds * 1000000;
}

bool gc_await_change(const _Atomic uint32_t *word, uint32_t seen, int64_t deadline)
{
    while (atomic_load(word) == seen) {
        const int64_t left = deadline - gc_now();

        if (left <= 0)
            return false;
        gc_futex_wait(word, seen, left);
    }
    return true;
}

/* Any other owner is the parent of a fork, whose thread is not here. */
static bool enter(struct gc_errand *errand, int64_t deadline)
{
    const uint32_t self = getpid();

    while (atomic_exchange(&errand->owner, self) == self)
        if (!gc_await_change(&errand->owner, self, deadline))
            return false;
    atomic_store(&errand->users, 2);
    atomic_store(&errand->is_done, false);
    return true;
}

static void leave(struct gc_errand *errand)
{
    if (atomic_fetch_sub(&errand->users, 1) > 1)
        return;
    atomic_store(&errand->owner, 0);
    gc_futex_wake(&errand->owner);
}

static void *run(void *context)
{
    struct gc_errand *errand = context;

    errand->run(errand->data);
    atomic_store(&errand->is_done, true);
    gc_futex_wake(&errand->is_done);
    leave(errand);
    return NULL;
}

static bool start(struct gc_errand *errand)
{
    pthread_t thread;

    if (gc_thread_start(&thread, errand->name, run, errand) != GPUCOLL_OK) {
        leave(errand);
        return false;
    }
    pthread_detach(thread);
    return true;
}

bool gc_errand_run(struct gc_errand *errand, void *data, int64_t deadline)
{
    bool is_done;

    if (gc_now() >= deadline || !enter(errand, deadline))
        return false;
    if (data)
        memcpy(errand->data, data, errand->size);
    is_done = start(errand) && gc_await_change(&errand->is_done, false, deadline);
    if (data && is_done)
        memcpy(data, errand->data, errand->size);
    leave(errand);
    return is_done;
}
