/* Which package, NUMA node and cache a process runs in, as hwloc sees them. */
#ifndef GC_TOPOLOGY_CPU_PLACES_H
#define GC_TOPOLOGY_CPU_PLACES_H

#include <sched.h>

#include "runtime/base/error.h"

enum { GC_CPU_LEVELS = 3 };

struct hwloc_topology;

/*
 * The package, and then the NUMA node and the last-level cache, the larger of the two first. Each is a number that
 * processes in the same one share, or -1 for a process that is bound to no one of them.
 */
struct gc_cpu_place {
    int domains[GC_CPU_LEVELS];
};

/* On the machine in the file `xml`, or on this one if that is NULL. */
gpucoll_status_t gc_cpu_places_find(const char *xml, const cpu_set_t *bindings, int count, struct gc_cpu_place *places);

/* Start hwloc, without the components that would touch a device or move this thread. Returns 0, or sets errno. */
int gc_hwloc_init(struct hwloc_topology **tree);

#endif
