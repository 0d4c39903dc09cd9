/* How far the ranks are known to agree in their device calls. The calling thread and the watchdog's share it. */
#ifndef GC_TRACE_AGREEMENT_H
#define GC_TRACE_AGREEMENT_H

#include <stdatomic.h>
#include <stdbool.h>

#include "runtime/trace/channels.h"

/* Zeroed to begin with. */
struct gc_agreement {
    _Atomic(struct gc_device_log *) log;       /* NULL until the device route is set up */
    _Atomic uint64_t wanted;                   /* the count that this rank needs compared */
    _Atomic uint64_t compared;                 /* all ranks have made this many, and the same ones */
    _Atomic(struct gc_channels *) channels;    /* NULL unless NCCL carries the messages */
    _Atomic uint64_t wanted_messages, urgings; /* the program raises the second for a round to start at once */
};

static inline uint64_t gc_agreement_begun(const struct gc_agreement *agreement)
{
    const struct gc_device_log *log = atomic_load(&agreement->log);

    return log ? __atomic_load_n(&log->begun.calls, __ATOMIC_ACQUIRE) : 0;
}

static inline bool gc_agreement_has_graphs(const struct gc_agreement *agreement)
{
    const struct gc_device_log *log = atomic_load(&agreement->log);

    return log && __atomic_load_n(&log->activity, __ATOMIC_RELAXED) > 0;
}

/* False if call `number` has not begun, or is forgotten. */
static inline bool gc_agreement_find(const struct gc_agreement *agreement, uint64_t number, struct gc_logged_call *call)
{
    const struct gc_logged_call *entry;

    if (number == 0 || number > gc_agreement_begun(agreement))
        return false;
    entry = &atomic_load(&agreement->log)->calls[number % GC_LOGGED_CALLS];
    call->signature = __atomic_load_n(&entry->signature, __ATOMIC_ACQUIRE);
    call->hash = __atomic_load_n(&entry->hash, __ATOMIC_ACQUIRE);
    return gc_agreement_begun(agreement) - number < GC_LOGGED_CALLS - GC_LOGGED_AT_ONCE;
}

static inline void gc_agreement_raise(_Atomic uint64_t *count, uint64_t value)
{
    for (uint64_t seen = atomic_load(count); seen < value && !atomic_compare_exchange_weak(count, &seen, value);)
        continue;
}

#endif
