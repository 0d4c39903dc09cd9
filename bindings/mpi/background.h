/*
 * The non-blocking collectives that gpucoll takes. MPI lets a rank block in any call while its peers wait for one, so
 * they run in order on a thread of their pool entry, or on a thread that waits for one before that has begun. Neither
 * calls MPI for them. The program gets a generalized request, which its own waits and tests complete.
 */
#ifndef GM_BACKGROUND_H
#define GM_BACKGROUND_H

#include "bindings/mpi/call.h"

/* False, on all ranks or on none, if the call is MPI's. Otherwise `*code` is what to return. */
bool gm_background_take(const struct gm_call *call, gpucoll_site_t site, MPI_Request *handle, int *code);

#endif
