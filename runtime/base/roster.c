#include "runtime/base/roster.h"

#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/host_info.h"

enum { MEMBERS_MAX = 32 }; /* characters */

/* The live communicators that nothing but a number tells apart. */
struct namesakes {
    uint64_t key;
    int live, highest;
};

static struct {
    pthread_mutex_t lock;
    void *namesakes;
    atomic_int rank;
    atomic_int size; /* the most ranks that the launcher or any communicator has shown */
} job = {.lock = PTHREAD_MUTEX_INITIALIZER, .rank = -1};

struct gc_process gc_process_own(void)
{
    struct gc_process own = {job.rank >= 0 ? job.rank : gc_launch().rank, .pid = getpid()};

    snprintf(own.host, sizeof own.host, "%.*s", (int)sizeof own.host - 1, gc_host_name());
    return own;
}

void gc_process_remember_rank(int rank)
{
    atomic_compare_exchange_strong(&job.rank, &(int){-1}, rank);
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* With no memory to look, it trusts the launcher. */
static bool have_distinct_ranks(const struct gc_process *processes, int count)
{
    int *ranks = malloc((size_t)count * sizeof *ranks);
    bool distinct = true;

    for (int i = 0; i < count; i++) {
        distinct &= processes[i].rank >= 0;
        if (ranks)
            ranks[i] = processes[i].rank;
    }
    if (ranks && distinct)
        qsort(ranks, (size_t)count, sizeof *ranks, compare_ranks);
    for (int i = 1; ranks && i < count; i++)
        distinct &= ranks[i] != ranks[i - 1];
    free(ranks);
    return distinct;
}

void gc_processes_settle_ranks(struct gc_process *processes, int count)
{
    if (have_distinct_ranks(processes, count))
        return;
    for (int i = 0; i < count; i++)
        processes[i].rank = i;
}

static int compare_keys(const void *left, const void *right)
{
    const struct namesakes *a = left, *b = right;

    return (a->key > b->key) - (a->key < b->key);
}

static struct namesakes *find_namesakes(uint64_t key)
{
    struct namesakes **found = tfind(&(struct namesakes){.key = key}, &job.namesakes, compare_keys);

    return found ? *found : NULL;
}

static struct namesakes *add_namesakes(uint64_t key)
{
    struct namesakes *added = malloc(sizeof *added);

    if (!added)
        return NULL;
    *added = (struct namesakes){.key = key};
    if (tsearch(added, &job.namesakes, compare_keys))
        return added;
    free(added);
    return NULL;
}

void gc_roster_unregister(struct gc_roster *roster)
{
    struct namesakes *namesakes;

    if (!roster->name_key)
        return;
    pthread_mutex_lock(&job.lock);
    namesakes = find_namesakes(roster->name_key);
    namesakes->highest -= namesakes->highest == roster->number;
    if (--namesakes->live == 0) {
        tdelete(namesakes, &job.namesakes, compare_keys);
        free(namesakes);
    }
    pthread_mutex_unlock(&job.lock);
    roster->name_key = 0;
}

static uint64_t hash_members(const struct gc_roster *roster)
{
    uint64_t hash = 0;

    for (int rank = 0; rank < roster->size; rank++)
        hash = ((hash ^ hash >> 32) + (uint64_t)gc_roster_job_rank(roster, rank) + 1) * UINT64_C(0x9e3779b97f4a7c15);
    return hash;
}

void gc_roster_register(struct gc_roster *roster, int rank)
{
    struct namesakes *namesakes;
    uint64_t key;

    gc_roster_unregister(roster);
    if (!roster->membership)
        roster->membership = hash_members(roster);
    key = gc_hash(roster->membership + (uint64_t)rank, roster->name, strlen(roster->name)) | 1;
    pthread_mutex_lock(&job.lock);
    if (!job.size)
        job.size = gc_launch().size;
    if (roster->size > job.size)
        job.size = roster->size;
    if ((namesakes = find_namesakes(key)) != NULL || (namesakes = add_namesakes(key)) != NULL) {
        namesakes->live++;
        roster->number = ++namesakes->highest;
        roster->name_key = key;
    }
    pthread_mutex_unlock(&job.lock);
}

struct gc_phrase gc_roster_members(const struct gc_roster *roster)
{
    struct gc_phrase phrase = {""};
    int used = 0, first = 0;

    for (int last; first < roster->size && used <= MEMBERS_MAX; first = last + 1) {
        last = first;
        while (last + 1 < roster->size && gc_roster_job_rank(roster, last + 1) == gc_roster_job_rank(roster, last) + 1)
            last++;
        used += sprintf(phrase.text + used, "%s%d", used ? "," : "", gc_roster_job_rank(roster, first));
        if (last > first)
            used += sprintf(phrase.text + used, "-%d", gc_roster_job_rank(roster, last));
    }
    if (first < roster->size)
        sprintf(phrase.text + used, ",...");
    return phrase;
}

struct gc_phrase gc_roster_title(const struct gc_roster *roster)
{
    struct gc_phrase phrase;
    int used = sprintf(phrase.text, "\"%.63s\"", roster->name);

    if (roster->number > 1)
        used += sprintf(phrase.text + used, " #%d", roster->number);
    if (roster->processes && roster->size < job.size)
        sprintf(phrase.text + used, " [%.64s]", gc_roster_members(roster).text);
    return phrase;
}

struct gc_phrase gc_roster_who(const struct gc_roster *roster, int rank)
{
    const struct gc_process *process = gc_roster_process(roster, rank);
    struct gc_phrase phrase;

    if (process)
        sprintf(phrase.text, "rank %d (%.47s, pid %d)", process->rank, process->host, process->pid);
    else
        sprintf(phrase.text, "rank %d", rank);
    return phrase;
}
