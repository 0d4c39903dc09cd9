/* The GPUs that the driver lets this process use, asked of NVML, which needs no CUDA context. */
#ifndef GC_TOPOLOGY_NVML_H
#define GC_TOPOLOGY_NVML_H

#include "runtime/topology/topology.h"

/* Fill `topology->gpus`, but for their place in the tree. False if there is no NVML, or it does not work. */
bool gc_nvml_list_gpus(struct gc_topology *topology);

#endif
