/*
 * Open MPI reads all of a large message into a contiguous receive buffer, even if that is too short. A program's device
 * buffer would come to no harm that way, so neither may the memory around our copy of it.
 */
#ifndef GM_OVERRUN_H
#define GM_OVERRUN_H

#include "bindings/mpi/piece.h"

/* The size of block that a receive of `bytes` needs. */
size_t gm_overrun_room(size_t bytes);

/*
 * Set `*type` to one of which a receive into `block` must take one element, or to MPI_DATATYPE_NULL if any will do.
 * It may be longer than the program's buffer. The caller frees it if `*is_new`. Returns an MPI code.
 */
int gm_overrun_type(const struct gm_block *block, MPI_Datatype *type, bool *is_new);

#endif
