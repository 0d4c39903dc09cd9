/*
 * The nodes that a job shows to its program. torchrun calls the ranks of a node a group, and so do we, since a group
 * need not be a whole host: scripts use LOCAL_RANK as the index of a GPU, so under --accelerate-nccl no group is larger
 * than the number of GPUs that its ranks see.
 */
#ifndef GC_JOB_GROUPS_H
#define GC_JOB_GROUPS_H

#include "launcher/hosts/hosts.h"

struct gc_group {
    int index, count; /* among the job's groups */
};

/* The size of each but the last group on a host with `ranks`. With `gpus` of 0, the host is one group. */
int gc_group_size(int ranks, int gpus);

/* The sizes of the groups in order of rank, where "2x3,1" is 2, 2, 2 and 1. The caller frees it. */
char *gc_groups_list(const struct gc_hosts *hosts, bool split);

/* The group of `rank` in such a list. */
struct gc_group gc_groups_find(const char *list, int rank);

/* Tell the user if splitting makes more groups than hosts. */
void gc_groups_announce(const struct gc_hosts *hosts);

#endif
