/* Builds the engine that a plan describes, out of back ends and combinators. */
#ifndef GC_ASSEMBLE_H
#define GC_ASSEMBLE_H

#include "collectives/plan.h"

/*
 * Collective, with the same result on every rank. Staging gets a thread if `threaded`.
 * After a failure, *culprit is the index of the stage that failed.
 */
gpucoll_status_t gc_assemble(const struct gc_team *team, const struct gc_plan *plan, bool threaded,
                             struct gc_engine **engine, int *culprit);

#endif
