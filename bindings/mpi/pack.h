/* Running a call in gpucoll, which takes dense, aligned arrays that overlap in its own way or not at all. */
#ifndef GM_PACK_H
#define GM_PACK_H

#include "bindings/mpi/shape.h"

/* Set the type, op and root of `native`, for the host. False if gpucoll has no such reduction. */
bool gm_native_translate(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native);

/* Whether gpucoll can work on this rank's buffers as they are. */
bool gm_native_fits(const struct gm_call *call, const struct gm_shape *shape);

/* Point `native` at buffers that fit. An uneven call fills its tables, if it has been given any. */
void gm_native_set_buffers(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native);

/* Run a call whose buffers are set, and wait for it. The second returns an MPI code, as gm_mpi_code() does. */
gpucoll_status_t gm_native_call(const struct gm_call *call, const struct gm_native_call *native);
int gm_native_run(const struct gm_call *call, const struct gm_native_call *native);

/* Set the buffers and run. Host buffers of `shape` that do not fit go through packed copies. */
int gm_native_run_packed(const struct gm_call *call, const struct gm_shape *shape, struct gm_native_call *native);

/* The MPI code for what gpucoll returned during `call`. The second gives it to the error handler too. */
int gm_error_of(const struct gm_call *call, gpucoll_status_t status);
int gm_mpi_code(const struct gm_call *call, gpucoll_status_t status);

#endif
