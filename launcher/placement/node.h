/* One machine as a job sees it: its topology, and the GPUs that the job may use. */
#ifndef GC_PLACEMENT_NODE_H
#define GC_PLACEMENT_NODE_H

#include "launcher/common/strings.h"
#include "launcher/placement/gpus.h"

struct gc_node {
    struct gc_topology topology;
    struct gc_devices all;     /* of the job */
    struct gc_devices devices; /* those that ranks are placed by: all, or the first of each rank's */
    int visible;               /* how many each rank sees */
    int cpu_quota;             /* as from gc_cpu_quota() */
};

struct gc_node_request {
    const char *topology;               /* an hwloc file, or NULL for this machine */
    const char *gpus;                   /* --gpus, or NULL */
    int gpus_per_rank;                  /* 0: each rank sees all */
    const struct gc_strings *variables; /* each NAME=VALUE, which the ranks get on top of our environment */
    bool mps, dry_run;
    bool remote; /* it stands for another host, which our CUDA_VISIBLE_DEVICES does not reach */
};

/* After a failure there is nothing to free. */
gpucoll_status_t gc_node_load(struct gc_node *node, const struct gc_node_request *options);

/* One for each GPU, or for each core that the quota allows where there is none. */
int gc_node_slots(const struct gc_node *node);

/* Those of `all` that a rank sees. They are still the node's. */
struct gc_devices gc_node_shown_to(const struct gc_node *node, int local_rank);

void gc_node_free(struct gc_node *node);

#endif
