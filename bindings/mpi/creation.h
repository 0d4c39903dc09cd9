/*
 * When gpucoll may make MPI communicators of its own.
 *
 * Open MPI makes one communicator at a time in a process. One that the program has begun, by MPI_Comm_idup or on
 * another thread, may wait for a rank that first needs our collective to end. So a set-up begins only where no rank is
 * making one, and the program's threads wait for its end before they begin another.
 */
#ifndef GM_CREATION_H
#define GM_CREATION_H

#include "bindings/mpi/call.h"

/*
 * Collective, once every rank is known to be in this call, so that the program's threads never wait for the program.
 * If it is true, which it is on all ranks or on none, gm_creation_end() must follow.
 */
bool gm_creation_begin(MPI_Comm comm);
void gm_creation_end(void);

#endif
