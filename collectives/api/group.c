/* Groups of calls that start together. */
#include "collectives/core/comm.h"

gpucoll_status_t gpucoll_group_start(gpucoll_comm_t comm)
{
    const gpucoll_status_t status = gc_comm_check(comm, __func__);

    if (!status)
        comm->group.depth++;
    return status;
}

gpucoll_status_t gpucoll_group_end(gpucoll_comm_t comm, gpucoll_request_t *request)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);

    gc_comm_note_site(comm, GC_CALLER);
    if (request)
        *request = NULL;
    if (status)
        return status;
    if (comm->group.depth == 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: no group is open.\nCall it once for each gpucoll_group_start.",
                       __func__);
    return --comm->group.depth > 0 ? GPUCOLL_OK : gc_group_run(comm, request);
}
