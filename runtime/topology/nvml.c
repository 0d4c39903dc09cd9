#include "runtime/topology/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NVML_SUCCESS = 0, NVML_CLOCK_SM = 1 };

typedef struct nvmlDevice_st *nvml_device;

struct nvml_pci_info {
    char legacy_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *);
    int (*handle)(unsigned, nvml_device *);
    int (*uuid)(nvml_device, char *, unsigned);
    int (*pci_info)(nvml_device, struct nvml_pci_info *);
    int (*name)(nvml_device, char *, unsigned);
    /* An old driver may lack the rest. */
    int (*slice_limit)(nvml_device, unsigned *);
    int (*slice)(nvml_device, unsigned, nvml_device *);
    int (*cores)(nvml_device, unsigned *);
    int (*max_clock)(nvml_device, int, unsigned *);
};

static bool find_functions(void *library, struct nvml *nvml)
{
    *nvml = (struct nvml){
        .init = dlsym(library, "nvmlInit_v2"),
        .shutdown = dlsym(library, "nvmlShutdown"),
        .count = dlsym(library, "nvmlDeviceGetCount_v2"),
        .handle = dlsym(library, "nvmlDeviceGetHandleByIndex_v2"),
        .uuid = dlsym(library, "nvmlDeviceGetUUID"),
        .pci_info = dlsym(library, "nvmlDeviceGetPciInfo_v3"),
        .name = dlsym(library, "nvmlDeviceGetName"),
        .slice_limit = dlsym(library, "nvmlDeviceGetMaxMigDeviceCount"),
        .slice = dlsym(library, "nvmlDeviceGetMigDeviceHandleByIndex"),
        .cores = dlsym(library, "nvmlDeviceGetNumGpuCores"),
        .max_clock = dlsym(library, "nvmlDeviceGetMaxClockInfo"),
    };
    return nvml->init && nvml->shutdown && nvml->count && nvml->handle && nvml->uuid && nvml->pci_info && nvml->name;
}

static void list_slices(const struct nvml *nvml, nvml_device device, struct gc_gpu *gpu)
{
    unsigned limit = 0;

    if (!nvml->slice_limit || !nvml->slice || nvml->slice_limit(device, &limit) != NVML_SUCCESS)
        return;
    for (unsigned i = 0; i < limit && gpu->slice_count < GC_GPU_SLICES_MAX; i++) {
        nvml_device slice = NULL;

        if (nvml->slice(device, i, &slice) == NVML_SUCCESS &&
            nvml->uuid(slice, gpu->slices[gpu->slice_count], GC_GPU_TEXT_MAX) == NVML_SUCCESS)
            gpu->slice_count++;
    }
}

static void describe(const struct nvml *nvml, nvml_device device, struct gc_gpu *gpu)
{
    struct nvml_pci_info pci = {0};
    unsigned cores = 0;
    unsigned clock = 0;

    if (nvml->uuid(device, gpu->uuid, sizeof gpu->uuid) != NVML_SUCCESS)
        gpu->uuid[0] = '\0';
    if (nvml->name(device, gpu->name, sizeof gpu->name) != NVML_SUCCESS)
        gpu->name[0] = '\0';
    if (nvml->pci_info(device, &pci) == NVML_SUCCESS) {
        const char *function = strrchr(pci.bus_id, '.');

        snprintf(gpu->pci, sizeof gpu->pci, "%04x:%02x:%02x.%.1s", pci.domain, pci.bus, pci.device,
                 function ? function + 1 : "0");
    }
    if (nvml->cores && nvml->max_clock && nvml->cores(device, &cores) == NVML_SUCCESS &&
        nvml->max_clock(device, NVML_CLOCK_SM, &clock) == NVML_SUCCESS)
        gpu->speed = (unsigned long)cores * clock;
    list_slices(nvml, device, gpu);
}

static bool list_gpus(const struct nvml *nvml, struct gc_topology *topology)
{
    unsigned count = 0;

    if (nvml->count(&count) != NVML_SUCCESS)
        return false;
    topology->gpus = calloc(count + 1, sizeof *topology->gpus);
    if (!topology->gpus)
        return false;
    for (unsigned i = 0; i < count; i++) {
        nvml_device device = NULL;

        /* The count includes GPUs that a cgroup denies us, which CUDA does not number either. */
        if (nvml->handle(i, &device) == NVML_SUCCESS)
            describe(nvml, device, &topology->gpus[topology->gpu_count++]);
    }
    return true;
}

bool gc_nvml_list_gpus(struct gc_topology *topology)
{
    /* Never closed: some drivers leave a thread running in it. */
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL);
    struct nvml nvml;
    bool listed;

    if (!library || !find_functions(library, &nvml) || nvml.init() != NVML_SUCCESS)
        return false;
    listed = list_gpus(&nvml, topology);
    nvml.shutdown();
    return listed;
}
