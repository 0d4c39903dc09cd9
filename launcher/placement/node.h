/* One machine as a job sees it: its topology, and the GPUs that the job may use. */
#ifndef GC_PLACEMENT_NODE_H
#define GC_PLACEMENT_NODE_H

#include "launcher/common/strings.h"
#include "launcher/placement/gpus.h"

struct gc_node {
    struct gc_topology topology;
    struct gc_devices devices;
};

struct gc_node_request {
    const char *topology;               /* an hwloc file, or NULL for this machine */
    const char *gpus;                   /* --gpus, or NULL */
    const struct gc_strings *variables; /* each NAME=VALUE, which the ranks get on top of our environment */
    bool mps, dry_run;
    bool remote; /* it stands for another host, which our CUDA_VISIBLE_DEVICES does not reach */
};

/* After a failure there is nothing to free. */
gpucoll_status_t gc_node_load(struct gc_node *node, const struct gc_node_request *options);

/* One for each GPU, or for each core where there is none. */
int gc_node_slots(const struct gc_node *node);

/* How many GPUs each rank sees. */
int gc_node_visible_gpus(const struct gc_node *node, bool isolate);

void gc_node_free(struct gc_node *node);

#endif
