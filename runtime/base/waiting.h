/* What a thread has long been waiting for, shown to the watchdog. */
#ifndef GC_BASE_WAITING_H
#define GC_BASE_WAITING_H

#include <stdatomic.h>
#include <stdint.h>

/* What is awaited where the journal's counts do not show it. Above these, 1 + the rank at a message's other end. */
enum { GC_AWAITS_MESSAGES = -2, GC_AWAITS_CALLS, GC_AWAITS_NOTHING };

/* Each has one writer. */
struct gc_waiting {
    _Atomic int32_t awaited;
    _Atomic uint64_t waits; /* how many such waits have ended, which tells many short ones from a long one */
};

static inline void gc_waiting_set(struct gc_waiting *waiting, int32_t awaited)
{
    const int32_t before = atomic_load_explicit(&waiting->awaited, memory_order_relaxed);

    if (before == awaited)
        return;
    if (before != GC_AWAITS_NOTHING)
        atomic_fetch_add_explicit(&waiting->waits, 1, memory_order_release);
    atomic_store_explicit(&waiting->awaited, awaited, memory_order_release);
}

#endif
