/* Waiting for the ranks of a communicator that does not exist yet, and so has no watchdog. */
#ifndef GC_ROLL_CALL_H
#define GC_ROLL_CALL_H

#include <mpi.h>

#include "runtime/settings.h"

/* Collective. Return once every rank of `mpi` has come, naming those that keep the others waiting. */
gpucoll_status_t gc_roll_call(MPI_Comm mpi, const struct gc_settings *settings);

#endif
