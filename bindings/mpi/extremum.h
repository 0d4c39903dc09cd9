/* Minima and maxima for the calls that MPI serves. Its own keep or drop a NaN according to the rank that has it. */
#ifndef GM_EXTREMUM_H
#define GM_EXTREMUM_H

#include "bindings/mpi/types.h"

/* An operation that does what `op` does, keeps any NaN and gives gpucoll's bits; or `op`, if it can hide no NaN. */
MPI_Op gm_extremum_for(MPI_Datatype handle, const struct gm_type *type, MPI_Op op);

void gm_extrema_free(void);

#endif
