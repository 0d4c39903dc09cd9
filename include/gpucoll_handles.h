/**
 * @file gpucoll_handles.h
 * What bindings for other languages need. MPI communicators are the integers that Fortran has for them, which are the
 * same in the binary interface of every MPI, so this needs no MPI header.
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

/**
 * Count a call that the binding's own checks stopped as one that the library refused: an open group will not run, and
 * ranks that wait for the call are told the @p reason. It is local, and does nothing if @p comm is NULL.
 */
GPUCOLL_API void gpucoll_comm_refuse(gpucoll_comm_t comm, const char *reason);

/**
 * Call gpucoll_finalize() when the process exits, if its status is 0. With any other it waits for no rank.
 *
 * Exit handlers run in reverse order, so call this as late as possible, for it to run before those of CUDA.
 */
GPUCOLL_API gpucoll_status_t gpucoll_finalize_at_exit(void);

#ifdef __cplusplus
}
#endif

#endif
