/* Some GPUs of this host, the links between them, and the driver: all that the peer kernels' behaviour rests on. */
#ifndef GC_CUDA_NODE_H
#define GC_CUDA_NODE_H

#include "runtime/cuda/loader.h"

enum { GC_NODE_GPUS = 64, GC_NODE_TEXT = 96 };

/* Its strings are padded with zeros, so that equal nodes have equal bytes. */
struct gc_node_gpus {
    char driver[GC_NODE_TEXT]; /* "580.65.06 for CUDA 13.0" */
    int count;
    struct gc_node_gpu {
        char name[GC_NODE_TEXT], bus_id[GC_NODE_TEXT];
        int links[GC_NODE_GPUS]; /* to each GPU, CUDA's rank of the link's performance; 0 to itself */
    } gpus[GC_NODE_GPUS];
};

/*
 * Fill a zeroed `node` with the GPUs that have these `uuids`, of which several may be equal.
 * GPUCOLL_ERR_UNAVAILABLE unless this process sees them all, and each pair has peer access with native atomics.
 */
gpucoll_status_t gc_node_gpus_describe(struct gc_node_gpus *node, const gc_CUuuid *uuids, int count);

/*
 * GPUCOLL_ERR_UNAVAILABLE, with the first difference, unless `part` has the driver of `whole` and some of its GPUs, in
 * any order, with the same links. A GPU is known by its model and its slot, so nodes that are built alike match.
 */
gpucoll_status_t gc_node_gpus_match(const struct gc_node_gpus *part, const struct gc_node_gpus *whole);

#endif
