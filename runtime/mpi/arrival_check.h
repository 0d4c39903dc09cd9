/* Waiting for the ranks of a communicator that does not exist yet, and so has no watchdog. */
#ifndef GC_MPI_ARRIVAL_CHECK_H
#define GC_MPI_ARRIVAL_CHECK_H

#include "runtime/base/settings.h"
#include "runtime/mpi/api.h"

/* Collective. Return once every rank of `mpi` has come, naming those that keep the others waiting. */
gpucoll_status_t gc_mpi_check_arrival(gc_mpi_comm mpi, int rank, int ranks, const struct gc_settings *settings);

#endif
