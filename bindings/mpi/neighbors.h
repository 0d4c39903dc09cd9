/* The ranks that the blocks of a neighbourhood collective come from and go to. */
#ifndef GM_NEIGHBORS_H
#define GM_NEIGHBORS_H

#include "bindings/mpi/call.h"

/* Any of them may be MPI_PROC_NULL. */
struct gm_neighbors {
    int source_count, target_count;
    int *sources, *targets; /* free `sources` alone */
};

/* There are none if `comm` has no topology. False if there is no memory. */
bool gm_neighbors_of(MPI_Comm comm, struct gm_neighbors *neighbors);

#endif
