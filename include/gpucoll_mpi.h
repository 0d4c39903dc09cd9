/**
 * @file gpucoll_mpi.h
 * The part of gpucoll that names MPI's types.
 */
#ifndef GPUCOLL_MPI_H
#define GPUCOLL_MPI_H

#include <mpi.h>

#include "gpucoll.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Make a communicator with the ranks of the intracommunicator @p mpi, in the same order. It needs no gpucoll_init().
 *
 * Every rank of @p mpi calls it. gpucoll works on a duplicate, so its messages never meet the program's, and @p mpi
 * may be freed at once. If the communicator has a GPU, that GPU is current on return.
 * @param config NULL leaves every option to the environment.
 * @return GPUCOLL_ERR_ARGUMENT if MPI is not running, or if the ranks' options differ.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_from_mpi(MPI_Comm mpi, const gpucoll_config_t *config, gpucoll_comm_t *comm);

/**
 * Get an MPI communicator with the ranks of @p comm, in the same order. It is not collective.
 *
 * The program may use it freely, since gpucoll sends nothing on it. It lasts as long as @p comm, which frees it.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_mpi(gpucoll_comm_t comm, MPI_Comm *mpi);

#ifdef __cplusplus
}
#endif

#endif
