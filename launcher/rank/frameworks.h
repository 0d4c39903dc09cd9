/* The variables from which PyTorch, JAX and their like learn a rank's number, its GPU, and where to meet the others. */
#ifndef GC_RANK_FRAMEWORKS_H
#define GC_RANK_FRAMEWORKS_H

#include "launcher/job/rank_command.h"

struct gc_rank_gpus {
    int visible; /* how many this rank sees */
    int sharers; /* the ranks on its own, itself included; 0 if it has none */
};

/* Set them in this process's environment, for the program to inherit. */
void gc_frameworks_set_variables(const struct gc_rank_role *role, const struct gc_identity *identity,
                                 struct gc_rank_gpus gpus, bool accelerate_nccl);

#endif
