/*
 * A communicator's counterparts in MPI and NCCL.
 *
 * This file cannot include gpucoll_mpi.h. An MPI_Comm is an int or a pointer, and either arrives in the register of a
 * uintptr_t; the plug-in knows which it is.
 */
#include "collectives/backends/nccl/comm.h"
#include "collectives/core/create.h"
#include "collectives/core/setup.h"
#include "gpucoll_handles.h"
#include "runtime/bootstrap/mpi.h"
#include "runtime/mpi/progress.h"

GPUCOLL_API gpucoll_status_t gpucoll_comm_from_mpi(uintptr_t mpi, const gpucoll_config_t *config, gpucoll_comm_t *comm);
GPUCOLL_API gpucoll_status_t gpucoll_comm_mpi(gpucoll_comm_t comm, void *mpi);

static gpucoll_status_t check(gpucoll_comm_t comm, const char *function, const void *argument, const char *name)
{
    const gpucoll_status_t status = gc_comm_check(comm, function);

    return status || argument ? status
                              : gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL.\nPass an address.", function, name);
}

static gpucoll_status_t find_running_mpi(gpucoll_comm_t *comm)
{
    gpucoll_status_t status;

    if (!comm)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_comm_from_mpi: comm is NULL.\nPass the address of a gpucoll_comm_t.");
    *comm = NULL;
    status = gc_mpi_attach();
    if (status || gc_mpi_is_running())
        return status;
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "gpucoll_comm_from_mpi: MPI is not running.\nCall it between MPI_Init and MPI_Finalize.");
}

static gpucoll_status_t create_from(gc_mpi_comm mpi, const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    struct gc_mpi_comm_info info = {0};

    if (!mpi || gc_mpi.comm_info(mpi, &info) || info.is_inter)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_comm_from_mpi: mpi is %s.\nPass an intracommunicator that this rank belongs to.",
                       info.is_inter ? "an intercommunicator" : "MPI_COMM_NULL");
    return gc_comm_create_from_mpi(mpi, config,
                                   mpi == gc_mpi.world() ? "world"
                                   : *info.name          ? info.name
                                                         : "unnamed",
                                   comm);
}

gpucoll_status_t gpucoll_comm_from_mpi(uintptr_t mpi, const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    const gpucoll_status_t status = find_running_mpi(comm);

    return status ? status : create_from(gc_mpi.comm_from_argument(mpi), config, comm);
}

gpucoll_status_t gpucoll_comm_from_handle(int handle, const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    const gpucoll_status_t status = find_running_mpi(comm);

    return status ? status : create_from(gc_mpi.comm_from_fortran(handle), config, comm);
}

static gpucoll_status_t check_lending(gpucoll_comm_t comm, const void *result)
{
    const gpucoll_status_t status = check(comm, "gpucoll_comm_mpi", result, "mpi");

    if (status || gc_bootstrap_is_mpi(comm->team.bootstrap))
        return status;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "gpucoll_comm_mpi: communicator \"%s\" was made without MPI.\n"
                   "Make it with gpucoll_comm_from_mpi, or with gpucoll_init under gpurun or mpirun.",
                   comm->settings.name);
}

gpucoll_status_t gpucoll_comm_mpi(gpucoll_comm_t comm, void *mpi)
{
    const bool knows_type = gc_mpi_attach() == GPUCOLL_OK && gc_mpi_is_loaded();
    const gpucoll_status_t status = check_lending(comm, mpi);

    if (mpi && knows_type)
        gc_mpi.comm_store(status ? 0 : gc_mpi_bootstrap_lend(comm->team.bootstrap), mpi);
    return status;
}

gpucoll_status_t gpucoll_comm_handle(gpucoll_comm_t comm, int *handle)
{
    const gpucoll_status_t status = check_lending(comm, handle);

    if (!status && handle)
        *handle = gc_mpi.comm_to_fortran(gc_mpi_bootstrap_lend(comm->team.bootstrap));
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
    if (!route->engine && (status = gc_setup_route(comm, GC_DEVICE, true)) != GPUCOLL_OK)
        return status;
    *nccl = route->engine->native ? route->engine->native->native : NULL;
    if (*nccl)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "%s: device buffers go by %s on communicator \"%s\".\n"
                   "Give each rank a GPU of its own, and put nccl first in GPUCOLL_BACKENDS.",
                   __func__, route->name, comm->settings.name);
}
