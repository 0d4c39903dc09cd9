/* Each rank's GPU, cores and NICs on one node. A pure function, so every rank of the node works out the same plan. */
#ifndef GC_PLACEMENT_H
#define GC_PLACEMENT_H

#include "launcher/gpus.h"

struct gc_seat {
    const struct gc_device *device; /* NULL where there is no GPU */
    hwloc_bitmap_t cpus;            /* never empty */
    int cores;
};

struct gc_plan {
    struct gc_seat *seats; /* by local rank */
    int ranks;
};

/* The allowed cores. A CPU that belongs to no core counts as one. */
int gc_count_cores(const struct gc_topology *topology);

void gc_plan_make(struct gc_plan *plan, const struct gc_topology *topology, const struct gc_devices *devices,
                  int ranks);
void gc_plan_free(struct gc_plan *plan);

/*
 * List the NICs nearest to `seat` in `nearest`, as indexes, and return how many. Its own comes first: the one with
 * the fewest `users`, who are then one more. Both arrays have an element for each NIC of the topology.
 */
int gc_seat_nics(const struct gc_seat *seat, const struct gc_topology *topology, int *users, int *nearest);

#endif
