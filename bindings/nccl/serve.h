/* Running a group's calls on the communicators that gpucoll serves. */
#ifndef GN_SERVE_H
#define GN_SERVE_H

#include "bindings/nccl/group.h"

/* Run the served batches of the `tuned` communicators, or of the others. It may change their calls. */
ncclResult_t gn_serve(struct gn_batch *batches, size_t count, bool tuned);

#endif
