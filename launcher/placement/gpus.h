/* Which of a node's GPUs a job uses, and in what order: what CUDA would decide, without starting it. */
#ifndef GC_PLACEMENT_GPUS_H
#define GC_PLACEMENT_GPUS_H

#include "runtime/topology/topology.h"

/* One device, as CUDA counts them: a GPU, or a MIG slice of one. */
struct gc_device {
    const struct gc_gpu *gpu;   /* NULL for a slice whose GPU cannot be told */
    char name[GC_GPU_TEXT_MAX]; /* its entry in CUDA_VISIBLE_DEVICES */
};

struct gc_devices {
    struct gc_device *items; /* the caller frees it */
    int count;
    bool sliced;       /* some are MIG slices */
    bool by_pci_index; /* some names are indexes that need CUDA_DEVICE_ORDER=PCI_BUS_ID */
    char warning[256]; /* empty, unless the request leaves GPUs out by what looks like a mistake */
};

struct gc_device_request {
    const char *visible; /* CUDA_VISIBLE_DEVICES, or NULL */
    const char *order;   /* CUDA_DEVICE_ORDER, or NULL */
    const char *list;    /* --gpus, or NULL */
    bool uuids;          /* name devices by UUID, even those that `visible` names by index */
};

/* Whether `visible` has a UUID that is not known to be one of this machine's. */
bool gc_devices_are_foreign(const struct gc_topology *topology, const char *visible);

/* Only a bad `list` fails, and leaves nothing to free. A bad `visible` hides GPUs, as it does from CUDA. */
gpucoll_status_t gc_devices_select(struct gc_devices *devices, const struct gc_topology *topology,
                                   const struct gc_device_request *request);

#endif
