#include "runtime/wait.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "runtime/mpi_share.h"
#include "runtime/process.h"

enum {
    SPINS_BETWEEN_CLOCK_READS = 64,
    SPIN_NS = 30000,
    YIELD_NS = 5000000,
    SHORTEST_NAP_NS = 20000,
    LONGEST_NAP_NS = 1000000,
    NAP_FRACTION = 32, /* of the time waited so far, which bounds what napping adds to a wait */
    SECOND_NS = 1000000000,
};

static atomic_bool crowded;
/* A yield to a thread that computes gives away a whole time slice, while a sleeper gets the CPU back on waking. */
static _Thread_local bool never_yields;

void gc_wait_set_crowded(void)
{
    atomic_store_explicit(&crowded, true, memory_order_relaxed);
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
    gc_mpi_mark_helper();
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
    const struct gc_settings *settings = wait->health->settings;

    if (settings->timeout > 0 && seconds > settings->timeout)
        return gc_health_raise(wait->health, gc_fail(GPUCOLL_ERR_TIMEOUT,
                                                     "rank %d did not come within %g s on communicator \"%s\".\n"
                                                     "Check that it makes the same calls, or raise GPUCOLL_TIMEOUT.",
                                                     *wait->absent, settings->timeout, settings->name));
    if (settings->warn_after > 0 && seconds > settings->warn_after && !wait->warned) {
        wait->warned = true;
        gc_log(GC_LOG_WARN, "rank %d on %s has waited %g s for rank %d on communicator \"%s\".", wait->health->rank,
               gc_host_name(), settings->warn_after, *wait->absent, settings->name);
    }
    return GPUCOLL_OK;
}

gpucoll_status_t gc_pause(struct gc_wait *wait, uint32_t seen)
{
    const bool may_spin = !wait->for_sibling && !gc_wait_is_crowded();
    gpucoll_status_t status;
    int64_t waited;

    if (may_spin && wait->spins < SPINS_BETWEEN_CLOCK_READS) {
        wait->spins++;
        relax();
        return GPUCOLL_OK;
    }
    if (!wait->started) {
        wait->started = gc_now();
        waited = 0;
    } else {
        waited = gc_now() - wait->started;
    }
    if (may_spin && waited < SPIN_NS) {
        wait->spins = 0;
        return GPUCOLL_OK;
    }
    if (waited >= SPIN_NS)
        gc_mpi_poll(wait->health->mpi);
    if (waited >= YIELD_NS && wait->stalled)
        gc_calls_await(wait->stalled, 1 + *wait->absent);
    if (waited < YIELD_NS && !never_yields && !(wait->for_sibling && waited >= SPIN_NS))
        sched_yield();
    else
        nap(wait, seen, waited);
    status = gc_health_check(wait->health);
    return !status && wait->absent && !wait->health->alert ? check_limits(wait, (double)waited / SECOND_NS) : status;
}
