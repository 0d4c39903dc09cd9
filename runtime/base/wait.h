/*
 * How a thread waits: it spins while that is likely to pay, and then yields. All the while it keeps MPI moving, and
 * from the first yield on it watches for a fault and for the time limits.
 *
 * Another rank's one-sided or synchronous message stands still until this one calls MPI, and nothing tells us that
 * one has come. So the program's thread never sleeps where it may call MPI, as MPI's own waits do not. Any other
 * thread sleeps for ever longer.
 */
#ifndef GC_BASE_WAIT_H
#define GC_BASE_WAIT_H

#include <stdatomic.h>
#include <stdint.h>

#include "runtime/base/fault.h"
#include "runtime/base/waiting.h"

/* Zero all but the first group to begin a wait. */
struct gc_wait {
    struct gc_fault *fault;
    /* What to sleep on, or NULL. Whoever changes the word then calls gc_wake(). */
    const _Atomic uint32_t *word;
    _Atomic uint32_t *sleepers;
    const int *absent; /* the rank that is awaited, or NULL if it is not a rank; with no watchdog, it is timed here */
    bool for_sibling;  /* a thread of this process is awaited, and may need this CPU */
    struct gc_waiting *stalled; /* where to name `absent` to the watchdog once the wait is long; may be NULL */
    bool polls_mpi;             /* the caller tests an MPI request between pauses */

    uint32_t spins;
    bool may_call_mpi; /* known once it has `started` */
    bool warned;
    int64_t started;
};

/* What waits do for MPI, once the library uses one. */
struct gc_mpi_hooks {
    bool (*may_call)(void);
    void (*poll)(const struct gc_fault *fault, bool probes);
    void (*abort)(void); /* it returns if this thread may not */
};

void gc_wait_set_mpi_hooks(const struct gc_mpi_hooks *hooks);

/* End every rank of the job. */
_Noreturn void gc_abort_job(void);

/* Let a moment pass while the word holds `seen`. Returns a fault, once there is one. */
gpucoll_status_t gc_backoff(struct gc_wait *wait, uint32_t seen);

/* What a pause does for MPI, for a caller that only tests. */
void gc_poll(const struct gc_fault *fault);

void gc_futex_wake(const _Atomic uint32_t *word);

/* Sleep while the word holds `seen`, for at most `nanoseconds`, or with no limit if that is 0. */
void gc_futex_wait(const _Atomic uint32_t *word, uint32_t seen, int64_t nanoseconds);

/* There is no fence before the load, so a sleeper may be missed. That is why gc_backoff() only ever naps. */
static inline void gc_wake(const _Atomic uint32_t *word, const _Atomic uint32_t *sleepers)
{
    if (atomic_load_explicit(sleepers, memory_order_relaxed))
        gc_futex_wake(word);
}

/* From now on no wait in this process spins: ranks outnumber the CPUs. */
void gc_wait_set_crowded(void);
bool gc_wait_is_crowded(void);

/* The same, and a wait soon sleeps: ranks outnumber the CPUs of a quota, which a yield uses up as a spin does. */
void gc_wait_set_throttled(void);

/* Mark this thread as one of ours, which runs beside the program's. */
void gc_wait_mark_helper(void);
bool gc_wait_is_helper(void);

/* Whether a thread of ours would find a CPU beside the calling one. */
bool gc_wait_has_spare_cpu(void);

/* False on a thread of ours that must share its CPU with the program. */
bool gc_wait_has_own_cpu(void);

/* Monotonic nanoseconds. */
int64_t gc_now(void);

#endif
