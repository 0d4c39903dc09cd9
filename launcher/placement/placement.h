/* Each rank's GPU, cores and NICs on one node. A pure function, so every rank of the node works out the same one. */
#ifndef GC_PLACEMENT_H
#define GC_PLACEMENT_H

#include "launcher/placement/gpus.h"

struct gc_rank_place {
    const struct gc_device *device; /* NULL where there is no GPU */
    hwloc_bitmap_t cpus;            /* never empty */
    int cores;
};

struct gc_placement {
    struct gc_rank_place *places; /* by local rank */
    int ranks;
};

/* The allowed cores. A CPU that belongs to no core counts as one. */
int gc_count_cores(const struct gc_topology *topology);

void gc_placement_make(struct gc_placement *placement, const struct gc_topology *topology,
                       const struct gc_devices *devices, int ranks);
void gc_placement_free(struct gc_placement *placement);

/*
 * List the NICs nearest to `place` in `nearest`, as indexes, and return how many. Its own comes first: the one with
 * the fewest `users`, who are then one more. Both arrays have an element for each NIC of the topology.
 */
int gc_nearest_nics(const struct gc_rank_place *place, const struct gc_topology *topology, int *users, int *nearest);

#endif
