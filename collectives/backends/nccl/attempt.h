/*
 * Set-up inside NCCL. When one rank fails there, the others may wait for ever. So a side thread takes each step, while
 * the ranks compare their progress, and abandon the thread together if one has failed or the time limit has passed.
 */
#ifndef GC_NCCL_ATTEMPT_H
#define GC_NCCL_ATTEMPT_H

#include "collectives/backends/nccl/comm.h"
#include "runtime/bootstrap/team.h"

struct gc_nccl_attempt;

typedef gpucoll_status_t gc_nccl_step_fn(struct gc_nccl_attempt *attempt);

/* The first member of all that the steps use, which is on the heap and zeroed but for the first three fields. */
struct gc_nccl_attempt {
    gc_CUcontext context;
    struct gc_nccl_comm *comm; /* that it makes, and that is cancelled with it; or NULL */
    /* After a failure, undo the steps and free it. The side thread calls this if it has been abandoned. */
    void (*discard)(struct gc_nccl_attempt *attempt);

    _Atomic uint32_t progress;
    gc_nccl_step_fn *step;
    char message[GC_MESSAGE_MAX];
};

/* Collective, with the same result on every rank. After a failure, `attempt` is gone. */
gpucoll_status_t gc_nccl_take_step(const struct gc_team *team, struct gc_nccl_attempt *attempt, gc_nccl_step_fn *step);

#endif
