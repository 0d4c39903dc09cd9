/* Decoding an MPI datatype, by the constructors that made it. */
#ifndef GM_FLATTEN_H
#define GM_FLATTEN_H

#include "bindings/mpi/call.h"
#include "bindings/mpi/typemap.h"

/* Fill `map`, which is empty, and which the caller frees even after a failure. Returns an MPI code. */
int gm_flatten(MPI_Datatype type, struct gm_typemap *map);

/* Whether MPI keeps `type` for ever. */
bool gm_is_predefined(MPI_Datatype type);

#endif
