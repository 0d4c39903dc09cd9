#include "runtime/base/fault.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/wait.h"

enum {
    NAP_NS = 1000000,
    NAPS_FOR_THE_WATCHDOG = 8000,
    NAPS_FOR_RANK_0 = 2000, /* with no watchdog, every rank sees a mismatch, and one report is enough */
};

void gc_fault_halt(struct gc_fault *fault)
{
    void (*halt)(void *) = atomic_load(&fault->halt);

    if (halt && !atomic_exchange(&fault->halted, true))
        halt(fault->context);
}

void gc_fault_commit(struct gc_fault *fault, gpucoll_status_t status, const char *message)
{
    atomic_fetch_add(&fault->committers, 1);
    if (!atomic_exchange(&fault->committing, true)) {
        snprintf(fault->message, sizeof fault->message, "%s", message);
        atomic_store(&fault->status, status);
        gc_fault_halt(fault);
    }
    atomic_fetch_sub(&fault->committers, 1);
}

void gc_fault_withdraw_halt(struct gc_fault *fault)
{
    atomic_store(&fault->halt, NULL);
    while (atomic_load(&fault->committers) > 0)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}

void gc_fault_commit_fatal(struct gc_fault *fault, gpucoll_status_t status)
{
    if (atomic_exchange(&fault->committing, true))
        return;
    fault->is_fatal = true;
    atomic_store(&fault->status, status);
}

bool gc_fault_prepare_exit(struct gc_fault *fault)
{
    if (!atomic_load(&fault->halt) || !fault->halts_at_exit)
        return false;
    gc_fault_commit_fatal(fault, GPUCOLL_ERR_PEER);
    gc_fault_halt(fault);
    return true;
}

void gc_fault_recall(const struct gc_fault *fault)
{
    while (fault->is_fatal)
        pause();
    gc_set_error("%s", fault->message);
}

/* With `naps` below 0, for as long as it takes. */
static bool await_status(const struct gc_fault *fault, int naps)
{
    for (; naps != 0 && !atomic_load(&fault->status); naps -= naps > 0)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    return atomic_load(&fault->status) != GPUCOLL_OK;
}

static void decide_alone(struct gc_fault *fault, gpucoll_status_t status)
{
    if (fault->settings->on_fault != GC_ON_FAULT_ABORT) {
        gc_fault_commit(fault, status, fault->pending_text);
        return;
    }
    if (status == GPUCOLL_ERR_MISMATCH && fault->rank != 0)
        await_status(fault, NAPS_FOR_RANK_0);
    gc_log(GC_LOG_ERROR, "%s: %s", gc_roster_who(&fault->roster, fault->rank).text, fault->pending_text);
    gc_fault_prepare_exit(fault);
    gc_abort_job();
}

bool gc_fault_set_pending(struct gc_fault *fault, gpucoll_status_t status, const char *text)
{
    char label[GC_MESSAGE_MAX / 4];

    if (atomic_load(&fault->status) || atomic_exchange(&fault->has_pending, true))
        return false;
    /* A back end words a mismatch in our calls, which a binding's program never made. */
    gc_fault_label(fault, label, sizeof label);
    if (status == GPUCOLL_ERR_MISMATCH && *label)
        snprintf(fault->pending_text, sizeof fault->pending_text,
                 "ranks disagree in a call on communicator %s:\n  %s  %s\n"
                 "Make the same calls in the same order on every rank.",
                 gc_roster_title(&fault->roster).text, gc_roster_who(&fault->roster, fault->rank).text, label);
    else
        snprintf(fault->pending_text, sizeof fault->pending_text, "%s", text);
    atomic_store(&fault->pending, status);
    return true;
}

gpucoll_status_t gc_fault_raise(struct gc_fault *fault, gpucoll_status_t status)
{
    if ((atomic_load(&fault->tolerated) >> status & 1) ||
        (status == GPUCOLL_ERR_PEER && gc_now() < atomic_load(&fault->excused_until))) {
        gc_fault_commit(fault, status, gpucoll_last_error());
    } else if (gc_fault_set_pending(fault, status, gpucoll_last_error())) {
        if (fault->alert)
            fault->alert();
        if (!await_status(fault, fault->alert ? NAPS_FOR_THE_WATCHDOG : 0))
            decide_alone(fault, status);
    }
    await_status(fault, -1);
    return gc_fault_check(fault);
}
