/*
 * NCCL's destroy and its abort both wait until every graph that captured the communicator has been destroyed, and both
 * crash after a reset of the device. So a communicator with a live graph is kept for later, one that was reset is never
 * given back to NCCL, and any other ends on a thread, with a time limit: the program may have captured calls of its
 * own.
 *
 * As a communicator ends, a thread of NCCL's frees pinned memory, which spoils any capture that is open in the process.
 * After a fault that would happen just when the program has destroyed its last graph, perhaps to capture anew. So a
 * graph of our own, the keeper, holds the end back until the program closes a communicator.
 */
#include "collectives/backends/nccl/comm.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/base/worker.h"

enum {
    NAP_NS = 1000000,
    NAPS_BEFORE_ABORT = 500,
    NAPS_FOR_GRAPHS = 100, /* the driver reports the end of a graph from a thread of its own */
    ENDING_SECONDS = 5,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gc_nccl_comm *deferred;

/* Until a call has ended, its kernel may not be in the stream. */
static gpucoll_status_t poll_until_done(const struct gc_nccl_comm *comm, int result, const char *what)
{
    const char *detail;

    while (result == GC_ncclInProgress && !atomic_load(&comm->cancelled)) {
        const int error = gc_nccl.ncclCommGetAsyncError(comm->native, &result);

        if (error)
            result = error;
        else if (result == GC_ncclInProgress)
            sched_yield();
    }
    if (result == GC_ncclSuccess)
        return GPUCOLL_OK;
    if (atomic_load(&comm->cancelled))
        return gc_fail(GPUCOLL_ERR_PEER, "%s was cancelled in NCCL, after a failure elsewhere.", what);
    detail = gc_nccl.ncclGetLastError(comm->native);
    return gc_fail(result == GC_ncclRemoteError ? GPUCOLL_ERR_PEER : GPUCOLL_ERR_SYSTEM,
                   "%s failed in NCCL %s: %s%s%s\nRun with NCCL_DEBUG=WARN for NCCL's own account.", what,
                   gc_nccl.version_text, gc_nccl.ncclGetErrorString(result), detail && *detail ? ": " : "",
                   detail ? detail : "");
}

/* This sets `polling` and then reads `cancelled`, and an abort does the reverse, so one of them sees the other. */
gpucoll_status_t gc_nccl_wait(struct gc_nccl_comm *comm, int result, const char *what)
{
    gpucoll_status_t status;

    if (result == GC_ncclSuccess)
        return GPUCOLL_OK;
    atomic_store(&comm->polling, true);
    status = poll_until_done(comm, result, what);
    atomic_store(&comm->polling, false);
    return status;
}

struct gc_nccl_comm *gc_nccl_comm_new(const struct gc_gpu *gpu, int rank, int ranks)
{
    struct gc_nccl_comm *comm = malloc(sizeof *comm);

    if (comm)
        *comm = (struct gc_nccl_comm){.gpu = *gpu, .rank = rank, .ranks = ranks, .lock = PTHREAD_MUTEX_INITIALIZER};
    return comm;
}

/* A message to itself needs no peer, and is not counted among the collectives. */
static gpucoll_status_t capture_keeper(struct gc_nccl_comm *comm, gc_CUstream stream)
{
    char *buffer = gc_pointer(comm->buffer);
    gpucoll_status_t status = GC_CU(cuStreamBeginCapture, stream, GC_CU_STREAM_CAPTURE_MODE_RELAXED);
    int result;

    if (status)
        return status;
    result = gc_nccl.ncclGroupStart();
    if (gc_nccl_accepted(result))
        result = gc_nccl.ncclSend(buffer, 1, GC_ncclUint8, comm->rank, comm->native, stream);
    if (gc_nccl_accepted(result))
        result = gc_nccl.ncclRecv(buffer + 1, 1, GC_ncclUint8, comm->rank, comm->native, stream);
    status = gc_nccl_wait(comm, gc_nccl_end_group(result), "capturing a call");
    result = gc_cuda.cuStreamEndCapture(stream, &comm->keeper);
    return status ? status : gc_cuda_check(result, "cuStreamEndCapture");
}

gpucoll_status_t gc_nccl_comm_count_graph(struct gc_nccl_comm *comm, gc_CUstream stream)
{
    gpucoll_status_t status = GPUCOLL_OK;
    gc_CUstream own;

    if (!comm->keeper && (status = gc_gpu_stream(&own)) == GPUCOLL_OK) {
        status = capture_keeper(comm, own);
        gc_cuda.cuStreamDestroy(own);
    }
    return status ? status : gc_gpu_count_graph(stream, &comm->graphs);
}

static void nap(void)
{
    nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}

/* A poll ends by itself. Any other thread that stays inside NCCL is behind a stuck kernel or peer, and needs the abort.
 */
static void await_callers(struct gc_nccl_comm *comm)
{
    for (int i = 0; i < NAPS_BEFORE_ABORT || atomic_load(&comm->polling); i++, nap()) {
        if (!atomic_load(&comm->borrowers) && pthread_mutex_trylock(&comm->lock) == 0) {
            pthread_mutex_unlock(&comm->lock);
            return;
        }
    }
}

static void *end_comm(void *context)
{
    struct gc_nccl_comm *comm = context;
    bool pushed;

    await_callers(comm);
    if (comm->native && gc_gpu_enter(&comm->gpu, &pushed) == GPUCOLL_OK) {
        const int mode = gc_gpu_ignore_captures();

        (comm->aborts ? gc_nccl.ncclCommAbort : gc_nccl.ncclCommDestroy)(comm->native);
        gc_gpu_heed_captures(mode);
        gc_gpu_leave(pushed);
    }
    while (atomic_load(&comm->borrowers))
        nap();
    return NULL;
}

static void begin_ending(struct gc_nccl_comm *comm, bool abort)
{
    comm->aborts = abort;
    comm->ending = gc_thread_start(&comm->end_thread, "gpucoll-nccl", end_comm, comm) == GPUCOLL_OK;
}

void gc_nccl_comm_abort(struct gc_nccl_comm *comm)
{
    atomic_store(&comm->cancelled, true);
    begin_ending(comm, true);
}

static void release(struct gc_nccl_comm *comm)
{
    bool pushed;

    if (gc_gpu_enter(&comm->gpu, &pushed) == GPUCOLL_OK)
        GC_CU_RELEASE(&comm->gpu, cuMemFree, comm->buffer);
    gc_gpu_leave(pushed);
    free(comm);
}

static bool has_ended(struct gc_nccl_comm *comm, bool abort, int seconds)
{
    struct timespec deadline;

    if (atomic_load(&comm->graphs) > 0)
        return false;
    if (comm->keeper || !comm->ending)
        seconds = ENDING_SECONDS;
    GC_CU_RELEASE(&comm->gpu, cuGraphDestroy, comm->keeper);
    comm->keeper = NULL;
    if (!comm->ending)
        begin_ending(comm, abort);
    if (!comm->ending)
        return end_comm(comm) == NULL;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    return pthread_timedjoin_np(comm->end_thread, NULL, &deadline) == 0;
}

/* Their peers may be long gone, so they are aborted. */
static void end_deferred(void)
{
    for (struct gc_nccl_comm **place = &deferred, *comm; (comm = *place) != NULL;) {
        if (has_ended(comm, true, 0)) {
            *place = comm->next;
            release(comm);
        } else {
            place = &comm->next;
        }
    }
}

void gc_nccl_comm_close(struct gc_nccl_comm *comm, bool abort)
{
    bool ended;

    for (int i = 0; i < NAPS_FOR_GRAPHS && atomic_load(&comm->graphs) > 0; i++)
        nap();
    ended = has_ended(comm, abort, ENDING_SECONDS);
    pthread_mutex_lock(&lock);
    end_deferred();
    if (!ended) {
        comm->next = deferred;
        deferred = comm;
    }
    pthread_mutex_unlock(&lock);
    if (ended)
        release(comm);
}
