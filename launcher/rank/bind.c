#include "launcher/rank/bind.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/job/schedulers.h"
#include "launcher/placement/placement.h"
#include "launcher/rank/node_socket.h"

static void set_number(const char *name, int value, bool overwrite)
{
    char text[16];

    snprintf(text, sizeof text, "%d", value);
    setenv(name, text, overwrite);
}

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

static void show_devices(const struct gc_devices *devices, int local_rank, bool isolate)
{
    char *all;

    if (devices->count == 0)
        return;
    all = gc_list_devices(devices);
    /* A process can use only the first MIG slice that it sees. */
    setenv("CUDA_VISIBLE_DEVICES", isolate || devices->sliced ? devices->items[local_rank % devices->count].name : all,
           1);
    if (devices->by_pci_index)
        setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);
    free(all);
}

/* Place with the GPU that each task was really given, which only that task can see. False if some did not say. */
static bool place_together(struct gc_placement *placement, const struct gc_node *node,
                           const struct gc_identity *identity, const char *job)
{
    const int ranks = identity->local_size;
    const struct gc_devices *own = &node->devices;
    const struct gc_gpu *gpu = own->count ? own->items[identity->local_rank % own->count].gpu : NULL;
    char(*bus_ids)[sizeof gpu->pci] = gc_check_alloc(calloc((size_t)ranks, sizeof *bus_ids));
    struct gc_gpu *gpus = gc_check_alloc(calloc((size_t)ranks, sizeof *gpus));
    struct gc_devices all = {.items = gc_check_alloc(calloc((size_t)ranks, sizeof *all.items)), .count = ranks};
    bool gathered;

    if (gpu)
        memcpy(bus_ids[identity->local_rank], gpu->pci, sizeof gpu->pci);
    gathered = gc_node_allgather(job, identity->local_rank, ranks, bus_ids, sizeof *bus_ids);
    for (int i = 0; gathered && i < ranks; i++) {
        gpus[i].device = hwloc_get_pcidev_by_busidstring(node->topology.tree, bus_ids[i]);
        all.items[i].gpu = &gpus[i];
    }
    if (gathered)
        gc_placement_make(placement, &node->topology, &all, ranks);
    for (int i = 0; gathered && i < ranks; i++)
        placement->places[i].device = NULL;
    free(all.items);
    free(gpus);
    free(bus_ids);
    return gathered;
}

void gc_bind_rank(const struct gc_node *node, const struct gc_options *options, const struct gc_identity *identity,
                  const char *job)
{
    const struct gc_rank_place *place;
    struct gc_placement placement;

    if (!gc_slurm_assigns_gpus() || !place_together(&placement, node, identity, job))
        gc_placement_make(&placement, &node->topology, &node->devices, identity->local_size);
    place = &placement.places[identity->local_rank];
    if (!options->unbound && hwloc_set_cpubind(node->topology.tree, place->cpus, HWLOC_CPUBIND_PROCESS) != 0 &&
        identity->local_rank == 0)
        fprintf(stderr, "gpurun: ranks run unbound: %s. --bind none hides this.\n", strerror(errno));
    show_devices(&node->devices, identity->local_rank, options->isolate);
    set_number("RANK", identity->rank, true);
    set_number("WORLD_SIZE", identity->size, true);
    set_number("LOCAL_RANK", identity->local_rank, true);
    set_number("LOCAL_WORLD_SIZE", identity->local_size, true);
    set_number("OMP_NUM_THREADS", place->cores, false);
    /* The launcher was told that there is a slot for every rank, so MPI would spin on a CPU that a peer needs. */
    if (identity->local_size > hwloc_bitmap_weight(node->topology.allowed)) {
        set_number("OMPI_MCA_mpi_yield_when_idle", 1, false);
        set_number("MPIR_CVAR_ENABLE_HEAVY_YIELD", 1, false);
    }
    gc_placement_free(&placement);
}
