/* A scan in rank order whose partial results go from each rank to the next, a piece at a time. */
#ifndef GC_ALGORITHMS_CHAINED_SCAN_H
#define GC_ALGORITHMS_CHAINED_SCAN_H

#include "collectives/algorithms/rank_order_reduce.h"

gpucoll_status_t gc_chained_scan(const struct gc_layer *layer, const struct gc_call *call);

#endif
