/*
 * Watches, and their calls.
 *
 * The watchdogs compare a watch's calls now and then, which names the call that differs. A program can make and free
 * communicators faster than that. So each closed watch also adds a hash of its calls to the process's balance, with a
 * factor that makes the hashes cancel over its ranks if they are equal.
 */
#include "collectives/api/watch.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/core/comm.h"
#include "runtime/base/host_info.h"

enum { LINGERING = 64 };

_Static_assert((int)GPUCOLL_WAITS_FOR_SOME == GC_COLLECTS && GPUCOLL_WAITS_FOR_ALL == (GC_COLLECTS | GC_SYNCHRONIZES) &&
                   (int)GPUCOLL_WAITS_FOR_RECEIVE == GC_SENDS && (int)GPUCOLL_WAITS_FOR_SEND == GC_RECEIVES &&
                   (int)GPUCOLL_WAITS_LATER == GC_DETACHES &&
                   GPUCOLL_WAITS_FOR_REQUEST == (GC_SENDS | GC_RECEIVES | GC_COMPLETES) &&
                   (int)GPUCOLL_WAS_STAGED == GC_IS_STAGED && (int)GPUCOLL_HAS_TAKEN_TURN == GC_TAKES_TURNS,
               "the public flags are passed on as they are");

struct gc_watched_job gc_watched_job;

/* The latest that were destroyed, which other ranks may yet compare their calls with. */
static struct {
    struct gpucoll_watch *watches[LINGERING];
    unsigned count;
} lingering;

/* twalk() passes no context. */
static struct {
    const gpucoll_watched_call_t *call;
    gc_site site;
    const struct gc_fault *fault;
} walk;

static int compare_ids(const void *left, const void *right)
{
    const uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void dispose(struct gc_comm_entry *entry)
{
    struct gc_watched *watched = (struct gc_watched *)entry;

    free(watched->watch);
    free(watched);
}

static void journal_closing(struct gpucoll_watch *watch, bool waits)
{
    struct gc_journal *journal = &watch->watched->journal;

    gc_journal_note_origin(journal, GC_SETUPS, watch->closing.site, watch->closing.label);
    gc_journal_start(journal, GC_SETUPS, GC_SETUP_DESTROY);
    if (!waits)
        gc_journal_finish(journal, GC_SETUPS);
}

/* Most of the journal's pages are never touched. */
struct gc_watched *gc_watch_activate(struct gpucoll_watch *watch, enum gc_monitor_kind kind)
{
    struct gc_watched *watched = watch->watched;

    if (watched || (watched = malloc(sizeof *watched)) == NULL)
        return watched;
    memset(watched, 0, offsetof(struct gc_watched, journal.runs));
    watched->watch = watch;
    watched->fault.settings = &gc_watched_job.settings;
    watched->fault.rank = watch->rank;
    watched->fault.roster = watch->roster;
    pthread_mutex_init(&watched->journal.lock, NULL);
    watched->entry.dispose = dispose;
    watched->entry.monitor = (struct gc_monitor){watch->id,
                                                 watch->id,
                                                 kind,
                                                 watch->rank,
                                                 watch->roster.size,
                                                 gc_watched_job.addresses,
                                                 .journal = &watched->journal,
                                                 .fault = &watched->fault,
                                                 .formatter = &gc_watched_job.formatter};
    if (!gc_watchdog_add(&watched->entry)) {
        free(watched);
        return NULL;
    }
    watch->watched = watched;
    if (watch->is_closed)
        journal_closing(watch, false);
    return watched;
}

void gc_watch_revive(uint64_t id)
{
    struct gpucoll_watch **found = tfind(&id, &gc_watched_job.watches, compare_ids);

    if (found)
        gc_watch_activate(*found, GC_WATCHED_CALLS);
}

gpucoll_watch_t gpucoll_watch_create(uint64_t id, const int *members, int size, int rank, const char *name)
{
    const size_t bytes = members ? (size_t)size * sizeof *members : 0;
    struct gpucoll_watch *watch = calloc(1, sizeof *watch + bytes), **added;

    if (!watch)
        return NULL;
    watch->id = watch->timer.id = id << 1 | 1;
    watch->rank = rank;
    watch->timer.traits = GC_IS_FOREIGN;
    watch->roster = (struct gc_roster){watch->name, .size = size, .processes = gc_watched_job.processes,
                                       .members = members ? memcpy(watch->members, members, bytes) : NULL};
    snprintf(watch->name, sizeof watch->name, "%s", name);
    gc_net_lock();
    added = tsearch(watch, &gc_watched_job.watches, compare_ids);
    if (added && *added == watch) {
        gc_roster_register(&watch->roster, rank);
    } else {
        free(watch);
        watch = NULL;
    }
    gc_net_unlock();
    /* At once, so that the collector knows of a member that never comes to its first call. */
    if (watch && gc_is_profiling())
        gc_timer_bind(&watch->timer, &watch->roster, rank);
    return watch;
}

const int *gpucoll_watch_members(gpucoll_watch_t watch)
{
    return watch->roster.members;
}

void gpucoll_watch_set_name(gpucoll_watch_t watch, const char *name)
{
    gc_net_lock();
    snprintf(watch->name, sizeof watch->name, "%s", name);
    gc_roster_register(&watch->roster, watch->rank);
    if (watch->watched)
        watch->watched->fault.roster.number = watch->roster.number;
    gc_net_unlock();
    if (watch->timer.comm)
        gc_timer_bind(&watch->timer, &watch->roster, watch->rank);
}

void gpucoll_comm_serve_watch(gpucoll_comm_t comm, gpucoll_watch_t watch)
{
    if (!comm || !watch)
        return;
    gc_net_lock();
    gc_roster_unregister(&comm->fault.roster);
    memcpy(comm->settings.name, watch->name, sizeof watch->name);
    comm->fault.roster.number = watch->roster.number;
    if (comm->team.entry)
        comm->team.entry->monitor.family = watch->id;
    gc_net_unlock();
    comm->is_timed = false;
    comm->device.timer = NULL;
}

static __attribute__((noinline)) struct gc_watched *activate(struct gpucoll_watch *watch)
{
    struct gc_watched *watched;

    gc_net_lock();
    watched = gc_watch_activate(watch, GC_WATCHED_CALLS);
    gc_watched_job.has_failed |= !watched;
    gc_net_unlock();
    return watched;
}

static __attribute__((noinline)) void open_span(struct gpucoll_watch *watch, const gpucoll_watched_call_t *call,
                                                gc_site site)
{
    watch->span = (struct gc_span){.bytes = call->bytes, .peer = GC_ANY_PEER, .flags = call->waits};
    gc_span_open(&watch->timer, &watch->span, call->name, site);
    if (watch->span.tally && call->waits & GC_DETACHES)
        gc_tally_add_traits(watch->span.tally, GC_ONLY_STARTS);
}

gpucoll_status_t gpucoll_watch_begin(gpucoll_watch_t watch, const gpucoll_watched_call_t *call, gpucoll_site_t site)
{
    struct gc_watched *watched = atomic_load_explicit(&watch->watched, memory_order_acquire);
    const struct gc_call_origin *latest;

    if (gc_is_profiling())
        open_span(watch, call, site);
    if (!call->signature || (!watched && (watch->roster.size == 1 || (watched = activate(watch)) == NULL)))
        return GPUCOLL_OK;
    latest = &watched->journal.calls[GC_HOST_CALLS].origin;
    if (site != latest->site || call->label[0] != latest->label[0] || call->label[1] != latest->label[1])
        gc_journal_note_origin(&watched->journal, GC_HOST_CALLS, site, call->label);
    gc_journal_start(&watched->journal, GC_HOST_CALLS, call->signature);
    watch->is_in_call = true;
    if (!atomic_load_explicit(&watched->fault.status, memory_order_relaxed) || watched->journal.is_unchecked)
        return GPUCOLL_OK;
    return gc_fault_check(&watched->fault);
}

static __attribute__((noinline)) void close_span(struct gc_timer *timer, struct gc_span *span, unsigned outcome)
{
    gc_tally_add_traits(span->tally, outcome & ~(unsigned)GPUCOLL_HAS_FAILED);
    gc_span_close(timer, span);
    span->tally = NULL;
}

void gpucoll_watch_end(gpucoll_watch_t watch, unsigned outcome)
{
    struct gc_watched *watched = atomic_load_explicit(&watch->watched, memory_order_relaxed);

    if (watch->is_in_call) {
        struct gc_calls *calls = &watched->journal.calls[GC_HOST_CALLS];

        /* An error handler may have jumped out of an earlier call. */
        atomic_store_explicit(&calls->finished, atomic_load_explicit(&calls->started, memory_order_relaxed),
                              memory_order_release);
        watch->is_in_call = false;
    }
    if (outcome & GPUCOLL_HAS_FAILED && (watched = activate(watch)) != NULL)
        watched->journal.is_unchecked = true;
    if (watch->span.tally)
        close_span(&watch->timer, &watch->span, outcome);
}

struct timing {
    struct gc_timer *timer;
    struct gc_span span;
};

_Static_assert(sizeof(struct timing) <= sizeof(gpucoll_timing_t), "the public struct has room for ours");

void gpucoll_watch_time(gpucoll_watch_t watch, const gpucoll_watched_call_t *call, int to, int from,
                        gpucoll_site_t site, gpucoll_timing_t *timing)
{
    const unsigned waits = call->waits;
    const bool has_one_peer = !(waits & GC_SENDS) || !(waits & GC_RECEIVES) || to == from;
    struct timing own = {watch ? &watch->timer : &gc_watched_job.requests,
                         {.bytes = call->bytes,
                          .peer = !has_one_peer      ? GC_ANY_PEER
                                  : waits & GC_SENDS ? to
                                                     : from,
                          .flags = waits}};

    gc_span_open(own.timer, &own.span, call->name, site);
    if (own.span.tally && !(waits & (GC_COLLECTS | GC_SENDS | GC_RECEIVES)))
        gc_tally_add_traits(own.span.tally, GC_ONLY_STARTS);
    if (own.span.tally && to >= 0)
        gc_span_post(own.timer, &own.span, to, true);
    if (own.span.tally && from >= 0)
        gc_span_post(own.timer, &own.span, from, false);
    memcpy(timing, &own, sizeof own);
}

void gpucoll_watch_stop(gpucoll_timing_t *timing, unsigned outcome)
{
    struct timing own;

    memcpy(&own, timing, sizeof own);
    if (own.span.tally)
        close_span(own.timer, &own.span, outcome);
}

static void add_to_balance(const struct gpucoll_watch *watch)
{
    const struct gc_journal *journal = &watch->watched->journal;
    const uint64_t calls = atomic_load(&journal->calls[GC_HOST_CALLS].started);
    const uint64_t hash =
        gc_scramble(gc_scramble(watch->id + calls) ^ gc_journal_find(journal, GC_HOST_CALLS, calls).hash);

    if (calls)
        gc_watched_job.balance += watch->rank ? hash : hash * (1 - (uint64_t)watch->roster.size);
    gc_watched_job.has_failed |= atomic_load(&journal->is_unchecked);
}

void gc_watch_close(struct gpucoll_watch *watch, const gpucoll_watched_call_t *call, gc_site site, bool waits)
{
    if (watch->is_closed)
        return;
    watch->is_closed = true;
    watch->closing = (struct gc_call_origin){.site = site, .label = {call->label[0], call->label[1]}};
    gc_roster_unregister(&watch->roster);
    if (watch->watched && watch->watched->entry.monitor.kind == GC_WATCHED_CALLS) {
        add_to_balance(watch);
        journal_closing(watch, waits);
    }
}

static void release(void *watch)
{
    struct gc_watched *watched = ((struct gpucoll_watch *)watch)->watched;

    if (watched)
        gc_watchdog_abandon(&watched->entry);
    else
        free(watch);
}

void gpucoll_watch_destroy(gpucoll_watch_t watch, const gpucoll_watched_call_t *call, gpucoll_site_t site)
{
    struct gpucoll_watch **oldest;

    gc_net_lock();
    gc_watch_close(watch, call, site, false);
    oldest = &lingering.watches[lingering.count++ % LINGERING];
    if (*oldest) {
        tdelete(*oldest, &gc_watched_job.watches, compare_ids);
        release(*oldest);
    }
    *oldest = watch;
    gc_net_unlock();
}

static void close_one(const void *node, VISIT visit, int depth)
{
    (void)visit, (void)depth;
    gc_watch_close(*(struct gpucoll_watch *const *)node, walk.call, walk.site, false);
}

void gc_watches_close(const gpucoll_watched_call_t *call, gc_site site)
{
    walk.call = call;
    walk.site = site;
    twalk(gc_watched_job.watches, close_one);
}

static void look_for_fault(const void *node, VISIT visit, int depth)
{
    const struct gc_watched *watched = (*(struct gpucoll_watch *const *)node)->watched;

    (void)visit, (void)depth;
    if (!walk.fault && watched && atomic_load(&watched->fault.status))
        walk.fault = &watched->fault;
}

const struct gc_fault *gc_watches_find_fault(void)
{
    walk.fault = NULL;
    twalk(gc_watched_job.watches, look_for_fault);
    return walk.fault;
}

void gc_watches_free(void)
{
    tdestroy(gc_watched_job.watches, release);
    gc_watched_job.watches = NULL;
}
