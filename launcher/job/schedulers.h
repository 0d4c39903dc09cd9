/* What Slurm's variables say. */
#ifndef GC_JOB_SCHEDULERS_H
#define GC_JOB_SCHEDULERS_H

#include "launcher/job/hosts.h"

bool gc_slurm_in_allocation(void);

/* The count for node number `node` in a list such as "4(x2),3", or 0 if it has none. */
int gc_slurm_count_at(const char *list, int node);

/* Add the allocation's nodes, with their numbers of tasks if it asked for any. */
gpucoll_status_t gc_slurm_add_hosts(struct gc_hosts *hosts);

/* In a task: whether Slurm may have shown it other GPUs than its neighbours. */
bool gc_slurm_assigns_gpus(void);

#endif
