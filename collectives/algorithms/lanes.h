/*
 * A hierarchy's large collectives on host buffers, in which a host's ranks share the work between the hosts.
 *
 * Lane m is member m of every host, and carries its own part of the data as messages. A call goes in pieces, and in
 * rounds: each round starts the messages of some pieces, works on others in shared memory meanwhile, and then waits.
 * All ranks must have compared the call before.
 */
#ifndef GC_ALGORITHMS_LANES_H
#define GC_ALGORITHMS_LANES_H

#include "collectives/algorithms/hierarchy.h"

struct gc_lanes;

/* Collective. `carrier` is to run the messages. Whatever the result, `*lanes` must be closed. */
gpucoll_status_t gc_lanes_open(const struct gc_hierarchy *hierarchy, const struct gc_team *team,
                               const struct gc_team *subteam, const struct gc_backend *carrier,
                               struct gc_lanes **lanes);
void gc_lanes_close(struct gc_lanes *lanes);

/* The same on every rank. The leaders are quicker with a small call. */
bool gc_lanes_take(const struct gc_lanes *lanes, const struct gc_call *call);

gpucoll_status_t gc_lanes_run(struct gc_lanes *lanes, const struct gc_call *call);

#endif
