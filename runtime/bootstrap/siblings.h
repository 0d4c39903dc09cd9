/* Siblings: ranks that share a process and its context, as well as a GPU. Only NCCL's rules allow them. */
#ifndef GC_BOOTSTRAP_SIBLINGS_H
#define GC_BOOTSTRAP_SIBLINGS_H

#include "runtime/bootstrap/team.h"

struct gc_siblings {
    int count;      /* of this rank's */
    uint64_t ranks; /* a bit for each of them that is among the first 64 */
    bool exist;     /* some rank of the team has one */
};

/* Collective, with the same status on all ranks. */
gpucoll_status_t gc_siblings_find(const struct gc_team *team, struct gc_siblings *siblings);

/* The same. GPUCOLL_ERR_UNAVAILABLE if two ranks share a process, whatever their GPUs. */
gpucoll_status_t gc_check_own_processes(const struct gc_team *team);

#endif
