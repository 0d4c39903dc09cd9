/* One machine as a job sees it: its topology, and the GPUs that the job may use. */
#ifndef GC_NODE_H
#define GC_NODE_H

#include "launcher/gpus.h"
#include "launcher/options.h"

struct gc_node {
    struct gc_topology topology;
    struct gc_devices devices;
};

/*
 * This machine, or the one in --topology. With `remote`, it stands for another host, which our CUDA_VISIBLE_DEVICES
 * does not reach. After a failure there is nothing to free.
 */
gpucoll_status_t gc_node_load(struct gc_node *node, const struct gc_options *options, bool remote);

/* One for each GPU, or for each core where there is none. */
int gc_node_slots(const struct gc_node *node);

void gc_node_free(struct gc_node *node);

#endif
