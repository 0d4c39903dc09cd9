/* Running a call in gpucoll, which takes dense, aligned arrays that overlap in its own way or not at all. */
#ifndef GM_PLAIN_H
#define GM_PLAIN_H

#include "bindings/mpi/shape.h"

/* Whether gpucoll can work on this rank's buffers as they are. `plain` has its type. */
bool gm_plain_fits(const struct gm_call *call, const struct gm_shape *shape, const struct gm_plain_call *plain);

/* Run a call whose buffers fit, and wait for it. Returns an MPI code. */
int gm_plain_run(const struct gm_call *call, const struct gm_plain_call *plain);

/* The same for the host buffers of `shape`, whatever they are like: those that do not fit go through packed copies. */
int gm_plain_run_packed(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain);

#endif
