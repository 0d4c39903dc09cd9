#include "collectives/backends/nccl/attempt.h"

#include <stdio.h>

#include "runtime/base/worker.h"

enum { ROUND_NS = 20000000, CANCEL_NS = 500000000 };

/* In the order in which they matter to the other ranks. An attempt belongs to its side thread once it is ABANDONED. */
enum progress { DONE, WORKING, OVERDUE, FAILED, ABANDONED };

static void *run_step(void *context)
{
    struct gc_nccl_attempt *attempt = context;
    gpucoll_status_t status = GC_CU(cuCtxSetCurrent, attempt->context);

    gc_gpu_ignore_captures();
    if (!status)
        status = attempt->step(attempt);
    if (status)
        snprintf(attempt->message, sizeof attempt->message, "%s", gpucoll_last_error());
    if (atomic_exchange(&attempt->progress, status ? FAILED : DONE) != ABANDONED) {
        gc_futex_wake(&attempt->progress);
        return NULL;
    }
    attempt->discard(attempt);
    return NULL;
}

static gpucoll_status_t report_overdue(const struct gc_team *team)
{
    return gc_fail(GPUCOLL_ERR_TIMEOUT,
                   "a step of NCCL's set-up has taken longer than GPUCOLL_TIMEOUT.\n"
                   "Run with NCCL_DEBUG=INFO to see where it stands, and check NCCL_SOCKET_IFNAME and the firewall "
                   "between the %d ranks. If it is only slow, raise the limit.",
                   team->size);
}

/* Returns once every rank has taken the step, or one has failed. */
static gpucoll_status_t await_step(const struct gc_team *team, struct gc_nccl_attempt *attempt)
{
    const double limit = team->settings->timeout;
    const int64_t start = gc_now();
    enum progress own, worst;

    do {
        gc_futex_wait(&attempt->progress, WORKING, ROUND_NS);
        own = atomic_load(&attempt->progress);
        if (own == WORKING && limit > 0 && (double)(gc_now() - start) / 1e9 > limit)
            own = OVERDUE;
        worst = gc_team_reduce(team, (int)own, GC_TEAM_MAX);
    } while (worst == WORKING && !atomic_load(&team->fault->status));
    if (worst == OVERDUE)
        return report_overdue(team);
    return gc_team_agree(team, own == FAILED ? gc_fail(GPUCOLL_ERR_SYSTEM, "%s", attempt->message) : GPUCOLL_OK);
}

/*
 * Returns false if the thread has ended its step, and the attempt stays the caller's. One that waits for a kernel soon
 * does. Its abort frees device memory, which must not overlap the waits that the next route puts in streams.
 */
static bool abandon(struct gc_nccl_attempt *attempt, pthread_t thread)
{
    const int64_t deadline = gc_now() + CANCEL_NS;

    if (attempt->comm)
        atomic_store(&attempt->comm->cancelled, true);
    while (atomic_load(&attempt->progress) == WORKING && gc_now() < deadline)
        gc_futex_wait(&attempt->progress, WORKING, ROUND_NS);
    return atomic_exchange(&attempt->progress, ABANDONED) == WORKING && pthread_detach(thread) == 0;
}

gpucoll_status_t gc_nccl_take_step(const struct gc_team *team, struct gc_nccl_attempt *attempt, gc_nccl_step_fn *step)
{
    gpucoll_status_t status;
    pthread_t thread;
    bool started;

    attempt->step = step;
    atomic_store(&attempt->progress, WORKING);
    status = gc_fault_check(team->fault);
    if (!status)
        status = gc_thread_start(&thread, "gpucoll-nccl", run_step, attempt);
    started = !status;
    status = gc_team_agree(team, status);
    if (!status)
        status = await_step(team, attempt);
    if (status && started && abandon(attempt, thread))
        return status;
    if (started)
        pthread_join(thread, NULL);
    if (status)
        attempt->discard(attempt);
    return status;
}
