/* The start and the end of the job whose calls are watched. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "collectives/api/watch.h"
#include "runtime/base/host_info.h"

enum { WORLD_ID = 1, MESSAGES_ID, AUDIT_NAP_NS = 10000000, AUDIT_NAPS = 300 };

struct greeting {
    uint64_t network;
    int64_t status;
};

static struct gpucoll_watch *world, *messages;

/* Only the watchdog's thread touches this. */
static gpucoll_message_wait_t message_wait;

static const void *label_message_wait(const void *context, char *text, size_t size)
{
    (void)context;
    snprintf(text, size, "%s", message_wait.text);
    return message_wait.site;
}

static void refresh_messages(struct gc_monitor *monitor)
{
    struct gc_waiting *waiting = &monitor->journal->calls[GC_HOST_CALLS].host;
    const uint64_t before = message_wait.serial;
    const bool waits = gc_watched_job.given.find_message_wait(&message_wait);

    if (!waits)
        message_wait = (gpucoll_message_wait_t){0};
    if (message_wait.serial != before)
        gc_waiting_set(waiting, GC_AWAITS_NOTHING);
    gc_waiting_set(waiting, !waits                  ? GC_AWAITS_NOTHING
                            : message_wait.peer < 0 ? GC_AWAITS_MESSAGES
                                                    : 1 + message_wait.peer);
}

static gpucoll_status_t add_watches(const char *name)
{
    const gpucoll_job_t *job = &gc_watched_job.given;
    struct gc_watched *waits = NULL;

    world = gpucoll_watch_create(WORLD_ID, NULL, job->size, job->rank, name);
    messages = gpucoll_watch_create(MESSAGES_ID, NULL, job->size, job->rank, "(requests)");
    gc_net_lock();
    if (world && messages && gc_watch_activate(world, GC_WATCHED_CALLS) &&
        (waits = gc_watch_activate(messages, GC_MESSAGE_WAITS)) != NULL) {
        waits->entry.monitor.refresh = refresh_messages;
        waits->fault.label = label_message_wait;
        gc_watchdog_set_reviver(gc_watch_revive);
    }
    gc_net_unlock();
    return waits ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "watch MPI's calls");
}

/* Collective. Returns the first failure of any rank's, which that rank warns of. */
static gpucoll_status_t greet(gpucoll_status_t status, uint64_t network, struct greeting *all, bool *spans_hosts)
{
    const gpucoll_job_t *job = &gc_watched_job.given;

    job->allgather(&(struct greeting){network, status}, all, sizeof *all);
    for (int rank = 0; rank < job->size; rank++) {
        *spans_hosts |= all[rank].network != network;
        if (!all[rank].status)
            continue;
        if (rank == job->rank)
            gc_log(GC_LOG_WARN, "going on with no watchdog for the calls that MPI runs: %s", gpucoll_last_error());
        return (gpucoll_status_t)all[rank].status;
    }
    return GPUCOLL_OK;
}

static void introduce(struct gc_address *own, bool spans_hosts)
{
    struct gc_watched_job *job = &gc_watched_job;

    if (spans_hosts)
        gc_watchdog_open_port(own);
    job->given.allgather(own, job->addresses, sizeof *own);
    for (int rank = 0; rank < job->given.size; rank++) {
        job->processes[rank] = (struct gc_process){rank, .pid = job->addresses[rank].pid};
        memcpy(job->processes[rank].host, job->addresses[rank].host, sizeof job->processes[rank].host);
    }
}

/* A bad setting is for the first communicator to refuse. A rank with no memory for the greetings cannot tell anyone. */
gpucoll_status_t gpucoll_watch_job(const gpucoll_job_t *given, const char *name, gpucoll_watch_t *result)
{
    struct gc_watched_job *job = &gc_watched_job;
    struct greeting *greetings = calloc((size_t)given->size, sizeof *greetings);
    struct gc_address own = {0};
    bool spans_hosts = false;
    gpucoll_status_t status;

    if (!greetings)
        gc_abort_job();
    job->given = *given;
    job->formatter.label = given->describe;
    job->addresses = calloc((size_t)given->size, sizeof *job->addresses);
    job->processes = calloc((size_t)given->size, sizeof *job->processes);
    gc_process_remember_rank(given->rank);
    gc_settings_load(&job->settings, NULL);
    gc_recorder_start(&job->settings);
    status = job->addresses && job->processes ? gc_watchdog_start(&own) : gc_fail_errno(ENOMEM, "watch MPI's calls");
    status = greet(status, own.network, greetings, &spans_hosts);
    if (!status && job->addresses && job->processes) {
        introduce(&own, spans_hosts);
        status = greet(add_watches(name), own.network, greetings, &spans_hosts);
    }
    free(greetings);
    if (!status && gc_is_profiling()) {
        job->requests.traits = GC_IS_FOREIGN;
        gc_timer_bind(&job->requests, &messages->roster, given->rank);
    }
    *result = status ? NULL : world;
    return status;
}

int gpucoll_is_profiling(void)
{
    return gc_is_profiling();
}

void gpucoll_profile_flush(void)
{
    if (gc_is_profiling())
        gc_recorder_flush();
}

uint64_t gpucoll_watch_job_close(const gpucoll_watched_call_t *call, gpucoll_site_t site, int *has_failed)
{
    uint64_t balance;

    gc_watchdog_note_finalizing(true);
    gc_net_lock();
    gc_watch_close(world, call, site, true);
    gc_watches_close(call, site);
    balance = gc_watched_job.balance;
    *has_failed = gc_watched_job.has_failed;
    gc_net_unlock();
    return balance;
}

/* The watchdogs may still have the calls on record. */
static gpucoll_status_t find_disagreement(void)
{
    const struct gc_fault *fault = NULL;

    gc_net_lock();
    gc_watchdog_audit();
    for (int nap = 0; nap < AUDIT_NAPS && (fault = gc_watches_find_fault()) == NULL; nap++) {
        gc_net_unlock();
        nanosleep(&(struct timespec){0, AUDIT_NAP_NS}, NULL);
        gc_net_lock();
    }
    gc_net_unlock();
    if (fault)
        return gc_fault_check(fault);
    return gc_fault_raise(&world->watched->fault,
                          gc_fail(GPUCOLL_ERR_MISMATCH,
                                  "ranks disagree in the calls on a communicator that they have long since freed:\n"
                                  "Make the same calls in the same order on every rank. To learn which differs, "
                                  "sleep for a second before communicators are freed."));
}

gpucoll_status_t gpucoll_watch_job_end(uint64_t sum)
{
    gpucoll_status_t status;

    gc_journal_finish(&world->watched->journal, GC_SETUPS);
    status = sum ? find_disagreement() : GPUCOLL_OK;
    gc_net_lock();
    gc_watches_free();
    gc_net_unlock();
    gc_watchdog_note_finalizing(false);
    gpucoll_profile_flush();
    return status;
}
