/* Before a call that may be large, the ranks negotiate: one small all-reduce tells what their buffers are like. */
#ifndef GM_NEGOTIATE_H
#define GM_NEGOTIATE_H

#include "bindings/mpi/call.h"

/* The ranks learn, for each of these, whether any of them has set it. */
enum gm_buffer_flag {
    GM_IS_LARGE = 1,
    GM_HAS_DEVICE_BUFFER = 2,
    GM_CANNOT_USE_DEVICE = 4,
    GM_PREFERS_MPI = 8,
    GM_SUITS_HOST = 16,
};

/* If negotiating keeps changing nothing, and the call can do without, it is done less often. Zeroed, it is due. */
struct gm_backoff {
    uint8_t to_skip, skip_after_next;
};

static inline bool gm_negotiation_is_due(struct gm_backoff *backoff)
{
    if (backoff->to_skip == 0)
        return true;
    backoff->to_skip--;
    return false;
}

static inline void gm_backoff_update(struct gm_backoff *backoff, bool was_useful)
{
    enum { MOST_SKIPPED = 63 };

    if (was_useful)
        *backoff = (struct gm_backoff){0};
    else
        *backoff = (struct gm_backoff){backoff->skip_after_next, (2 * backoff->skip_after_next + 1) & MOST_SKIPPED};
}

#endif
