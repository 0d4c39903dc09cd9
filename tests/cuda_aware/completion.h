/* Every way to complete requests. */
#ifndef CUDA_AWARE_COMPLETION_H
#define CUDA_AWARE_COMPLETION_H

#include "tests/cuda_aware/operand.h"

enum { MAX_PENDING = 16 };

/* MPICH leaves a persistent request with MPI_PROC_NULL inactive when it is started. */
enum { CAN_START_WITH_NO_PEER = !ON_MPICH };

struct pending {
    MPI_Request request; /* may be null */
    bool persistent;
    struct operand *operands[2]; /* those that are not NULL are taken back as soon as the request is complete */
    bool has_status;
    MPI_Status status;
};

/* Complete them in a drawn way, with a null and an inactive request among them. */
void complete(struct pending *const *pending, int count);

#endif
