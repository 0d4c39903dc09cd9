/* Running a call in gpucoll, which takes dense, aligned arrays that overlap in its own way or not at all. */
#ifndef GM_PLAIN_H
#define GM_PLAIN_H

#include "bindings/mpi/shape.h"

/* Set the type, op and root of `plain`, for the host. False if gpucoll has no such reduction. */
bool gm_plain_translate(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain);

/* Whether gpucoll can work on this rank's buffers as they are. */
bool gm_plain_fits(const struct gm_call *call, const struct gm_shape *shape);

/* Point `plain` at buffers that fit. An uneven call fills its tables, if it has been given any. */
void gm_plain_aim(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain);

/* Run a call that is aimed, and wait for it. Returns an MPI code. */
int gm_plain_run(const struct gm_call *call, const struct gm_plain_call *plain);

/* Aim and run, whatever the host buffers of `shape` are like: those that do not fit go through packed copies. */
int gm_plain_run_packed(const struct gm_call *call, const struct gm_shape *shape, struct gm_plain_call *plain);

/* The MPI code for what gpucoll returned during `call`, which the error handler has had. */
int gm_plain_outcome(const struct gm_call *call, gpucoll_status_t status);

#endif
