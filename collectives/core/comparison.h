/*
 * Waiting until all ranks are known to agree in their device calls and messages, on a route that does not compare them.
 *
 * Ranks usually wait at the same point of their programs. So one that waits starts a vote over MPI on the hash of its
 * calls and the balance of its messages, which ends while the GPU still works. But the others need not wait in gpucoll
 * at all, and then never vote. In that case the rank asks their watchdogs, as tree.h and matching.h in
 * runtime/watchdog/ describe, which takes some wake-ups.
 */
#ifndef GC_CORE_COMPARISON_H
#define GC_CORE_COMPARISON_H

#include "runtime/bootstrap/team.h"
#include "runtime/trace/agreement.h"

/* Zeroed but for its first two fields, to begin with. */
struct gc_comparison {
    struct gc_agreement *agreement;
    const struct gc_team *team;
    struct gc_team_allreduce vote;
    uint32_t votes; /* that this rank has started */
    bool is_voting;
    struct gc_log_position offered; /* in the latest */
    uint64_t offered_hash;
    uint64_t urged_for; /* how many messages it has asked the watchdog for while the GPU worked */
    int64_t since;      /* when the program began to wait for nothing else; 0 if it does not */
    bool has_asked;     /* since then */
};

/* Collective, unless there has been a fault: end the votes that only some ranks have begun. */
void gc_comparison_close(struct gc_comparison *comparison);

static inline bool gc_comparison_covers(const struct gc_comparison *comparison, struct gc_log_position position)
{
    return atomic_load(&comparison->agreement->compared) >= position.calls &&
           (!position.messages || gc_channels_compared(comparison->agreement->channels) >= position.messages);
}

/*
 * Get on with a vote on all that has begun, which is far cheaper than asking many senders. Returns false if this rank
 * cannot vote, or the others have left its vote unanswered past a whole wait.
 */
bool gc_comparison_vote(struct gc_comparison *comparison);

/* Have the watchdogs compare up to `position`. From any thread. */
void gc_comparison_ask(const struct gc_comparison *comparison, struct gc_log_position position);

/* While the GPU still works: get on with comparing all that has `begun`. */
void gc_comparison_anticipate(struct gc_comparison *comparison, struct gc_log_position begun);

/* Once it has finished: get on with comparing up to `position`, and say whether that is done. It never blocks. */
bool gc_comparison_test(struct gc_comparison *comparison, struct gc_log_position position);

#endif
