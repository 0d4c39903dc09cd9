/* What Slurm says of an allocation, in its variables and through scontrol. */
#ifndef GC_HOSTS_SLURM_H
#define GC_HOSTS_SLURM_H

#include "launcher/hosts/hosts.h"

enum { GC_SLURM_UNEVEN = -1 };

/* How the allocation asked for its GPUs. A job step repeats that request unless it makes its own. */
struct gc_slurm_gpus {
    bool not_by_node; /* for the job, a task or a socket, so that a step may get only some of a node's */
    int per_node;     /* what it got: 0 if Slurm did not say, or GC_SLURM_UNEVEN */
    int per_task;     /* 0 if it did not say */
    int tasks_per_gpu;
    bool is_bound; /* the user has chosen which tasks see which */
};

bool gc_slurm_in_allocation(void);

/* The count for node number `node` in a list such as "4(x2),3", or 0 if it has none. */
int gc_slurm_count_at(const char *list, int node);

/* Add the allocation's nodes, with their CPUs, and with their numbers of tasks if it asked for any. */
gpucoll_status_t gc_slurm_add_hosts(struct gc_hosts *hosts);

/* Give `hosts` the GPUs that the allocation has on each. The first asks Slurm's controller for `description`. */
struct gc_slurm_gpus gc_slurm_find_gpus(struct gc_hosts *hosts);
struct gc_slurm_gpus gc_slurm_read_gpus(struct gc_hosts *hosts, char *description);

/* Whether this is task 1 of a step. Under --pty only the first runs what the user types. */
bool gc_slurm_is_second_task(void);

/* In a task: whether Slurm may have shown it other GPUs than its neighbours. */
bool gc_slurm_assigns_gpus(void);

#endif
