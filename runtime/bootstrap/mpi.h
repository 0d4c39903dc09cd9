/* The bootstrap provider for programs under MPI. */
#ifndef GC_BOOTSTRAP_MPI_H
#define GC_BOOTSTRAP_MPI_H

#include "runtime/bootstrap/team.h"
#include "runtime/mpi/api.h"

/* Collective on the program's intracommunicator `comm`, which it duplicates once all ranks have come. */
gpucoll_status_t gc_mpi_bootstrap_open(gc_mpi_comm comm, const struct gc_settings *settings,
                                       struct gc_bootstrap **result);

bool gc_bootstrap_is_mpi(const struct gc_bootstrap *bootstrap);

/* A communicator of the same ranks, on which the library sends nothing. */
gc_mpi_comm gc_mpi_bootstrap_lend(const struct gc_bootstrap *bootstrap);

/* Collective, straight after an agreement, since it blocks. Errors on the new communicator return. */
gc_mpi_comm gc_team_make_mpi_comm(const struct gc_team *team);

/* Free it, unless there has been a fault. */
void gc_team_free_mpi_comm(gc_mpi_comm comm, const struct gc_fault *fault);

#endif
