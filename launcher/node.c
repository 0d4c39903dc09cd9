#include "launcher/node.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/placement.h"

/* What a rank will find in the variable `name`. */
static const char *rank_variable(const struct gc_options *options, const char *name)
{
    const size_t length = strlen(name);

    for (int i = options->variables.count - 1; i >= 0; i--)
        if (gc_starts_with(options->variables.items[i], name) && options->variables.items[i][length] == '=')
            return options->variables.items[i] + length + 1;
    return getenv(name);
}

/* Loading hwloc's plug-ins takes longer than all else that we do, and only a topology file may need one. */
static gpucoll_status_t load_topology(struct gc_topology *topology, const struct gc_options *options)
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

gpucoll_status_t gc_node_load(struct gc_node *node, const struct gc_options *options, bool remote)
{
    const char *inherited = getenv("CUDA_VISIBLE_DEVICES");
    struct gc_device_wishes wishes = {
        .visible = rank_variable(options, "CUDA_VISIBLE_DEVICES"),
        .order = rank_variable(options, "CUDA_DEVICE_ORDER"),
        .list = options->gpus,
        .uuids = options->mps, /* MPS numbers the GPUs anew */
    };
    gpucoll_status_t status = load_topology(&node->topology, options);

    if (status != GPUCOLL_OK)
        return status;
    /* Slurm and containers set UUIDs, which say nothing of the machine in a file. */
    if (inherited && wishes.visible == inherited &&
        (remote || (options->topology && gc_devices_are_foreign(&node->topology, inherited))))
        wishes.visible = NULL;
    status = gc_devices_select(&node->devices, &node->topology, &wishes);
    if (status != GPUCOLL_OK)
        gc_topology_free(&node->topology);
    return status;
}

int gc_node_slots(const struct gc_node *node)
{
    return node->devices.count > 0 ? node->devices.count : gc_count_cores(&node->topology);
}

void gc_node_free(struct gc_node *node)
{
    free(node->devices.items);
    gc_topology_free(&node->topology);
}
