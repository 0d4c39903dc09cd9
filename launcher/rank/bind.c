#include "launcher/rank/bind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/defaults.h"
#include "launcher/hosts/slurm.h"
#include "launcher/placement/placement.h"
#include "launcher/rank/node_socket.h"

/* What tells one rank's device from another's, where Slurm numbers each rank's anew. */
struct device_id {
    char pci[sizeof((struct gc_gpu *)0)->pci];
    char uuid[GC_GPU_TEXT_MAX]; /* of the slice, if it is one */
};

char *gc_list_devices(const struct gc_devices *devices)
{
    struct gc_strings names = {0};
    char *list;

    for (int i = 0; i < devices->count; i++)
        gc_strings_add(&names, "%s", devices->items[i].name);
    list = gc_strings_join(&names, ',');
    gc_strings_free(&names);
    return list;
}

static void show_devices(const struct gc_node *node, int local_rank)
{
    const struct gc_devices shown = gc_node_shown_to(node, local_rank);
    char *list;

    if (shown.count == 0)
        return;
    list = gc_list_devices(&shown);
    setenv("CUDA_VISIBLE_DEVICES", list, 1);
    if (shown.by_pci_index)
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    free(list);
}

/* The launcher was told that there is a slot for every rank, so MPI would spin on a CPU that a peer needs. */
static void share_cpus(const struct gc_node *node, int ranks, int cores)
{
    const int share = node->cpu_quota > ranks ? node->cpu_quota / ranks : 1;

    gc_default_set("OMP_NUM_THREADS", "%d", cores < share ? cores : share);
    if (ranks > hwloc_bitmap_weight(node->topology.allowed) || ranks > node->cpu_quota) {
        setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
        setenv("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1", 0);
    }
    /* A rank that yields a CPU to nobody still uses up the quota. */
    if (ranks > node->cpu_quota)
        setenv("OMPI_MCA_threads_pthreads_yield_strategy", "nanosleep", 0);
}

/* The device that each task was really given, which only that task can see. NULL if some did not say. */
static struct device_id *gather_devices(const struct gc_devices *own, const struct gc_identity *identity,
                                        const char *job)
{
    const struct gc_device *device = own->count ? &own->items[identity->local_rank % own->count] : NULL;
    struct device_id *ids = gc_check_alloc(calloc((size_t)identity->local_size, sizeof *ids));
    struct device_id *mine = &ids[identity->local_rank];

    if (device && device->gpu)
        snprintf(mine->pci, sizeof mine->pci, "%s", device->gpu->pci);
    if (device)
        snprintf(mine->uuid, sizeof mine->uuid, "%s", device->gpu && !own->sliced ? device->gpu->uuid : device->name);
    if (gc_node_allgather(job, identity->local_rank, identity->local_size, ids, sizeof *ids))
        return ids;
    free(ids);
    return NULL;
}

static void place_together(struct gc_placement *placement, const struct gc_node *node, const struct device_id *ids,
                           int ranks)
{
    struct gc_gpu *gpus = gc_check_alloc(calloc((size_t)ranks, sizeof *gpus));
    struct gc_devices all = {.items = gc_check_alloc(calloc((size_t)ranks, sizeof *all.items)), .count = ranks};

    for (int i = 0; i < ranks; i++) {
        gpus[i].device = hwloc_get_pcidev_by_busidstring(node->topology.tree, ids[i].pci);
        all.items[i].gpu = &gpus[i];
    }
    gc_placement_make(placement, &node->topology, &all, ranks);
    for (int i = 0; i < ranks; i++)
        placement->places[i].device = NULL;
    free(all.items);
    free(gpus);
}

/* `ids` is NULL where all ranks see the same `devices`. */
static int count_sharers(const struct gc_devices *devices, const struct gc_identity *identity,
                         const struct device_id *ids)
{
    const int own = identity->local_rank;
    int sharers = 0;

    for (int i = 0; devices->count > 0 && i < identity->local_size; i++)
        sharers += ids ? memcmp(&ids[i], &ids[own], sizeof *ids) == 0 : i % devices->count == own % devices->count;
    return sharers;
}

int gc_bind_rank(const struct gc_node *node, const struct gc_options *options, const struct gc_identity *identity,
                 const char *job)
{
    struct device_id *ids = gc_slurm_assigns_gpus() ? gather_devices(&node->devices, identity, job) : NULL;
    const int sharers = count_sharers(&node->devices, identity, ids);
    const struct gc_rank_place *place;
    struct gc_placement placement;

    if (ids)
        place_together(&placement, node, ids, identity->local_size);
    else
        gc_placement_make(&placement, &node->topology, &node->devices, identity->local_size);
    place = &placement.places[identity->local_rank];
    if (!options->unbound && hwloc_set_cpubind(node->topology.tree, place->cpus, HWLOC_CPUBIND_PROCESS) != 0 &&
        identity->local_rank == 0)
        fprintf(stderr, "gpurun: ranks run unbound: %s. --bind none hides this.\n", strerror(errno));
    show_devices(node, identity->local_rank);
    share_cpus(node, identity->local_size, place->cores);
    gc_placement_free(&placement);
    free(ids);
    return sharers;
}
