/* What a program can ask of the library, and of a communicator. */
#include "bindings/nccl/watch.h"

static ncclResult_t refuse_null(const char *function)
{
    return gn_fail(ncclInvalidArgument, "%s: an argument is NULL.\nPass an address.", function);
}

ncclResult_t ncclGetVersion(int *version)
{
    if (!version)
        return refuse_null(__func__);
    *version = gn_version();
    return ncclSuccess;
}
GN_TWIN(ncclGetVersion);

/* Our report of a fault says more than what the real NCCL makes of it. */
static ncclResult_t poll_state(ncclComm_t comm)
{
    const enum gn_state state = comm->state;
    ncclResult_t fault;

    if (state != GN_READY)
        return state == GN_BEING_MADE ? ncclInProgress : gn_comm_refuse(comm, "ncclCommGetAsyncError");
    fault = comm->is_revoked ? ncclSuccess : gn_from_core(gn_core.comm_poll(comm->core, NULL));
    return fault || !comm->is_watched ? fault : gn_watch_poll(comm);
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *error)
{
    if (comm && gn_is_foreign(comm))
        return gn_load_real() ? gn_real.ncclCommGetAsyncError(comm, error) : gn_lacks(__func__);
    if (!comm || !error)
        return refuse_null(__func__);
    if (!gn_comm_grab(comm))
        return gn_comm_refuse(comm, __func__);
    *error = poll_state(comm);
    return gn_comm_done(comm, ncclSuccess);
}
GN_TWIN(ncclCommGetAsyncError);

const char *ncclGetLastError(ncclComm_t comm)
{
    if (!gn_is_foreign(comm) && gn_comm_grab(comm)) {
        if (comm->state == GN_READY && !comm->is_revoked)
            gn_from_core(gn_core.comm_status(comm->core));
        gn_comm_release(comm);
    }
    return gn_last_error();
}
GN_TWIN(ncclGetLastError);

static ncclResult_t answer(ncclComm_t comm, const char *function, const int *value, int *out)
{
    const ncclResult_t result = out ? gn_comm_hold(comm, function) : refuse_null(function);

    if (result || !out)
        return result;
    *out = *value;
    return gn_comm_done(comm, ncclSuccess);
}

ncclResult_t ncclCommCount(ncclComm_t comm, int *count)
{
    return gn_is_foreign(comm) ? GN_FORWARD(ncclCommCount, comm, count) : answer(comm, __func__, &comm->size, count);
}
GN_TWIN(ncclCommCount);

ncclResult_t ncclCommUserRank(ncclComm_t comm, int *rank)
{
    return gn_is_foreign(comm) ? GN_FORWARD(ncclCommUserRank, comm, rank) : answer(comm, __func__, &comm->rank, rank);
}
GN_TWIN(ncclCommUserRank);

ncclResult_t ncclCommCuDevice(ncclComm_t comm, int *device)
{
    return gn_is_foreign(comm) ? GN_FORWARD(ncclCommCuDevice, comm, device)
                               : answer(comm, __func__, &comm->device, device);
}
GN_TWIN(ncclCommCuDevice);

/* To a program that asks, a communicator that we serve has none of NCCL's newer features. */
ncclResult_t ncclCommQueryProperties(ncclComm_t comm, ncclCommProperties_t *properties)
{
    const size_t known = offsetof(ncclCommProperties_t, deviceApiSupport);

    if (!gn_is_served(comm))
        return GN_FORWARD(ncclCommQueryProperties, comm, properties);
    if (!properties || properties->magic != NCCL_API_MAGIC || properties->size < known)
        return gn_fail(ncclInvalidArgument, "%s: props is not valid.\nStart from NCCL_COMM_PROPERTIES_INITIALIZER.",
                       __func__);
    properties->rank = comm->rank;
    properties->nRanks = comm->size;
    properties->cudaDev = comm->device;
    properties->nvmlDev = -1;
    memset((char *)properties + known, 0, properties->size - known);
    return ncclSuccess;
}
GN_TWIN(ncclCommQueryProperties);
