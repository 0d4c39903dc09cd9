#include "runtime/health.h"

#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/mpi_share.h"
#include "runtime/process.h"

enum { SECONDS_FOR_RANK_0_TO_REPORT = 2 };

static _Noreturn void end_job(const struct gc_health *health, gpucoll_status_t status)
{
    /* Every rank sees a mismatch, and one report is enough. */
    if (status == GPUCOLL_ERR_MISMATCH && health->rank != 0)
        sleep(SECONDS_FOR_RANK_0_TO_REPORT);
    gc_log(GC_LOG_ERROR, "rank %d on %s: %s", health->rank, gc_host_name(), health->message);
    gc_mpi_abort();
}

gpucoll_status_t gc_health_raise(struct gc_health *health, gpucoll_status_t status)
{
    if (!atomic_exchange(&health->claimed, true)) {
        snprintf(health->message, sizeof health->message, "%s", gpucoll_last_error());
        if (health->settings->on_fault == GC_ON_FAULT_ABORT)
            end_job(health, status);
        atomic_store_explicit(&health->status, status, memory_order_release);
    }
    while (!atomic_load(&health->status))
        sched_yield();
    return gc_health_check(health);
}
