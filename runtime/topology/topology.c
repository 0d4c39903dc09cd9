#include "runtime/topology/topology.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/topology/cpu_places.h"
#include "runtime/topology/nvml.h"

#define DRIVER_GPUS "/proc/driver/nvidia/gpus"

enum { PCI_VENDOR_NVIDIA = 0x10de, PCI_CLASS_VGA = 0x0300, PCI_CLASS_3D = 0x0302 };

static gpucoll_status_t fail_file(const char *xml)
{
    if (access(xml, R_OK) != 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "cannot read the topology %s: %s.", xml, strerror(errno));
    return gc_fail(GPUCOLL_ERR_ARGUMENT,
                   "hwloc cannot load %s as a topology.\n"
                   "Write one with `lstopo --of xml FILE`. A file with XML comments needs hwloc's libxml2 plugin.",
                   xml);
}

static gpucoll_status_t load_tree(struct gc_topology *topology, const char *xml, bool with_io)
{
    if (gc_hwloc_init(&topology->tree) != 0)
        return gc_fail_errno(errno, "start hwloc");
    if (with_io)
        hwloc_topology_set_io_types_filter(topology->tree, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (xml && hwloc_topology_set_xml(topology->tree, xml) != 0)
        return fail_file(xml);
    if (hwloc_topology_load(topology->tree) != 0)
        return xml ? fail_file(xml) : gc_fail_errno(errno, "read this machine's topology");
    return GPUCOLL_OK;
}

static gpucoll_status_t find_allowed(struct gc_topology *topology)
{
    hwloc_bitmap_t bound = hwloc_bitmap_alloc();

    topology->allowed = hwloc_bitmap_dup(hwloc_topology_get_allowed_cpuset(topology->tree));
    if (!bound || !topology->allowed) {
        hwloc_bitmap_free(bound);
        return gc_fail_errno(ENOMEM, "list the CPUs");
    }
    hwloc_bitmap_and(topology->allowed, topology->allowed, hwloc_get_root_obj(topology->tree)->cpuset);
    /* hwloc's allowed set reflects cgroups, but not taskset. */
    if (hwloc_topology_is_thissystem(topology->tree) &&
        hwloc_get_cpubind(topology->tree, bound, HWLOC_CPUBIND_PROCESS) == 0 &&
        hwloc_bitmap_intersects(bound, topology->allowed))
        hwloc_bitmap_and(topology->allowed, topology->allowed, bound);
    hwloc_bitmap_free(bound);
    if (hwloc_bitmap_weight(topology->allowed) <= 0)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "the topology allows no CPU.\nCheck it with lstopo.");
    return GPUCOLL_OK;
}

static void copy_info(char *to, hwloc_obj_t object, const char *key)
{
    const char *value = hwloc_obj_get_info_by_name(object, key);

    if (value && *value)
        snprintf(to, GC_GPU_TEXT_MAX, "%s", value);
}

/* Describe a PCI device, if it is a GPU that CUDA could use. */
static bool describe_pci_gpu(const struct gc_topology *topology, hwloc_obj_t device, struct gc_gpu *gpu)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;
    char path[sizeof DRIVER_GPUS + sizeof gpu->pci];

    if (pci->vendor_id != PCI_VENDOR_NVIDIA || (pci->class_id != PCI_CLASS_VGA && pci->class_id != PCI_CLASS_3D))
        return false;
    *gpu = (struct gc_gpu){.device = device};
    snprintf(gpu->pci, sizeof gpu->pci, "%04x:%02x:%02x.%x", pci->domain, pci->bus, pci->dev, pci->func);
    copy_info(gpu->name, device, "PCIDevice");
    for (hwloc_obj_t child = device->io_first_child; child; child = child->next_sibling) {
        copy_info(gpu->name, child, "GPUModel");
        copy_info(gpu->uuid, child, "NVIDIAUUID");
    }
    /* A container sees the whole PCI tree of its host, but the driver lists only the GPUs that it was given. */
    snprintf(path, sizeof path, DRIVER_GPUS "/%s", gpu->pci);
    return !hwloc_topology_is_thissystem(topology->tree) || access(path, F_OK) == 0;
}

static gpucoll_status_t list_pci_gpus(struct gc_topology *topology)
{
    const int devices = hwloc_get_nbobjs_by_type(topology->tree, HWLOC_OBJ_PCI_DEVICE);

    topology->gpus = calloc(devices > 0 ? (size_t)devices : 1, sizeof *topology->gpus);
    if (!topology->gpus)
        return gc_fail_errno(ENOMEM, "list the GPUs");
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology->tree, device));)
        topology->gpu_count += describe_pci_gpu(topology, device, &topology->gpus[topology->gpu_count]);
    return GPUCOLL_OK;
}

static int compare_gpus(const void *a, const void *b)
{
    const char *left = ((const struct gc_gpu *)a)->pci;
    const char *right = ((const struct gc_gpu *)b)->pci;
    const int longer = (int)strlen(left) - (int)strlen(right); /* a domain may have more than four digits */

    return longer ? longer : strcmp(left, right);
}

static void locate_gpus(struct gc_topology *topology)
{
    bool addressed = true;

    for (int i = 0; i < topology->gpu_count; i++) {
        struct gc_gpu *gpu = &topology->gpus[i];

        if (!gpu->pci[0])
            addressed = false;
        else if (!gpu->device)
            gpu->device = hwloc_get_pcidev_by_busidstring(topology->tree, gpu->pci);
    }
    if (addressed)
        qsort(topology->gpus, (size_t)topology->gpu_count, sizeof *topology->gpus, compare_gpus);
}

static void add_nics(struct gc_topology *topology, hwloc_obj_osdev_type_t type)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology->tree, device));)
        if (device->attr->osdev.type == type && device->name)
            topology->nics[topology->nic_count++] = (struct gc_nic){.name = device->name, .device = device->parent};
}

static int compare_nics(const void *a, const void *b)
{
    return strcmp(((const struct gc_nic *)a)->name, ((const struct gc_nic *)b)->name);
}

static gpucoll_status_t list_nics(struct gc_topology *topology)
{
    const int devices = hwloc_get_nbobjs_by_type(topology->tree, HWLOC_OBJ_OS_DEVICE);

    topology->nics = calloc(devices > 0 ? (size_t)devices : 1, sizeof *topology->nics);
    if (!topology->nics)
        return gc_fail_errno(ENOMEM, "list the NICs");
    add_nics(topology, HWLOC_OBJ_OSDEV_OPENFABRICS);
    if (topology->nic_count == 0)
        add_nics(topology, HWLOC_OBJ_OSDEV_NETWORK);
    qsort(topology->nics, (size_t)topology->nic_count, sizeof *topology->nics, compare_nics);
    return GPUCOLL_OK;
}

static gpucoll_status_t discover(struct gc_topology *topology, const char *xml, bool with_nics)
{
    /* NVML knows which GPUs are ours. The PCI tree only says where they are, unless it is all that we have. */
    const bool listed = !xml && gc_nvml_list_gpus(topology);
    const bool may_have_gpus =
        listed ? topology->gpu_count > 0 : xml || getenv("HWLOC_XMLFILE") || access(DRIVER_GPUS, F_OK) == 0;
    gpucoll_status_t status = load_tree(topology, xml, with_nics || may_have_gpus);

    if (status == GPUCOLL_OK)
        status = find_allowed(topology);
    if (status == GPUCOLL_OK && !listed)
        status = list_pci_gpus(topology);
    if (status != GPUCOLL_OK)
        return status;
    locate_gpus(topology);
    return list_nics(topology);
}

gpucoll_status_t gc_topology_load(struct gc_topology *topology, const char *xml, bool with_nics)
{
    gpucoll_status_t status;

    *topology = (struct gc_topology){0};
    status = discover(topology, xml, with_nics);
    if (status != GPUCOLL_OK)
        gc_topology_free(topology);
    return status;
}

void gc_topology_free(struct gc_topology *topology)
{
    free(topology->nics);
    free(topology->gpus);
    hwloc_bitmap_free(topology->allowed);
    if (topology->tree)
        hwloc_topology_destroy(topology->tree);
    *topology = (struct gc_topology){0};
}

hwloc_obj_t gc_topology_home(const struct gc_topology *topology, hwloc_obj_t device)
{
    return device ? hwloc_get_non_io_ancestor_obj(topology->tree, device) : hwloc_get_root_obj(topology->tree);
}

int gc_topology_hops(hwloc_obj_t a, hwloc_obj_t b)
{
    /* I/O objects have no depth to compare, so hwloc's own search for a common ancestor does not serve. */
    for (int up = 0; a; a = a->parent, up++) {
        int down = 0;

        for (hwloc_obj_t ancestor = b; ancestor; ancestor = ancestor->parent, down++)
            if (ancestor == a)
                return up + down;
    }
    return -1;
}
