/* Ways for rank 0 to wait in MPI until rank 1 has made the same call. Every rank must make it. */
#ifndef CUDA_AWARE_BLOCKERS_H
#define CUDA_AWARE_BLOCKERS_H

#include "tests/cuda_aware/program.h"

struct blocker {
    const char *name;
    void (*call)(MPI_Comm comm); /* a duplicate of MPI_COMM_WORLD */
};

/* The last has no name. */
extern const struct blocker blockers[];

#endif
