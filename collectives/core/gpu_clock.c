#include "collectives/core/gpu_clock.h"

#include <time.h>

#include "runtime/base/wait.h"

enum { PERIOD_NS = 1000000000, SPIN_NS = 100000, PATIENCE_NS = 10000000, NAP_NS = 20000, FIRST_READINGS = 3 };

static void take_reading(struct gc_gpu_clock *clock, int64_t reading)
{
    const int64_t least = clock->asked_at - reading, most = gc_now() - reading;

    if (!clock->is_set || clock->offset > most)
        clock->offset = most;
    else if (clock->offset < least)
        clock->offset = least;
    clock->is_set = true;
    clock->is_asking = false;
}

static void read_clock(struct gc_gpu_clock *clock, bool is_due, int64_t patience)
{
    int64_t reading;

    if (!clock->is_asking && is_due) {
        clock->asked_at = gc_now();
        clock->is_asking = clock->ask(clock->context);
    }
    while (clock->is_asking) {
        if (clock->has_come(clock->context, &reading))
            take_reading(clock, reading);
        else if (gc_now() >= clock->asked_at + patience)
            break;
        else if (gc_now() >= clock->asked_at + SPIN_NS)
            nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    }
}

void gc_gpu_clock_set(struct gc_gpu_clock *clock)
{
    for (int i = 0; i < FIRST_READINGS; i++)
        read_clock(clock, true, PATIENCE_NS);
}

void gc_gpu_clock_await(struct gc_gpu_clock *clock)
{
    read_clock(clock, false, gc_now() - clock->asked_at + PATIENCE_NS);
}

bool gc_gpu_clock_is_due(const struct gc_gpu_clock *clock)
{
    return !clock->is_set || gc_now() >= clock->asked_at + PERIOD_NS;
}

void gc_gpu_clock_update(struct gc_gpu_clock *clock)
{
    read_clock(clock, gc_gpu_clock_is_due(clock), SPIN_NS);
}
