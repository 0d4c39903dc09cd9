#include "profiler/clock.h"

enum { DRIFT_DIVISOR = 20000 }; /* 50 in a million */

void gc_host_clock_update(struct gc_host_clock *clock, const struct gc_round_begin *begin, int64_t now)
{
    const int64_t drift = (now - clock->updated_at) / DRIFT_DIVISOR;
    const int64_t most = now - begin->now, least = begin->receipt - begin->receipt_came_at;

    if (clock->is_ours)
        return;
    clock->updated_at += drift * DRIFT_DIVISOR;
    clock->least -= drift;
    clock->most += drift;
    if (!clock->has_most || most < clock->most)
        clock->most = most;
    clock->has_most = true;
    if (!begin->receipt)
        return;
    if (!clock->has_least || least > clock->least)
        clock->least = least;
    clock->has_least = true;
    /* One of the clocks has been slewed faster than that. */
    if (clock->least > clock->most) {
        clock->least = least < most ? least : most;
        clock->most = most;
    }
}
