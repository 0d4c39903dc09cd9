/* Whether the MPI under us takes device buffers itself. */
#ifndef GM_AWARE_H
#define GM_AWARE_H

#include <stdbool.h>

/* It is worked out once, after MPI has started, and is then cheap. It never starts CUDA. */
bool gm_mpi_is_cuda_aware(void);

#endif
