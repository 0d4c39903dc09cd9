/*
 * The mock NCCL: a communicator's state, and its end.
 *
 * As in the real one, a communicator does not end before the graphs that captured it. Once an abort has begun, the
 * communicator may be gone, so no other call may name it.
 */
#include "tests/mock/nccl_comm.h"

#include <pthread.h>

gc_ncclComm_t _Atomic comms;
static _Thread_local bool checking_readiness; /* MOCK_FAIL counts only the caller's own calls */

int check_comm(const char *function, gc_ncclComm_t comm)
{
    return comm && comm->magic == COMM_MAGIC && !comm->ending
               ? 0
               : misuse(INVALID_ARGUMENT, "%s on no communicator, or on one that was aborted", function);
}

int check_ready(const char *function, gc_ncclComm_t comm)
{
    int state = 0;

    if (check_comm(function, comm))
        return INVALID_ARGUMENT;
    if ((comm->group && !comm->blocking) || comm->error)
        return misuse(INVALID_ARGUMENT, "%s on a communicator that is busy or has failed", function);
    checking_readiness = true;

    const int error = THROUGH_PLT(ncclCommGetAsyncError)(comm, &state);

    checking_readiness = false;
    if (error)
        return misuse(error, "%s: NCCL's own call of ncclCommGetAsyncError was refused", function);
    return told_to_fail(function) ? GC_ncclSystemError : state;
}

static int note_truncation(void)
{
    last_error = "a message was truncated";
    return INVALID_USAGE;
}

int ncclCommGetAsyncError(gc_ncclComm_t comm, int *result)
{
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    if (!checking_readiness && told_to_fail(__func__))
        *result = GC_ncclRemoteError;
    else if (__atomic_load_n(&comm->team.truncated, __ATOMIC_RELAXED))
        *result = note_truncation();
    else
        *result = comm->blocking ? comm->error : group_poll(comm);
    return 0;
}

int ncclCommCount(gc_ncclComm_t comm, int *count)
{
    const int error = check_ready(__func__, comm);

    *count = error ? 0 : comm->team.size;
    return error;
}

int ncclCommUserRank(gc_ncclComm_t comm, int *rank)
{
    const int error = check_ready(__func__, comm);

    *rank = error ? 0 : comm->team.rank;
    return error;
}

int ncclCommCuDevice(gc_ncclComm_t comm, int *device)
{
    const int error = check_ready(__func__, comm);

    *device = error ? 0 : comm->device;
    return error;
}

bool is_idle(gc_ncclComm_t comm)
{
    return driver->passed(comm->order) && __atomic_load_n(&comm->graphs, __ATOMIC_ACQUIRE) == 0;
}

int ncclCommFinalize(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;
    group_start();

    int error = check_ready(__func__, comm);

    if (!error && comm->finalized)
        error = misuse(INVALID_ARGUMENT, "ncclCommFinalize for the second time");
    if (!error && !(error = group_add(comm)))
        comm->finalized = true;
    return group_end(error);
}

/* NCCL's proxy is a thread that heeds every capture, whatever its caller does. */
static void *stop_proxy(void *unused)
{
    driver->check_no_capture("NCCL's cudaFreeHost");
    return unused;
}

static int end(gc_ncclComm_t comm)
{
    pthread_t proxy;

    if (driver->resets_of(comm->team.gpu) != comm->resets)
        crash("an NCCL communicator is ended after its GPU was reset");
    while (!is_idle(comm))
        sleep_ns(200000);
    if (pthread_create(&proxy, NULL, stop_proxy, NULL) == 0)
        pthread_join(proxy, NULL);
    comm->magic = 0;
    team_leave(&comm->team);
    return 0;
}

int ncclCommDestroy(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;

    const int error = check_ready(__func__, comm);

    return error ? error : end(comm);
}

int ncclCommAbort(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    comm->ending = true;
    __atomic_store_n(&comm->team.aborted, true, __ATOMIC_RELAXED);
    group_abort(comm);
    return end(comm);
}
