/* Host copies of a call's device buffers, laid out as those are, so that MPI and gpucoll can both work on them. */
#ifndef GM_HOST_STAGING_H
#define GM_HOST_STAGING_H

#include "bindings/mpi/shape.h"

struct gm_staging {
    struct gm_call call; /* with host buffers alone */
    struct gm_shape shape;
    char *send, *recv; /* what was allocated */
};

/* These return an MPI code, which the error handler has had. Call gm_staging_close() whatever the result. */
int gm_staging_open(struct gm_staging *staging, const struct gm_call *call, const struct gm_shape *shape);
int gm_staging_write_back(const struct gm_staging *staging, const struct gm_shape *shape);

void gm_staging_close(struct gm_staging *staging);

#endif
