/* The functions that end communicators. None of them waits long for another rank. */
#include "bindings/nccl/watch.h"

/* Wait for this rank's calls. A reset of the device has done that already. */
static ncclResult_t flush(ncclComm_t comm)
{
    gpucoll_status_t status;

    gn_watch_await_launch(comm);
    if (comm->is_aborted || comm->is_revoked)
        return ncclSuccess;
    status = gn_core.comm_flush(comm->core);
    return status == GPUCOLL_ERR_UNAVAILABLE ? ncclSuccess : gn_from_core(status);
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    ncclResult_t result;

    if (!comm)
        return ncclSuccess;
    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommFinalize, comm);
    result = gn_comm_hold(comm, __func__);
    if (result)
        return result;
    result = flush(comm);
    if (!result && comm->is_watched && !comm->is_halted) {
        gn_group_open_real();
        result = GN_REAL(ncclCommFinalize, comm->real);
    }
    return gn_comm_done(comm, result);
}
GN_TWIN(ncclCommFinalize);

/* Hold `comm`, and take it from the program. Returns what it was, which is GN_ENDED if it is not held. */
static enum gn_state take(ncclComm_t comm)
{
    enum gn_state state;

    if (!gn_comm_grab(comm))
        return GN_ENDED;
    state = atomic_exchange(&comm->state, GN_ENDED);
    if (state == GN_ENDED)
        gn_comm_release(comm);
    return state;
}

/* Let go for this call, and for the program. */
static ncclResult_t drop(ncclComm_t comm)
{
    gn_comm_release(comm);
    return gn_comm_release(comm);
}

static void abort_calls(ncclComm_t comm, enum gn_state state)
{
    gpucoll_comm_t core;

    comm->is_aborted = true;
    core = comm->core;
    if (core)
        gn_core.comm_interrupt(core);
    if (state == GN_READY)
        gn_watch_abort(comm);
}

/* After a fault the calls have been cut short, and there is nothing left to fail. */
ncclResult_t ncclCommDestroy(ncclComm_t comm)
{
    enum gn_state state;
    ncclResult_t result = ncclSuccess;

    if (!comm)
        return ncclSuccess;
    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommDestroy, comm);
    state = take(comm);
    if (state == GN_ENDED)
        return gn_comm_refuse(comm, __func__);
    if (state == GN_READY && !gn_core.comm_status(comm->core))
        result = flush(comm);
    if (state != GN_READY || gn_core.comm_status(comm->core))
        abort_calls(comm, state);
    if (comm->is_watched)
        gn_group_open_real();
    return gn_worse(result, drop(comm));
}
GN_TWIN(ncclCommDestroy);

ncclResult_t ncclCommAbort(ncclComm_t comm)
{
    enum gn_state state;

    if (!comm)
        return ncclSuccess;
    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommAbort, comm);
    state = take(comm);
    if (state == GN_ENDED)
        return gn_comm_refuse(comm, __func__);
    abort_calls(comm, state);
    return drop(comm);
}
GN_TWIN(ncclCommAbort);

/* The real NCCL waits for its kernels, which may lie behind one of ours. So ours are interrupted first. */
static ncclResult_t revoke_calls(ncclComm_t comm)
{
    if (!comm->is_watched || comm->is_tuned || comm->is_halted)
        gn_core.comm_interrupt(comm->core);
    if (!comm->is_watched || comm->is_halted)
        return ncclSuccess;
    gn_group_open_real();
    return GN_REAL(ncclCommRevoke, comm->real, 0);
}

ncclResult_t ncclCommRevoke(ncclComm_t comm, int flags)
{
    ncclResult_t result;

    if (!comm)
        return ncclSuccess;
    if (gn_is_foreign(comm))
        return GN_FORWARD(ncclCommRevoke, comm, flags);
    result = gn_comm_hold(comm, __func__);
    if (result)
        return result;
    if (flags || comm->is_revoked)
        result = gn_fail(ncclInvalidArgument, "%s: flags are set, or it was revoked before.\nCall it once.", __func__);
    else
        result = revoke_calls(comm);
    if (!gn_failed(result))
        comm->is_revoked = true;
    return gn_comm_done(comm, result);
}
GN_TWIN(ncclCommRevoke);
