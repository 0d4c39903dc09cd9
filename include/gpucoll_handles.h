/**
 * @file gpucoll_handles.h
 * MPI communicators as the integers that Fortran has for them. They are the same in the binary interface of every MPI,
 * so bindings for other languages need no MPI header.
 */
#ifndef GPUCOLL_HANDLES_H
#define GPUCOLL_HANDLES_H

#include "gpucoll.h"

#ifdef __cplusplus
extern "C" {
#endif

/** As gpucoll_comm_from_mpi(), for the @p handle that MPI_Comm_c2f() gives. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_from_handle(int handle, const gpucoll_config_t *config, gpucoll_comm_t *comm);

/** As gpucoll_comm_mpi(), giving a @p handle for MPI_Comm_f2c(). */
GPUCOLL_API gpucoll_status_t gpucoll_comm_handle(gpucoll_comm_t comm, int *handle);

#ifdef __cplusplus
}
#endif

#endif
