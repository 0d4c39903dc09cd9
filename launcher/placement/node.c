#include "launcher/placement/node.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/common/environment.h"
#include "launcher/placement/placement.h"

/* Loading hwloc's plug-ins takes longer than all else that we do, and only a topology file may need one. */
static gpucoll_status_t load_topology(struct gc_topology *topology, const struct gc_node_request *options)
{
    static const char name[] = "HWLOC_PLUGINS_PATH";
    const bool spare = !options->topology && !getenv("HWLOC_XMLFILE") && !getenv(name);
    gpucoll_status_t status;

    if (spare)
        setenv(name, "", 1);
    status = gc_topology_load(topology, options->topology, options->dry_run);
    if (spare)
        unsetenv(name);
    return status;
}

gpucoll_status_t gc_node_load(struct gc_node *node, const struct gc_node_request *options)
{
    const char *inherited = getenv("CUDA_VISIBLE_DEVICES");
    struct gc_device_request request = {
        .visible = gc_rank_variable(options->variables, "CUDA_VISIBLE_DEVICES"),
        .order = gc_rank_variable(options->variables, "CUDA_DEVICE_ORDER"),
        .list = options->gpus,
        .uuids = options->mps, /* MPS numbers the GPUs anew */
    };
    gpucoll_status_t status = load_topology(&node->topology, options);

    if (status != GPUCOLL_OK)
        return status;
    /* Slurm and containers set UUIDs, which say nothing of the machine in a file. */
    if (inherited && request.visible == inherited &&
        (options->remote || (options->topology && gc_devices_are_foreign(&node->topology, inherited))))
        request.visible = NULL;
    status = gc_devices_select(&node->devices, &node->topology, &request);
    if (status != GPUCOLL_OK)
        gc_topology_free(&node->topology);
    return status;
}

int gc_node_slots(const struct gc_node *node)
{
    return node->devices.count > 0 ? node->devices.count : gc_count_cores(&node->topology);
}

int gc_node_visible_gpus(const struct gc_node *node, bool isolate)
{
    /* A process can use only the first MIG slice that it sees. */
    return node->devices.count > 0 && (isolate || node->devices.sliced) ? 1 : node->devices.count;
}

void gc_node_free(struct gc_node *node)
{
    free(node->devices.items);
    gc_topology_free(&node->topology);
}
