#include "runtime/base/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/host_info.h"

enum {
    SPINS_BETWEEN_CLOCK_READS = 64,
    SPIN_NS = 30000,
    YIELD_NS = 5000000,
    SHORTEST_NAP_NS = 20000,
    LONGEST_NAP_NS = 1000000,
    NAP_FRACTION = 32, /* of the time waited so far, which bounds what napping adds to a wait */
    SECOND_NS = 1000000000,
};

static atomic_bool crowded, throttled;
static const struct gc_mpi_hooks *_Atomic mpi_hooks;
static _Thread_local bool is_helper;
/* A yield to a thread that computes gives away a whole time slice, while a sleeper gets the CPU back on waking. */
static _Thread_local bool never_yields;

void gc_wait_set_crowded(void)
{
    atomic_store_explicit(&crowded, true, memory_order_relaxed);
}

void gc_wait_set_throttled(void)
{
    gc_wait_set_crowded();
    atomic_store_explicit(&throttled, true, memory_order_relaxed);
}

bool gc_wait_is_crowded(void)
{
    return atomic_load_explicit(&crowded, memory_order_relaxed);
}

bool gc_wait_has_spare_cpu(void)
{
    cpu_set_t cpus;

    return !gc_wait_is_crowded() && (sched_getaffinity(0, sizeof cpus, &cpus) != 0 || CPU_COUNT(&cpus) > 1);
}

void gc_wait_mark_helper(void)
{
    never_yields = !gc_wait_has_spare_cpu();
    /* By default a timer may be 50 us late, which is longer than a short nap. */
    prctl(PR_SET_TIMERSLACK, 1000UL);
    is_helper = true;
}

bool gc_wait_is_helper(void)
{
    return is_helper;
}

void gc_wait_set_mpi_hooks(const struct gc_mpi_hooks *hooks)
{
    atomic_store(&mpi_hooks, hooks);
}

/* Launchers end a job when a rank leaves with a failure. */
void gc_abort_job(void)
{
    fflush(stdout);
    if (mpi_hooks)
        mpi_hooks->abort();
    _exit(EXIT_FAILURE);
}

bool gc_wait_has_own_cpu(void)
{
    return !never_yields;
}

int64_t gc_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

void gc_futex_wake(const _Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

void gc_futex_wait(const _Atomic uint32_t *word, uint32_t seen, int64_t nanoseconds)
{
    const struct timespec limit = {nanoseconds / SECOND_NS, nanoseconds % SECOND_NS};

    syscall(SYS_futex, word, FUTEX_WAIT, seen, nanoseconds ? &limit : NULL, NULL, 0);
}

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void nap(const struct gc_wait *wait, uint32_t seen, int64_t waited)
{
    int64_t length = SHORTEST_NAP_NS + waited / NAP_FRACTION;

    if (length > LONGEST_NAP_NS)
        length = LONGEST_NAP_NS;
    if (!wait->word) {
        nanosleep(&(struct timespec){0, length}, NULL);
        return;
    }
    atomic_fetch_add(wait->sleepers, 1);
    gc_futex_wait(wait->word, seen, length);
    atomic_fetch_sub(wait->sleepers, 1);
}

static gpucoll_status_t check_limits(struct gc_wait *wait, double seconds)
{
    const struct gc_settings *settings = wait->fault->settings;
    const struct gc_roster *roster = &wait->fault->roster;

    if (settings->timeout > 0 && seconds > settings->timeout)
        return gc_fault_raise(wait->fault, gc_fail(GPUCOLL_ERR_TIMEOUT,
                                                   "%s did not come within %g s on communicator %s.\n"
                                                   "Check that it makes the same calls, or raise GPUCOLL_TIMEOUT.",
                                                   gc_roster_who(roster, *wait->absent).text, settings->timeout,
                                                   gc_roster_title(roster).text));
    if (settings->warn_after > 0 && seconds > settings->warn_after && !wait->warned) {
        wait->warned = true;
        gc_log(GC_LOG_WARN, "%s has waited %g s for %s on communicator %s.",
               gc_roster_who(roster, wait->fault->rank).text, settings->warn_after,
               gc_roster_who(roster, *wait->absent).text, gc_roster_title(roster).text);
    }
    return GPUCOLL_OK;
}

static bool may_call_mpi(void)
{
    return mpi_hooks && mpi_hooks->may_call();
}

static void poll_mpi(const struct gc_fault *fault, bool probes)
{
    if (mpi_hooks)
        mpi_hooks->poll(fault, probes);
}

void gc_poll(const struct gc_fault *fault)
{
    poll_mpi(fault, may_call_mpi());
}

/* The first spins are those of a call whose ranks have come together, and leave MPI alone. */
static void spin(struct gc_wait *wait)
{
    wait->spins++;
    relax();
    if (wait->started)
        poll_mpi(wait->fault, wait->may_call_mpi && !wait->polls_mpi && !is_helper);
}

static bool may_sleep(const struct gc_wait *wait, int64_t waited)
{
    if (waited >= SPIN_NS && atomic_load_explicit(&throttled, memory_order_relaxed))
        return true;
    if (wait->may_call_mpi && !is_helper)
        return false;
    return waited >= YIELD_NS || never_yields || (wait->for_sibling && waited >= SPIN_NS);
}

gpucoll_status_t gc_backoff(struct gc_wait *wait, uint32_t seen)
{
    const bool may_spin = !wait->for_sibling && !gc_wait_is_crowded();
    gpucoll_status_t status;
    int64_t waited = 0;

    if (may_spin && wait->spins < SPINS_BETWEEN_CLOCK_READS) {
        spin(wait);
        return GPUCOLL_OK;
    }
    if (wait->started) {
        waited = gc_now() - wait->started;
    } else {
        wait->started = gc_now();
        wait->may_call_mpi = may_call_mpi();
    }
    if (waited < SPIN_NS || (wait->may_call_mpi && !is_helper))
        wait->spins = 0;
    if (may_spin && waited < SPIN_NS)
        return GPUCOLL_OK;
    /* Among crowded ranks, the first yield is often the only one. */
    poll_mpi(wait->fault, wait->may_call_mpi && !wait->polls_mpi && (may_spin || waited > 0));
    if (waited >= YIELD_NS && wait->stalled)
        gc_waiting_set(wait->stalled, 1 + *wait->absent);
    /* MPI may have yielded too. */
    if (wait->word && atomic_load_explicit(wait->word, memory_order_relaxed) != seen)
        return gc_fault_check(wait->fault);
    if (may_sleep(wait, waited))
        nap(wait, seen, waited);
    else
        sched_yield();
    status = gc_fault_check(wait->fault);
    return !status && wait->absent && !wait->fault->alert ? check_limits(wait, (double)waited / SECOND_NS) : status;
}
