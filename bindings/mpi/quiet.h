/* Calls on a communicator of this rank alone, which the program's error handlers and messages never meet. */
#ifndef GM_QUIET_H
#define GM_QUIET_H

#include "bindings/mpi/call.h"

/* At the end of MPI_Init, and at MPI_Finalize before MPI's part. */
void gm_quiet_begin(void);
void gm_quiet_end(void);

/* Whether MPI would refuse to send it, as when it is not committed. */
bool gm_type_is_refused(MPI_Datatype type);

/*
 * A taken collective can tell the program that its buffered sends were received without MPI having looked, and Open MPI
 * does not look before it finds the attached buffer full. So these have it look: before such a send is made or
 * prepared, and from then on before any request is started.
 */
void gm_note_buffered_send(void);
void gm_note_start(void);

#endif
