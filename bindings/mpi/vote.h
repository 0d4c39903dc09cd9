/* How the ranks of a call that may be large learn what each other's buffers are like. */
#ifndef GM_VOTE_H
#define GM_VOTE_H

#include "bindings/mpi/call.h"

/* A vote tells whether any rank has each of these. */
enum gm_ballot {
    GM_IS_LARGE = 1,
    GM_HAS_DEVICE_BUFFER = 2,
    GM_CANNOT_USE_DEVICE = 4,
    GM_PREFERS_MPI = 8,
    GM_SUITS_HOST = 16,
};

/* A vote that a call can do without is held ever more seldom while it changes nothing. Zeroed, one is due. */
struct gm_vote_plan {
    uint8_t to_skip, skip_after_next;
};

static inline bool gm_vote_is_due(struct gm_vote_plan *plan)
{
    if (plan->to_skip == 0)
        return true;
    plan->to_skip--;
    return false;
}

static inline void gm_vote_plan_next(struct gm_vote_plan *plan, bool was_useful)
{
    enum { MOST_SKIPPED = 63 };

    if (was_useful)
        *plan = (struct gm_vote_plan){0};
    else
        *plan = (struct gm_vote_plan){plan->skip_after_next, (2 * plan->skip_after_next + 1) & MOST_SKIPPED};
}

#endif
