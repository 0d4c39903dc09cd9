/* Running a group's calls on the communicators that gpucoll serves. */
#ifndef GN_SERVE_H
#define GN_SERVE_H

#include "bindings/nccl/group.h"

/* It passes over the batches that are watched, and may change the calls of the rest. */
ncclResult_t gn_serve(struct gn_batch *batches, size_t count);

#endif
