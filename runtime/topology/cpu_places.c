#include "runtime/topology/cpu_places.h"

#include <errno.h>
#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <stdbool.h>

int gc_hwloc_init(hwloc_topology_t *tree)
{
    /* These probe displays, start drivers or visit every CPU, and tell us nothing that Linux does not. */
    static const char *const unwanted[] = {"gl", "opencl", "cuda", "nvml", "rsmi", "levelzero", "x86", "pci"};

    if (hwloc_topology_init(tree) != 0)
        return -1;
    for (size_t i = 0; i < sizeof unwanted / sizeof *unwanted; i++)
        hwloc_topology_set_components(*tree, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, unwanted[i]);
    return 0;
}

/* The smallest object of `type` that has all of `cpus`, or NULL. Several NUMA nodes may have the same CPUs. */
static hwloc_obj_t find_domain(hwloc_topology_t tree, hwloc_obj_type_t type, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t best = NULL;

    for (hwloc_obj_t next = NULL; (next = hwloc_get_next_obj_by_type(tree, type, next)) != NULL;)
        if (hwloc_bitmap_isincluded(cpus, next->cpuset) &&
            (!best || hwloc_bitmap_weight(next->cpuset) < hwloc_bitmap_weight(best->cpuset)))
            best = next;
    return best;
}

static struct gc_cpu_place place_of(hwloc_topology_t tree, hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t node = find_domain(tree, HWLOC_OBJ_NUMANODE, cpus), cache = find_domain(tree, HWLOC_OBJ_L3CACHE, cpus);
    const bool is_cache_larger =
        cache && (!node || hwloc_bitmap_weight(cache->cpuset) > hwloc_bitmap_weight(node->cpuset));
    const hwloc_obj_t domains[] = {find_domain(tree, HWLOC_OBJ_PACKAGE, cpus), is_cache_larger ? cache : node,
                                   is_cache_larger ? node : cache};
    struct gc_cpu_place place;

    for (int level = 0; level < GC_CPU_LEVELS; level++)
        place.domains[level] = domains[level] ? hwloc_bitmap_first(domains[level]->cpuset) : -1;
    return place;
}

gpucoll_status_t gc_cpu_places_find(const char *xml, const cpu_set_t *bindings, int count, struct gc_cpu_place *places)
{
    hwloc_cpuset_t cpus = hwloc_bitmap_alloc();
    hwloc_topology_t tree = NULL;
    gpucoll_status_t status = GPUCOLL_OK;

    /* Other ranks may be in other cgroups. */
    if (!cpus || gc_hwloc_init(&tree) != 0 || (xml && hwloc_topology_set_xml(tree, xml) != 0) ||
        hwloc_topology_set_flags(tree, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) != 0 || hwloc_topology_load(tree) != 0)
        status = gc_fail_errno(errno, "read this machine's topology");
    for (int i = 0; !status && i < count; i++) {
        hwloc_cpuset_from_glibc_sched_affinity(tree, cpus, &bindings[i], sizeof *bindings);
        places[i] = place_of(tree, cpus);
    }
    if (tree)
        hwloc_topology_destroy(tree);
    hwloc_bitmap_free(cpus);
    return status;
}
