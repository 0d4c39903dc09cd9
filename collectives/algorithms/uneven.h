/* allgatherv and reduce_scatterv in one pass of an engine's even collectives, through the scratch. */
#ifndef GC_ALGORITHMS_UNEVEN_H
#define GC_ALGORITHMS_UNEVEN_H

#include "collectives/algorithms/rank_order_reduce.h"

/* Every block is made as long as the longest, so the call should not be skewed. */
gpucoll_status_t gc_uneven_pad(const struct gc_layer *layer, const struct gc_call *call, size_t largest);

/* For a reduce_scatterv: all-reduce its blocks, one after the other, and keep this rank's. */
gpucoll_status_t gc_uneven_reduce_whole(const struct gc_layer *layer, const struct gc_call *call, size_t total);

#endif
