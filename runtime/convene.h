/* The first step of every collective set-up. Once all ranks are here, the blocking MPI calls that follow will end. */
#ifndef GC_CONVENE_H
#define GC_CONVENE_H

#include "runtime/team.h"
#include "runtime/watch/journal.h"

/* What the ranks combine. It is on the heap, since a fault leaves it in MPI's hands. */
struct gc_ballot;

/* Collective: NULL on every rank if memory has run out. */
struct gc_ballot *gc_ballot_new(const struct gc_team *team);
void gc_ballot_free(struct gc_ballot *ballot);

/* A flag: this rank asks the others to join its set-up, whichever they came for. */
enum { GC_SUMMONS = 1 << 30 };

/*
 * Wait until every rank has begun the set-up that `journal` shows as this rank's latest, or until there is a fault.
 * `flags` is replaced by the union of all ranks' flags. Before a destroy, their calls must all have been the same.
 */
gpucoll_status_t gc_convene(const struct gc_team *team, const struct gc_journal *journal, struct gc_ballot *ballot,
                            unsigned *flags);

/* Collective, after that. Replace `value` by the sum of all ranks'. Unlike a blocking MPI call, it ends at a fault. */
gpucoll_status_t gc_ballot_sum(const struct gc_team *team, struct gc_ballot *ballot, uint32_t *value);

#endif
