/*
 * Making an NCCL communicator. When one rank fails inside NCCL, the others may wait there for ever. So a side thread
 * makes the attempt, while the ranks compare their progress over MPI, and walk away from it together if one has failed.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "collectives/nccl/nccl.h"
#include "runtime/worker.h"

enum { BUFFER_BYTES = 256, ROUND_NS = 20000000, NAP_NS = 200000, ABORT_SECONDS = 5 };

/* In the order in which they matter to the other ranks. */
enum progress { CONNECTED, CONNECTING, FAILED, ABANDONED };

/* Belongs to the side thread once it is ABANDONED. */
struct attempt {
    _Atomic uint32_t progress;
    atomic_bool linked; /* so NCCL may have a kernel on the GPU */
    struct gc_nccl_link link;
    gc_ncclUniqueId id;
    gc_CUcontext context;
    int rank, ranks;
    char message[GC_MESSAGE_MAX];
};

gpucoll_status_t gc_nccl_settle(gc_ncclComm_t comm, int result, const char *what)
{
    const char *detail;

    /* NCCL_COMM_BLOCKING=0 overrides our choice, and until the call has ended its kernel may not be in the stream. */
    while (result == GC_ncclInProgress && gc_nccl.ncclCommGetAsyncError(comm, &result) == GC_ncclSuccess)
        sched_yield();
    if (result == GC_ncclSuccess)
        return GPUCOLL_OK;
    detail = gc_nccl.ncclGetLastError(comm);
    return gc_fail(result == GC_ncclRemoteError ? GPUCOLL_ERR_PEER : GPUCOLL_ERR_SYSTEM,
                   "%s failed in NCCL %s: %s%s%s\nRun with NCCL_DEBUG=WARN for NCCL's own account.", what,
                   gc_nccl.version_text, gc_nccl.ncclGetErrorString(result), detail && *detail ? ": " : "",
                   detail ? detail : "");
}

/* The kernel never ends if a peer has failed, and would hang the next route unless this thread is free to abort it. */
static gpucoll_status_t await_kernel(const struct attempt *attempt, gc_CUstream stream)
{
    int result, error = GC_ncclSuccess;

    while ((result = gc_cuda.cuStreamQuery(stream)) == GC_CUDA_ERROR_NOT_READY) {
        if (atomic_load(&attempt->progress) == ABANDONED)
            return GPUCOLL_ERR_PEER;
        if (gc_nccl.ncclCommGetAsyncError(attempt->link.comm, &error) == GC_ncclSuccess && error != GC_ncclSuccess)
            return gc_nccl_settle(attempt->link.comm, error, "set-up");
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return gc_cuda_check(result, "NCCL's first kernel");
}

/* A link that cannot carry data fails here, while the ranks can still fall back together. */
static gpucoll_status_t try_link(const struct attempt *attempt, gc_CUstream stream)
{
    gc_ncclComm_t comm = attempt->link.comm;
    void *token = gc_pointer(attempt->link.buffer);
    const gpucoll_status_t status = gc_nccl_settle(
        comm, gc_nccl.ncclAllReduce(token, token, 1, GC_ncclFloat32, GC_ncclSum, comm, stream), "set-up");

    return status ? status : await_kernel(attempt, stream);
}

static gpucoll_status_t try_to_connect(struct attempt *attempt)
{
    gc_ncclConfig_t config = GC_NCCL_CONFIG_INITIALIZER;
    struct gc_nccl_link *link = &attempt->link;
    gpucoll_status_t status = GC_CU(cuCtxSetCurrent, attempt->context);
    gc_CUstream stream = NULL;

    if (!status)
        status = gc_gpu_alloc(&link->buffer, BUFFER_BYTES, BUFFER_BYTES);
    if (!status) {
        const int result =
            gc_nccl.ncclCommInitRankConfig(&link->comm, attempt->ranks, attempt->id, attempt->rank, &config);

        status = gc_nccl_settle(link->comm, result, "set-up");
    }
    if (!status)
        status = gc_gpu_stream(&stream);
    if (!status) {
        atomic_store(&attempt->linked, true);
        status = try_link(attempt, stream);
        gc_cuda.cuStreamDestroy(stream);
    }
    return status;
}

void gc_nccl_disconnect(struct gc_nccl_link *link, bool abort)
{
    if (link->comm && abort)
        gc_nccl.ncclCommAbort(link->comm);
    else if (link->comm)
        gc_nccl.ncclCommDestroy(link->comm);
    if (link->buffer)
        gc_cuda.cuMemFree(link->buffer);
    *link = (struct gc_nccl_link){0};
}

static void *run_attempt(void *context)
{
    struct attempt *attempt = context;
    const gpucoll_status_t status = try_to_connect(attempt);

    if (status)
        snprintf(attempt->message, sizeof attempt->message, "%s", gpucoll_last_error());
    if (atomic_exchange(&attempt->progress, status ? FAILED : CONNECTED) != ABANDONED) {
        gc_futex_wake(&attempt->progress);
        return NULL;
    }
    gc_nccl_disconnect(&attempt->link, true);
    free(attempt);
    return NULL;
}

/* Returns once every rank has connected, or one has failed. */
static gpucoll_status_t watch(const struct gc_team *team, struct attempt *attempt)
{
    enum progress own, worst;

    do {
        gc_futex_wait(&attempt->progress, CONNECTING, ROUND_NS);
        own = atomic_load(&attempt->progress);
        worst = gc_team_reduce(team, (int)own, MPI_MAX);
    } while (worst == CONNECTING);
    return gc_team_agree(team, own == FAILED ? gc_fail(GPUCOLL_ERR_SYSTEM, "%s", attempt->message) : GPUCOLL_OK);
}

/* Returns false if the thread had ended its attempt, which then stays the caller's. */
static bool abandon(struct attempt *attempt, pthread_t thread)
{
    const bool linked = atomic_load(&attempt->linked);
    struct timespec deadline;

    if (atomic_exchange(&attempt->progress, ABANDONED) != CONNECTING)
        return false;
    /* Its abort frees device memory, which must not overlap the waits that the next route puts in streams. */
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += linked ? ABORT_SECONDS : 0;
    if (pthread_timedjoin_np(thread, NULL, &deadline) != 0)
        pthread_detach(thread);
    return true;
}

static gpucoll_status_t share_id(const struct gc_team *team, gc_ncclUniqueId *id)
{
    const gpucoll_status_t status =
        gc_team_agree(team, team->rank == 0 ? gc_nccl_settle(NULL, gc_nccl.ncclGetUniqueId(id), "set-up") : GPUCOLL_OK);

    if (!status)
        MPI_Bcast(id, sizeof *id, MPI_BYTE, 0, team->mpi);
    return status;
}

gpucoll_status_t gc_nccl_connect(const struct gc_team *team, struct gc_nccl_link *link)
{
    struct attempt *attempt = gc_team_calloc(team, sizeof *attempt);
    gpucoll_status_t status;
    bool started = false;
    pthread_t thread;

    if (!attempt)
        return GPUCOLL_ERR_MEMORY;
    *attempt = (struct attempt){CONNECTING, .context = team->gpu->context, .rank = team->rank, .ranks = team->size};
    /* Left to itself, NCCL connects each algorithm at its first use, so that any later call might wait for peers. */
    setenv("NCCL_RUNTIME_CONNECT", "0", false);
    status = share_id(team, &attempt->id);
    if (!status) {
        status = gc_thread_start(&thread, "gpucoll-nccl", run_attempt, attempt);
        started = !status;
        status = gc_team_agree(team, status);
    }
    if (!status)
        status = watch(team, attempt);
    if (started && abandon(attempt, thread))
        return status;
    if (started)
        pthread_join(thread, NULL);
    if (status)
        gc_nccl_disconnect(&attempt->link, true);
    *link = attempt->link;
    free(attempt);
    return status;
}
