#include "runtime/watchdog/comm_entry.h"

#include <search.h>

#include "runtime/watchdog/thread.h"

static struct {
    struct gc_comm_entry *newest;
    void *by_id;
} entries;

static atomic_int finalizers;

void gc_watchdog_note_finalizing(bool begins)
{
    atomic_fetch_add(&finalizers, begins ? 1 : -1);
}

static int compare_ids(const void *left, const void *right)
{
    const struct gc_monitor_id *a = left, *b = right;

    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : (a->rank > b->rank) - (a->rank < b->rank);
}

bool gc_comm_entries_add(struct gc_comm_entry *entry)
{
    entry->key = (struct gc_monitor_id){entry->monitor.id, entry->monitor.rank};
    if (!tsearch(&entry->key, &entries.by_id, compare_ids))
        return false;
    entry->next = entries.newest;
    entry->place = &entries.newest;
    if (entry->next)
        entry->next->place = &entry->next;
    entries.newest = entry;
    return true;
}

void gc_comm_entries_remove(struct gc_comm_entry *entry)
{
    if (gc_comm_entries_find(entry->key.id, entry->key.rank) == entry)
        tdelete(&entry->key, &entries.by_id, compare_ids);
    *entry->place = entry->next;
    if (entry->next)
        entry->next->place = entry->place;
    entry->left = true;
}

struct gc_comm_entry *gc_comm_entries_newest(void)
{
    return entries.newest;
}

struct gc_comm_entry *gc_comm_entries_find(uint64_t id, int64_t rank)
{
    char **found = tfind(&(struct gc_monitor_id){id, rank}, &entries.by_id, compare_ids);

    return found ? (struct gc_comm_entry *)(*found - offsetof(struct gc_comm_entry, key)) : NULL;
}

struct gc_comm_entry *gc_comm_entries_largest(void)
{
    struct gc_comm_entry *chosen = entries.newest;

    for (struct gc_comm_entry *entry = entries.newest; entry; entry = entry->next)
        if (entry->monitor.ranks >= chosen->monitor.ranks)
            chosen = entry;
    return chosen;
}

const struct gc_address *gc_comm_entries_first_rank(uint64_t shunned)
{
    const struct gc_monitor *monitor = &gc_comm_entries_largest()->monitor;
    const struct gc_roster *roster = &monitor->fault->roster;
    int first = monitor->rank;

    for (int rank = 0; rank < monitor->ranks; rank++)
        if (gc_roster_job_rank(roster, rank) < gc_roster_job_rank(roster, first) &&
            gc_monitor_address(monitor, rank)->name != shunned)
            first = rank;
    return gc_monitor_address(monitor, first);
}

/* A process may hold several of the job's ranks, on threads. */
static bool is_same_rank(const struct gc_monitor *a, const struct gc_monitor *b)
{
    const struct gc_roster *first = &a->fault->roster, *second = &b->fault->roster;

    return !(first->shares_process || second->shares_process) ||
           gc_roster_job_rank(first, a->rank) == gc_roster_job_rank(second, b->rank);
}

static bool is_other_wait(const struct gc_monitor *other, const struct gc_monitor *monitor)
{
    return other->family != monitor->family && other->stall.call && other->stall.milliseconds > 0 &&
           is_same_rank(other, monitor);
}

/* Of one family, the program's own communicator goes first. A wait for a request says least, and goes last. */
static bool goes_before(const struct gc_monitor *a, const struct gc_monitor *b)
{
    if (a->family == b->family)
        return a->kind == GC_WATCHED_CALLS;
    if (a->kind == GC_MESSAGE_WAITS || b->kind == GC_MESSAGE_WAITS)
        return b->kind == GC_MESSAGE_WAITS;
    return a->stall.milliseconds > b->stall.milliseconds;
}

static bool is_listed(const struct gc_answer *answer, uint64_t family)
{
    for (uint32_t i = 0; i < answer->elsewhere_count; i++)
        if (answer->elsewhere[i].family == family)
            return true;
    return false;
}

static const struct gc_monitor *next_other_wait(const struct gc_monitor *monitor, const struct gc_answer *answer)
{
    const struct gc_monitor *chosen = NULL;

    for (struct gc_comm_entry *entry = entries.newest; entry; entry = entry->next) {
        struct gc_monitor *other = &entry->monitor;

        if (is_other_wait(other, monitor))
            gc_ring_tend(other); /* it may have ended since the last tick */
        if (is_other_wait(other, monitor) && !is_listed(answer, other->family) &&
            (!chosen || goes_before(other, chosen)))
            chosen = other;
    }
    return chosen;
}

static gc_site note_wait(const struct gc_monitor *other, struct gc_answer *answer)
{
    char call[GC_NOTE_SIZE];
    const gc_site site = gc_monitor_describe_wait(other, call);

    answer->notes_wait = true;
    if (other->kind == GC_MESSAGE_WAITS)
        snprintf(answer->note, sizeof answer->note, "in %.190s", call);
    else
        snprintf(answer->note, sizeof answer->note, "waiting on communicator %.70s, in %.100s",
                 gc_roster_title(&other->fault->roster).text, call);
    return site;
}

gc_site gc_comm_entries_describe(const struct gc_monitor *monitor, struct gc_answer *answer)
{
    const struct gc_monitor *other, *longest = NULL;

    answer->is_finalizing = atomic_load(&finalizers) > 0;
    while (answer->elsewhere_count < GC_OTHER_WAITS && (other = next_other_wait(monitor, answer)) != NULL) {
        answer->elsewhere[answer->elsewhere_count++] = (struct gc_wait_id){other->id, other->family, other->rank};
        longest = longest ? longest : other;
    }
    if (!longest)
        return NULL;
    answer->elsewhere_ms = longest->stall.milliseconds;
    return *answer->note ? NULL : note_wait(longest, answer);
}

void gc_comm_entries_forget(void)
{
    for (; entries.newest; entries.newest = entries.newest->next)
        entries.newest->left = true;
    entries.by_id = NULL;
}
