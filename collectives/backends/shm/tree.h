/* The shape of the tree through which many ranks meet: by cache, then by NUMA node, and last across packages. */
#ifndef GC_SHM_TREE_H
#define GC_SHM_TREE_H

#include "runtime/topology/cpu_places.h"

enum {
    GC_SHM_FAN_IN = 8,
    GC_SHM_RELEASES_MAX = 8,
    GC_SHM_TREE_DEPTH = 16, /* for INT_MAX ranks, and a short tier at each level */
};

/* One rank's view. There are fewer nodes than ranks. */
struct gc_shm_tree {
    struct {
        int node, members;
    } path[GC_SHM_TREE_DEPTH]; /* from its leaf to the root */
    int depth;
    int release, releases; /* the neighbourhood in which it learns that all have come, and how many there are */
};

/* Every rank passes the same `places`, one for each rank. */
gpucoll_status_t gc_shm_tree_make(struct gc_shm_tree *tree, const struct gc_cpu_place *places, int rank, int ranks);

#endif
