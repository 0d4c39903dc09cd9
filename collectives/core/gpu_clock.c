#include "collectives/core/gpu_clock.h"

#include <time.h>

#include "runtime/base/wait.h"

/* The first readings come often, since any one may be seen late. */
enum { PERIOD_NS = 1000000000, EARLY_READINGS = 10, SPIN_NS = 100000, PATIENCE_NS = 10000000, NAP_NS = 20000 };

static void take_reading(struct gc_gpu_clock *clock, int64_t reading)
{
    const int64_t least = clock->asked_at - reading, most = gc_now() - reading;

    if (!clock->is_set || clock->offset > most)
        clock->offset = most;
    else if (clock->offset < least)
        clock->offset = least;
    clock->is_set = true;
    clock->is_asking = false;
    clock->readings += clock->readings < EARLY_READINGS;
}

static bool is_due(const struct gc_gpu_clock *clock)
{
    return !clock->is_set || gc_now() >= clock->asked_at + (PERIOD_NS >> (EARLY_READINGS - clock->readings));
}

bool gc_gpu_clock_update(struct gc_gpu_clock *clock)
{
    int64_t reading;

    if (!clock->is_asking && is_due(clock)) {
        clock->asked_at = gc_now();
        clock->is_asking = clock->ask(clock->context);
    }
    while (clock->is_asking) {
        if (clock->has_come(clock->context, &reading))
            take_reading(clock, reading);
        else if (gc_now() >= clock->asked_at + PATIENCE_NS)
            break;
        else if (gc_now() >= clock->asked_at + SPIN_NS)
            nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
    return clock->is_set;
}
