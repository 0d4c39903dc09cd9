/* Builds the engine that a plan describes, out of back ends and combinators. */
#ifndef GC_ROUTING_BUILD_H
#define GC_ROUTING_BUILD_H

#include "collectives/routing/plan.h"

/*
 * Collective, with the same result on every rank. Staging gets a thread if `threaded`.
 * After a failure, *culprit is the index of the stage that failed.
 */
gpucoll_status_t gc_route_build(const struct gc_team *team, const struct gc_plan *plan, bool threaded,
                                struct gc_engine **engine, int *culprit);

#endif
