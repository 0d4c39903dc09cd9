/* Host copies of a call's device buffers, laid out as those are, so that MPI and gpucoll can both work on them. */
#ifndef GM_MIRROR_H
#define GM_MIRROR_H

#include "bindings/mpi/shape.h"

struct gm_mirror {
    struct gm_call call; /* with host buffers alone */
    struct gm_shape shape;
    char *send, *recv; /* what was allocated */
};

/* These return an MPI code, which the error handler has had. Close the mirror whatever the result. */
int gm_mirror_open(struct gm_mirror *mirror, const struct gm_call *call, const struct gm_shape *shape);
int gm_mirror_write_back(const struct gm_mirror *mirror, const struct gm_shape *shape);

void gm_mirror_close(struct gm_mirror *mirror);

#endif
