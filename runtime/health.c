#include "runtime/health.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "runtime/mpi_share.h"
#include "runtime/process.h"

enum {
    NAP_NS = 1000000,
    NAPS_FOR_THE_WATCHDOG = 8000,
    NAPS_FOR_RANK_0 = 2000, /* with no watchdog, every rank sees a mismatch, and one report is enough */
};

void gc_health_halt(struct gc_health *health)
{
    void (*halt)(void *) = atomic_load(&health->halt);

    if (halt && !atomic_exchange(&health->halted, true))
        halt(health->context);
}

void gc_health_settle(struct gc_health *health, gpucoll_status_t status, const char *message)
{
    if (atomic_exchange(&health->settling, true))
        return;
    snprintf(health->message, sizeof health->message, "%s", message);
    atomic_store(&health->status, status);
    gc_health_halt(health);
}

void gc_health_doom(struct gc_health *health, gpucoll_status_t status)
{
    if (atomic_exchange(&health->settling, true))
        return;
    health->doomed = true;
    atomic_store(&health->status, status);
}

bool gc_health_prepare_exit(struct gc_health *health)
{
    if (!atomic_load(&health->halt) || !health->halts_at_exit)
        return false;
    gc_health_doom(health, GPUCOLL_ERR_PEER);
    gc_health_halt(health);
    return true;
}

void gc_health_tell(const struct gc_health *health)
{
    while (health->doomed)
        pause();
    gc_set_error("%s", health->message);
}

/* With `naps` below 0, for as long as it takes. */
static bool await_status(const struct gc_health *health, int naps)
{
    for (; naps != 0 && !atomic_load(&health->status); naps -= naps > 0)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    return atomic_load(&health->status) != GPUCOLL_OK;
}

static void decide_alone(struct gc_health *health, gpucoll_status_t status)
{
    if (health->settings->on_fault != GC_ON_FAULT_ABORT) {
        gc_health_settle(health, status, health->claim_text);
        return;
    }
    if (status == GPUCOLL_ERR_MISMATCH && health->rank != 0)
        await_status(health, NAPS_FOR_RANK_0);
    gc_log(GC_LOG_ERROR, "rank %d on %s: %s", health->rank, gc_host_name(), health->claim_text);
    gc_health_prepare_exit(health);
    gc_mpi_abort();
}

gpucoll_status_t gc_health_raise(struct gc_health *health, gpucoll_status_t status)
{
    if (!atomic_load(&health->status) && !atomic_exchange(&health->claiming, true)) {
        snprintf(health->claim_text, sizeof health->claim_text, "%s", gpucoll_last_error());
        atomic_store(&health->claim, status);
        if (health->alert)
            health->alert();
        if (!await_status(health, health->alert ? NAPS_FOR_THE_WATCHDOG : 0))
            decide_alone(health, status);
    }
    await_status(health, -1);
    return gc_health_check(health);
}
