#include "runtime/cuda/node.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "runtime/base/error.h"

/* CUDA has no call for the driver's release, but the name of its library ends in that. */
static void name_driver(char name[static GC_NODE_TEXT])
{
    char path[PATH_MAX];
    const char *suffix = realpath(gc_cuda.path, path) ? strstr(basename(path), ".so.") : NULL;

    snprintf(name, GC_NODE_TEXT, "%.32s for CUDA %s", suffix ? suffix + strlen(".so.") : "unknown",
             gc_cuda.version_text);
}

static gpucoll_status_t find_device(const gc_CUuuid *uuid, int *device)
{
    for (int ordinal = 0; ordinal < gc_cuda.device_count; ordinal++) {
        gc_CUuuid found;
        gpucoll_status_t status = GC_CU(cuDeviceGet, device, ordinal);

        if (!status)
            status = GC_CU(cuDeviceGetUuid, &found, *device);
        if (status || memcmp(&found, uuid, sizeof found) == 0)
            return status;
    }
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "a rank cannot see the GPU of another.\n"
                                            "Give all ranks the same CUDA_VISIBLE_DEVICES, as gpurun does.");
}

static gpucoll_status_t describe_gpu(struct gc_node_gpu *gpu, int device)
{
    char name[GC_NODE_TEXT], bus_id[GC_NODE_TEXT];
    gpucoll_status_t status = GC_CU(cuDeviceGetName, name, sizeof name, device);

    if (!status)
        status = GC_CU(cuDeviceGetPCIBusId, bus_id, sizeof bus_id, device);
    if (status)
        return status;
    snprintf(gpu->name, sizeof gpu->name, "%s", name);
    snprintf(gpu->bus_id, sizeof gpu->bus_id, "%s", bus_id);
    return GPUCOLL_OK;
}

/* Only with native atomics does CUDA promise that a store to a peer arrives whole, and in the order of its fences. */
static gpucoll_status_t describe_link(struct gc_node_gpus *node, const int *devices, int from, int to)
{
    int has_access = 0, has_atomics = 0;
    gpucoll_status_t status = GC_CU(cuDeviceGetP2PAttribute, &has_access, GC_CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED,
                                    devices[from], devices[to]);

    if (!status && has_access)
        status = GC_CU(cuDeviceGetP2PAttribute, &has_atomics, GC_CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED,
                       devices[from], devices[to]);
    if (status)
        return status;
    if (!has_atomics)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "GPU %s has no %s GPU %s.\nUse GPUs that NVLink joins, or leave these to NCCL.",
                       node->gpus[from].bus_id, has_access ? "native atomics on its link to" : "peer access to",
                       node->gpus[to].bus_id);
    return GC_CU(cuDeviceGetP2PAttribute, &node->gpus[from].links[to], GC_CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK,
                 devices[from], devices[to]);
}

gpucoll_status_t gc_node_gpus_describe(struct gc_node_gpus *node, const gc_CUuuid *uuids, int count)
{
    gpucoll_status_t status = GPUCOLL_OK;
    int devices[GC_NODE_GPUS];

    if (count > GC_NODE_GPUS)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "there are %d GPUs, and the limit is %d.\nLeave them to NCCL.", count,
                       GC_NODE_GPUS);
    name_driver(node->driver);
    node->count = count;
    for (int i = 0; !status && i < count; i++)
        if ((status = find_device(&uuids[i], &devices[i])) == GPUCOLL_OK)
            status = describe_gpu(&node->gpus[i], devices[i]);
    for (int from = 0; !status && from < count; from++)
        for (int to = 0; !status && to < count; to++)
            if (devices[from] != devices[to])
                status = describe_link(node, devices, from, to);
    return status;
}

/* The first GPU of `node` that is like `gpu`, and has no bit in `taken`; or -1. */
static int find_gpu(const struct gc_node_gpus *node, const struct gc_node_gpu *gpu, uint64_t taken)
{
    for (int i = 0; i < node->count; i++)
        if (!(taken >> i & 1) && strcmp(node->gpus[i].name, gpu->name) == 0 &&
            strcasecmp(node->gpus[i].bus_id, gpu->bus_id) == 0)
            return i;
    return -1;
}

gpucoll_status_t gc_node_gpus_match(const struct gc_node_gpus *part, const struct gc_node_gpus *whole)
{
    int places[GC_NODE_GPUS];
    uint64_t taken = 0;

    if (strcmp(part->driver, whole->driver) != 0)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "it is from driver %s, and this is %s.", whole->driver, part->driver);
    for (int i = 0; i < part->count; i++) {
        places[i] = find_gpu(whole, &part->gpus[i], taken);
        if (places[i] < 0)
            return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "it is from other GPUs, and lacks the %s at %s.",
                           part->gpus[i].name, part->gpus[i].bus_id);
        taken |= UINT64_C(1) << places[i];
    }
    for (int from = 0; from < part->count; from++)
        for (int to = 0; to < part->count; to++)
            if (part->gpus[from].links[to] != whole->gpus[places[from]].links[places[to]])
                return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                               "it is from another topology, with a different link from GPU %s to GPU %s.",
                               part->gpus[from].bus_id, part->gpus[to].bus_id);
    return GPUCOLL_OK;
}
