/* Reductions with the bits that gpucoll gives, for which MPI's collectives on the program's communicator move the data.
 */
#ifndef GM_RANK_ORDER_H
#define GM_RANK_ORDER_H

#include "bindings/mpi/shape.h"

/* Any reduction of a dense type in host memory. Returns an MPI code, which the error handler has had. */
int gm_reduce_in_rank_order(const struct gm_call *call, const struct gm_shape *shape);

#endif
