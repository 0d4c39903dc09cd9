/* Host copies of the device buffers of any collective, so that MPI and gpucoll can both work on them. */
#ifndef GM_HOST_STAGING_H
#define GM_HOST_STAGING_H

#include "bindings/mpi/staged_buffer.h"

enum gm_staging_flag {
    GM_NEIGHBORHOOD = 1, /* the blocks belong to the neighbours in the communicator's topology */
    GM_READS_RESULT = 2, /* the call may read its result buffer, or leave some of it unwritten */
};

/* It points into itself, so it stays where it is. */
struct gm_staging {
    struct gm_call call; /* with host buffers alone */
    struct gm_uneven uneven;
    struct gm_staged_buffer send, recv;
};

/* This returns an MPI code, which the error handler has had. Call gm_staging_close() whatever the result. */
int gm_staging_open(struct gm_staging *staging, const struct gm_call *call, unsigned flags);

static inline bool gm_staging_has_copies(const struct gm_staging *staging)
{
    return staging->send.part_count || staging->recv.part_count;
}

/* Write the result back if MPI's `code` is success, and close. Returns an MPI code, which the error handler has had. */
int gm_staging_end(struct gm_staging *staging, int code);

void gm_staging_close(struct gm_staging *staging);

#endif
