/* A communicator's name, and its handles in the libraries below it. */
#include <string.h>

#include "collectives/comm.h"
#include "gpucoll_mpi.h"

static gpucoll_status_t check(gpucoll_comm_t comm, const char *function, const void *argument, const char *name)
{
    const gpucoll_status_t status = gc_comm_check(comm, function);

    return status || argument ? status
                              : gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL.\nPass an address.", function, name);
}

gpucoll_status_t gpucoll_comm_set_name(gpucoll_comm_t comm, const char *name)
{
    const gpucoll_status_t status = check(comm, __func__, name, "name");
    size_t length;

    if (status)
        return status;
    /* The watchdog may be reading it, so it has an end at all times. */
    length = strnlen(name, sizeof comm->settings.name - 1);
    memmove(comm->settings.name, name, length);
    comm->settings.name[length] = '\0';
    return GPUCOLL_OK;
}

const char *gpucoll_comm_name(gpucoll_comm_t comm)
{
    return comm ? comm->settings.name : "";
}

gpucoll_status_t gpucoll_comm_mpi(gpucoll_comm_t comm, MPI_Comm *mpi)
{
    const gpucoll_status_t status = check(comm, __func__, mpi, "mpi");

    if (mpi)
        *mpi = status ? MPI_COMM_NULL : comm->lent;
    return status;
}

gpucoll_status_t gpucoll_comm_nccl(gpucoll_comm_t comm, struct ncclComm **nccl)
{
    gpucoll_status_t status = check(comm, __func__, (const void *)nccl, "nccl");
    const struct gc_route *route;

    if (nccl)
        *nccl = NULL;
    if (status || !nccl)
        return status;
    route = &comm->routes[GC_DEVICE];
    if (!route->engine && (status = gc_comm_open_route(comm, GC_DEVICE, true)) != GPUCOLL_OK)
        return status;
    *nccl = route->engine->native;
    if (*nccl) {
        atomic_store(&comm->journal.ledgers[GC_DEVICE].incomplete, true);
        return GPUCOLL_OK;
    }
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "%s: device buffers go by %s on communicator \"%s\".\n"
                   "Give each rank a GPU of its own, and put nccl first in GPUCOLL_BACKENDS.",
                   __func__, route->name, comm->settings.name);
}
