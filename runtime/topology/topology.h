/* A machine's processors, GPUs and NICs: this one's, or those of an hwloc XML file. CUDA is never initialised. */
#ifndef GC_TOPOLOGY_H
#define GC_TOPOLOGY_H

#include <hwloc.h>
#include <stdbool.h>

#include "runtime/base/error.h"

enum { GC_GPU_TEXT_MAX = 96, GC_GPU_SLICES_MAX = 16 };

struct gc_gpu {
    char pci[32];               /* "0004:04:00.0"; empty if the driver withholds it */
    char uuid[GC_GPU_TEXT_MAX]; /* "GPU-..."; empty if unknown */
    char name[GC_GPU_TEXT_MAX]; /* the model; empty if unknown */
    hwloc_obj_t device;         /* NULL if the PCI tree lacks it, as in some virtual machines */
    unsigned long speed;        /* cores times clock, for comparing models; 0 if unknown */
    int slice_count;            /* its MIG devices */
    char slices[GC_GPU_SLICES_MAX][GC_GPU_TEXT_MAX];
};

struct gc_nic {
    const char *name;   /* "mlx5_0" */
    hwloc_obj_t device; /* what it hangs from: its PCI device, as a rule */
};

struct gc_topology {
    hwloc_topology_t tree;
    hwloc_bitmap_t allowed; /* the CPUs that cgroups and the inherited binding leave us; never empty */
    struct gc_gpu *gpus;    /* by PCI bus id, whatever CUDA_VISIBLE_DEVICES says */
    int gpu_count;
    struct gc_nic *nics; /* by name: the RDMA devices, or the network interfaces where there are none */
    int nic_count;
};

/*
 * Describe the machine in the file `xml`, or this one if that is NULL. Without `with_nics`, a machine that has no GPU
 * is spared the slow walk of its PCI tree. After a failure there is nothing to free.
 */
gpucoll_status_t gc_topology_load(struct gc_topology *topology, const char *xml, bool with_nics);

void gc_topology_free(struct gc_topology *topology);

/* The package, group or machine that `device` is attached to; the whole machine for NULL. It may have no CPU. */
hwloc_obj_t gc_topology_home(const struct gc_topology *topology, hwloc_obj_t device);

/* The number of edges between two objects of one tree, I/O objects included. */
int gc_topology_hops(hwloc_obj_t a, hwloc_obj_t b);

#endif
