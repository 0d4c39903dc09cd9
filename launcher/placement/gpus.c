#include "launcher/placement/gpus.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "launcher/common/strings.h"

static bool is_prefix(const char *prefix, const char *uuid)
{
    return *prefix && strncasecmp(prefix, uuid, strlen(prefix)) == 0;
}

static void add_device(struct gc_devices *devices, const struct gc_gpu *gpu, const char *name)
{
    devices->items = gc_check_alloc(reallocarray(devices->items, (size_t)devices->count + 1, sizeof *devices->items));
    devices->items[devices->count].gpu = gpu;
    snprintf(devices->items[devices->count++].name, GC_GPU_TEXT_MAX, "%s", name);
    devices->sliced |= gc_starts_with(name, "MIG-");
}

/* The GPU with CUDA ordinal `index` when none is hidden, or NULL. Equals keep their PCI order. */
static const struct gc_gpu *gpu_at(const struct gc_topology *topology, long index, bool fastest_first)
{
    int fastest = 0;

    if (index < 0 || index >= topology->gpu_count)
        return NULL;
    for (int i = 1; fastest_first && i < topology->gpu_count; i++)
        if (topology->gpus[i].speed > topology->gpus[fastest].speed)
            fastest = i;
    /* CUDA promises only that the fastest comes first. */
    if (index == 0)
        return &topology->gpus[fastest];
    return &topology->gpus[index <= fastest ? index - 1 : index];
}

static void add_all(struct gc_devices *devices, const struct gc_topology *topology, bool fastest_first)
{
    for (int i = 0; i < topology->gpu_count; i++) {
        const struct gc_gpu *gpu = gpu_at(topology, i, fastest_first);
        char index[16];

        for (int slice = 0; slice < gpu->slice_count; slice++)
            add_device(devices, gpu, gpu->slices[slice]);
        if (gpu->slice_count > 0)
            continue;
        snprintf(index, sizeof index, "%d", (int)(gpu - topology->gpus));
        add_device(devices, gpu, gpu->uuid[0] ? gpu->uuid : index);
        devices->by_pci_index |= !gpu->uuid[0];
    }
}

/* The one GPU whose UUID starts with `prefix`, or NULL. */
static const struct gc_gpu *gpu_by_uuid(const struct gc_topology *topology, const char *prefix)
{
    const struct gc_gpu *found = NULL;

    for (const struct gc_gpu *gpu = topology->gpus; gpu < topology->gpus + topology->gpu_count; gpu++) {
        if (!is_prefix(prefix, gpu->uuid))
            continue;
        if (found)
            return NULL;
        found = gpu;
    }
    return found;
}

/* The GPU that holds the slice "MIG-<uuid>" or "MIG-GPU-<uuid>/1/0", or NULL. */
static const struct gc_gpu *gpu_by_slice(const struct gc_topology *topology, const char *entry)
{
    char parent[GC_GPU_TEXT_MAX];

    for (const struct gc_gpu *gpu = topology->gpus; gpu < topology->gpus + topology->gpu_count; gpu++)
        for (int slice = 0; slice < gpu->slice_count; slice++)
            if (is_prefix(entry, gpu->slices[slice]))
                return gpu;
    entry += strlen("MIG-");
    snprintf(parent, sizeof parent, "%.*s", (int)strcspn(entry, "/"), entry);
    return gpu_by_uuid(topology, parent);
}

static bool lists_slices(const struct gc_topology *topology)
{
    for (int i = 0; i < topology->gpu_count; i++)
        if (topology->gpus[i].slice_count > 0)
            return true;
    return false;
}

/* Add one entry of CUDA_VISIBLE_DEVICES. False if CUDA would end the list at it. */
static bool add_entry(struct gc_devices *devices, const struct gc_topology *topology, const char *entry,
                      const struct gc_device_request *request)
{
    const bool fastest_first = !request->order || strcmp(request->order, "PCI_BUS_ID") != 0;
    const bool slice = gc_starts_with(entry, "MIG-");
    const struct gc_gpu *gpu = NULL;
    bool names_unknown = false; /* then the entry cannot be checked, and is taken on trust */

    if (slice) {
        gpu = gpu_by_slice(topology, entry);
        names_unknown = topology->gpu_count > 0 && !lists_slices(topology);
    } else if (gc_starts_with(entry, "GPU-")) {
        gpu = gpu_by_uuid(topology, entry);
        names_unknown = topology->gpu_count > 0 && !topology->gpus[0].uuid[0];
    } else if (isdigit((unsigned char)*entry)) {
        gpu = gpu_at(topology, strtol(entry, NULL, 10), fastest_first);
    }
    if (!gpu && !names_unknown)
        return false;
    add_device(devices, gpu, request->uuids && !slice && gpu && gpu->uuid[0] ? gpu->uuid : entry);
    return true;
}

static bool last_is_repeat(const struct gc_devices *devices)
{
    const struct gc_device *last = &devices->items[devices->count - 1];
    const bool whole = last->gpu && !gc_starts_with(last->name, "MIG-");

    for (const struct gc_device *earlier = devices->items; earlier < last; earlier++)
        if (strcmp(earlier->name, last->name) == 0 || (whole && earlier->gpu == last->gpu))
            return true;
    return false;
}

/* The usual ways to ask for no GPU, or no more. The last is Slurm's. */
static bool is_deliberate_end(const char *entry)
{
    return !*entry || strcmp(entry, "-1") == 0 || strcmp(entry, "NoDevFiles") == 0;
}

static void add_visible(struct gc_devices *devices, const struct gc_topology *topology,
                        const struct gc_device_request *request)
{
    struct gc_strings entries = {0};

    gc_strings_split(&entries, request->visible);
    for (char **entry = entries.items; *entry; entry++) {
        if (!add_entry(devices, topology, *entry, request)) {
            if (topology->gpu_count > 0 && !is_deliberate_end(*entry))
                snprintf(devices->warning, sizeof devices->warning,
                         "CUDA_VISIBLE_DEVICES has \"%.64s\", which is no one GPU of the %d there, so the job gets %s. "
                         "See nvidia-smi -L.",
                         *entry, topology->gpu_count, devices->count ? "only those before it" : "no GPU");
            break;
        }
        if (last_is_repeat(devices)) {
            snprintf(devices->warning, sizeof devices->warning,
                     "CUDA_VISIBLE_DEVICES names GPU %.64s twice, so the job gets no GPU. To share GPUs, raise -np.",
                     *entry);
            devices->count = 0; /* CUDA refuses the whole list */
            break;
        }
    }
    gc_strings_free(&entries);
}

bool gc_devices_are_foreign(const struct gc_topology *topology, const char *visible)
{
    struct gc_strings entries = {0};
    bool foreign = false;

    gc_strings_split(&entries, visible);
    for (char **entry = entries.items; *entry; entry++)
        foreign |= (gc_starts_with(*entry, "GPU-") && !gpu_by_uuid(topology, *entry)) ||
                   (gc_starts_with(*entry, "MIG-") && !gpu_by_slice(topology, *entry));
    gc_strings_free(&entries);
    return foreign;
}

static bool is_bus_id(const char *entry, const char *pci)
{
    const size_t length = strlen(entry);
    const size_t full = strlen(pci);
    const size_t common = length < full ? length : full;
    const char *longer = length < full ? pci : entry;

    /* lspci leaves the domain out, and nvidia-smi pads it to eight digits. */
    return common >= strlen("00:00.0") && strcasecmp(entry + length - common, pci + full - common) == 0 &&
           strspn(longer, "0:") >= strlen(longer) - common;
}

/* The devices that one entry of --gpus names, as a range of `visible`. False if it names none, or is ambiguous. */
static bool find_range(const struct gc_devices *visible, const char *entry, long *first, long *last)
{
    int matches = 0;

    if (isdigit((unsigned char)*entry) && !strchr(entry, ':')) {
        char *end = NULL;

        *first = *last = strtol(entry, &end, 10);
        if (*end == '-' && isdigit((unsigned char)end[1]))
            *last = strtol(end + 1, &end, 10);
        return !*end && *first <= *last && *last < visible->count;
    }
    for (int i = 0; i < visible->count; i++) {
        const struct gc_gpu *gpu = visible->items[i].gpu;

        if (is_prefix(entry, visible->items[i].name) ||
            (gpu && (is_prefix(entry, gpu->uuid) || is_bus_id(entry, gpu->pci)))) {
            *first = *last = i;
            matches++;
        }
    }
    return matches == 1;
}

static gpucoll_status_t pick(struct gc_devices *picked, const struct gc_devices *visible, const char *entry)
{
    long first = 0;
    long last = 0;

    if (visible->count == 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "--gpus names \"%s\", and no GPU is visible.\n"
                       "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or leave --gpus out.",
                       entry);
    if (!find_range(visible, entry, &first, &last))
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "--gpus names \"%s\", which is not one of the %d visible GPUs.\n"
                       "List indexes from 0 to %d, ranges, UUIDs or PCI bus ids, and no count. Or write --gpus all.",
                       entry, visible->count, visible->count - 1);
    for (long i = first; i <= last; i++) {
        add_device(picked, visible->items[i].gpu, visible->items[i].name);
        if (last_is_repeat(picked))
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "--gpus names GPU %ld twice.\nTo share GPUs, raise -np instead.", i);
    }
    return GPUCOLL_OK;
}

/* To srun, a lone number is a count. */
static void explain_index(struct gc_devices *picked, const char *list, int visible)
{
    int index = 0;

    if (gc_parse_count(list, &index) && index > 0 && !*picked->warning)
        snprintf(picked->warning, sizeof picked->warning,
                 "--gpus %d means the GPU with index %d, and leaves the other %d idle. For a count of %d, write "
                 "--gpus 0-%d. --gpus %d-%d hides this.",
                 index, index, visible - 1, index, index - 1, index, index);
}

static gpucoll_status_t narrow(struct gc_devices *devices, const char *list)
{
    struct gc_devices picked = {.by_pci_index = devices->by_pci_index};
    struct gc_strings entries = {0};
    gpucoll_status_t status = GPUCOLL_OK;

    memcpy(picked.warning, devices->warning, sizeof picked.warning);
    gc_strings_split(&entries, list);
    for (int i = 0; i < entries.count && status == GPUCOLL_OK; i++)
        status = pick(&picked, devices, entries.items[i]);
    gc_strings_free(&entries);
    explain_index(&picked, list, devices->count);
    free(devices->items);
    if (status != GPUCOLL_OK)
        free(picked.items);
    *devices = status == GPUCOLL_OK ? picked : (struct gc_devices){0};
    return status;
}

gpucoll_status_t gc_devices_select(struct gc_devices *devices, const struct gc_topology *topology,
                                   const struct gc_device_request *request)
{
    *devices = (struct gc_devices){0};
    if (request->visible)
        add_visible(devices, topology, request);
    else
        add_all(devices, topology, request->order && strcmp(request->order, "FASTEST_FIRST") == 0);
    return request->list ? narrow(devices, request->list) : GPUCOLL_OK;
}
