/* Sharing the MPI library with the program, within the thread level that the program chose. */
#ifndef GC_MPI_SHARE_H
#define GC_MPI_SHARE_H

#include <mpi.h>
#include <stdbool.h>

#include "gpucoll.h"

bool gc_mpi_is_running(void);

/* Whether our own threads may call MPI. */
bool gc_mpi_is_multithreaded(void);

/* Mark this thread as one of ours. */
void gc_mpi_mark_helper(void);

/* Move the program's pending messages along, if this thread may. No message is ever sent point to point on `quiet`. */
void gc_mpi_poll(MPI_Comm quiet);

/* End every rank of the job. */
_Noreturn void gc_mpi_abort(void);

/* GPUCOLL_ERR_SYSTEM, with MPI's words, unless `result` is MPI_SUCCESS. */
gpucoll_status_t gc_mpi_check(int result, const char *what);

#endif
