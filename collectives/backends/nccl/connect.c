/*
 * Making an NCCL communicator. When one rank fails inside NCCL, the others may wait there for ever. So a side thread
 * takes each step, while the ranks compare their progress, and abandon the thread together if one has failed
 * or the time limit has passed.
 */
#include "collectives/backends/nccl/connect.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "collectives/backends/nccl/warm_up.h"
#include "runtime/base/worker.h"

enum { ROUND_NS = 20000000, CANCEL_NS = 500000000 };

/* In the order in which they matter to the other ranks. */
enum progress { DONE, WORKING, OVERDUE, FAILED, ABANDONED };

/* Belongs to the side thread once it is ABANDONED. */
struct attempt {
    _Atomic uint32_t progress;
    gpucoll_status_t (*step)(struct attempt *attempt);
    struct gc_nccl_comm *comm;
    gc_ncclUniqueId id;
    char message[GC_MESSAGE_MAX];
};

static gpucoll_status_t make_id(struct attempt *attempt)
{
    return attempt->comm->rank == 0 ? gc_nccl_wait(attempt->comm, gc_nccl.ncclGetUniqueId(&attempt->id), "set-up")
                                    : GPUCOLL_OK;
}

static gpucoll_status_t make_comm(struct attempt *attempt)
{
    gc_ncclConfig_t config = GC_NCCL_CONFIG_INITIALIZER;
    struct gc_nccl_comm *comm = attempt->comm;
    const gpucoll_status_t status = gc_gpu_alloc(&comm->buffer, GC_NCCL_BUFFER_BYTES, 0);
    int result;

    if (status)
        return status;
    result = gc_nccl.ncclCommInitRankConfig(&comm->native, comm->ranks, attempt->id, comm->rank, &config);
    comm->blocking = result != GC_ncclInProgress;
    return gc_nccl_wait(comm, result, "set-up");
}

static gpucoll_status_t connect_collectives(struct attempt *attempt)
{
    return gc_nccl_warm_up_collectives(attempt->comm);
}

static gpucoll_status_t connect_pairs(struct attempt *attempt)
{
    return gc_nccl_warm_up_messages(attempt->comm);
}

static void *run_step(void *context)
{
    struct attempt *attempt = context;
    gpucoll_status_t status = GC_CU(cuCtxSetCurrent, attempt->comm->gpu.context);

    gc_gpu_ignore_captures();
    if (!status)
        status = attempt->step(attempt);
    if (status)
        snprintf(attempt->message, sizeof attempt->message, "%s", gpucoll_last_error());
    if (atomic_exchange(&attempt->progress, status ? FAILED : DONE) != ABANDONED) {
        gc_futex_wake(&attempt->progress);
        return NULL;
    }
    gc_nccl_comm_close(attempt->comm, true);
    free(attempt);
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
static gpucoll_status_t await_step(const struct gc_team *team, struct attempt *attempt)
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
static bool abandon(struct attempt *attempt, pthread_t thread)
{
    const int64_t deadline = gc_now() + CANCEL_NS;

    atomic_store(&attempt->comm->cancelled, true);
    while (atomic_load(&attempt->progress) == WORKING && gc_now() < deadline)
        gc_futex_wait(&attempt->progress, WORKING, ROUND_NS);
    return atomic_exchange(&attempt->progress, ABANDONED) == WORKING && pthread_detach(thread) == 0;
}

/* Collective. After a failure, `attempt` is gone. */
static gpucoll_status_t take_step(const struct gc_team *team, struct attempt *attempt,
                                  gpucoll_status_t (*step)(struct attempt *))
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
    if (status) {
        gc_nccl_comm_close(attempt->comm, true);
        free(attempt);
    }
    return status;
}

static struct attempt *new_attempt(const struct gc_team *team)
{
    struct attempt *attempt = calloc(1, sizeof *attempt);
    struct gc_nccl_comm *comm = gc_nccl_comm_new(team->gpu, team->rank, team->size);

    if (gc_team_agree(team, attempt && comm ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "set up NCCL")) || !attempt) {
        free(comm);
        free(attempt);
        return NULL;
    }
    attempt->comm = comm;
    return attempt;
}

gpucoll_status_t gc_nccl_connect(const struct gc_team *team, unsigned uses, struct gc_nccl_comm **comm)
{
    struct attempt *attempt = new_attempt(team);
    gpucoll_status_t status = attempt ? take_step(team, attempt, make_id) : GPUCOLL_ERR_MEMORY;

    if (status)
        return status;
    gc_team_broadcast(team, &attempt->id, sizeof attempt->id, 0);
    status = take_step(team, attempt, make_comm);
    if (!status && uses & GC_NCCL_FOR_COLLECTIVES)
        status = take_step(team, attempt, connect_collectives);
    if (!status && uses & GC_NCCL_FOR_MESSAGES && team->size > 1)
        status = take_step(team, attempt, connect_pairs);
    if (status)
        return status;
    *comm = attempt->comm;
    free(attempt);
    return GPUCOLL_OK;
}
