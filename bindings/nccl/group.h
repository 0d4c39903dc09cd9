/*
 * A thread's group. Every call and every making of a communicator passes through one, if only one of its own.
 *
 * The real NCCL gets its calls at once, inside a group of its own, and so checks them. The rest wait for the end.
 */
#ifndef GN_GROUP_H
#define GN_GROUP_H

#include "bindings/nccl/call.h"
#include "bindings/nccl/create.h"

/* The calls of a group on one communicator, which the group holds. One that is tuned may have two. */
struct gn_batch {
    ncclComm_t comm;
    bool is_served;
    struct gn_call *calls;
    size_t count, room;
};

ncclResult_t gn_submit(struct gn_call *call);

/* It takes over `job`, which is NULL if making it has failed with `result`. */
ncclResult_t gn_submit_job(struct gn_job *job, ncclResult_t result);

/* Before any call of the real NCCL: load it, and open its group if this thread is in one. */
void gn_group_open_real(void);

#endif
