#include "launcher/placement/node.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "launcher/common/environment.h"
#include "launcher/placement/placement.h"
#include "runtime/base/cpu_quota.h"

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

static gpucoll_status_t divide_devices(struct gc_node *node, int per_rank)
{
    const int count = node->all.count, stride = per_rank ? per_rank : 1;

    if (count > 0 && count < per_rank)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "--gpus-per-rank is %d, and the job has %d on this host.", per_rank,
                       count);
    node->devices = node->all;
    node->devices.count = count / stride;
    node->devices.items = gc_check_alloc(calloc((size_t)count + 1, sizeof *node->all.items));
    for (int i = 0; i < node->devices.count; i++)
        node->devices.items[i] = node->all.items[(size_t)i * (size_t)stride];
    /* A process can use only the first MIG slice that it sees. */
    node->visible = count == 0 ? 0 : per_rank || node->all.sliced ? stride : count;
    return GPUCOLL_OK;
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
    gpucoll_status_t status;

    *node = (struct gc_node){.cpu_quota = options->topology ? INT_MAX : gc_cpu_quota()};
    status = load_topology(&node->topology, options);
    if (status != GPUCOLL_OK)
        return status;
    /* Slurm and containers set UUIDs, which say nothing of the machine in a file. */
    if (inherited && request.visible == inherited &&
        (options->remote || (options->topology && gc_devices_are_foreign(&node->topology, inherited))))
        request.visible = NULL;
    status = gc_devices_select(&node->all, &node->topology, &request);
    if (status == GPUCOLL_OK)
        status = divide_devices(node, options->gpus_per_rank);
    if (status != GPUCOLL_OK)
        gc_node_free(node);
    return status;
}

int gc_node_slots(const struct gc_node *node)
{
    const int cores = gc_count_cores(&node->topology);

    return node->devices.count > 0 ? node->devices.count : cores < node->cpu_quota ? cores : node->cpu_quota;
}

struct gc_devices gc_node_shown_to(const struct gc_node *node, int local_rank)
{
    struct gc_devices shown = node->all;

    shown.count = node->visible;
    if (node->visible < node->all.count)
        shown.items += (size_t)(local_rank % node->devices.count) * (size_t)node->visible;
    return shown;
}

void gc_node_free(struct gc_node *node)
{
    free(node->devices.items);
    free(node->all.items);
    gc_topology_free(&node->topology);
}
