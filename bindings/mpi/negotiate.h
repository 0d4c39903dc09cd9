/* Before a call that may be large, the ranks negotiate: one small all-reduce tells what their buffers are like. */
#ifndef GM_NEGOTIATE_H
#define GM_NEGOTIATE_H

#include "bindings/mpi/comm_pool.h"

/* A negotiation costs little beside this, and a copy would cost much. */
enum { GM_LEAST_NEGOTIATED_BYTES = 256 << 10 };

/* Copying this through the host takes as long as ranks that share a GPU wait for their turns on it. */
enum { GM_BYTES_WORTH_A_TURN = 2 << 20 };

/* The ranks learn, for each of these, whether any of them has set it. */
enum gm_buffer_flag {
    GM_IS_LARGE = 1,
    GM_HAS_USED_DEVICE = 2, /* in a large call of this collective, now or earlier */
    GM_CANNOT_USE_DEVICE = 4,
    GM_PREFERS_MPI = 8,
    GM_SUITS_HOST = 16,
    GM_IS_WORTH_A_TURN = 32,
};

bool gm_may_be_large(const struct gm_call *call, const struct gm_shape *shape);

/*
 * If this rank could serve the call on its GPU, get ready to, until gm_device_leave(). A GPU has one floating-point
 * mode, and each rank sets its own.
 */
bool gm_device_enter(const struct gm_pool_entry *entry, const struct gm_call *call, const struct gm_shape *shape);
void gm_device_leave(void);

/* This rank's flags, where `entered` is what gm_device_enter() gave. */
unsigned gm_flags_of(const struct gm_call *call, const struct gm_shape *shape, bool entered);

/* Collective, before a call of that `kind`. */
gpucoll_status_t gm_combine_flags(gpucoll_comm_t host, enum gm_kind kind, unsigned *flags);

/* Collective. Whether the GPUs serve a call with these combined flags. `comm` is as for gm_pool_open_device(). */
bool gm_device_serves(struct gm_pool_entry *entry, MPI_Comm comm, enum gm_kind kind, int device, unsigned flags);

/* If negotiating keeps changing nothing, and the call can do without, it is done less often. Zeroed, it is due. */
struct gm_backoff {
    uint8_t to_skip, skip_after_next;
    bool has_used_device; /* on this rank, also in a call that was not negotiated */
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

    backoff->to_skip = was_useful ? 0 : backoff->skip_after_next;
    backoff->skip_after_next = was_useful ? 0 : (2 * backoff->skip_after_next + 1) & MOST_SKIPPED;
}

#endif
