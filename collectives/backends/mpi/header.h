/*
 * The first step of every collective over MPI: an all-reduce of the call's signature, which carries the data of a small
 * all-reduce too. MPI's own collectives overrun buffers or return wrong values when ranks disagree. Here every receive
 * has room for the longest header, and the program's buffer is written only once all signatures have proved equal.
 *
 * It goes by recursive doubling, on messages. So it never blocks, and a fault can cancel it.
 */
#ifndef GC_MPI_HEADER_H
#define GC_MPI_HEADER_H

#include "collectives/backends/engine.h"

struct gc_mpi_header;

/* Collective: NULL on every rank if memory has run out. */
struct gc_mpi_header *gc_mpi_header_open(const struct gc_team *team);
void gc_mpi_header_close(struct gc_mpi_header *self);

/*
 * Run a barrier, or an all-reduce of at most GC_CARRIED_BYTES. `delegated` says whether any rank's thread must leave
 * its MPI calls to the program's, in which case none may use a blocking collective for the rest of the call.
 */
gpucoll_status_t gc_mpi_header_run(struct gc_mpi_header *self, const struct gc_call *call, bool *delegated);

#endif
