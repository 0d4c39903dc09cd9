/* Who the ranks of a communicator are in the job, and what reports call it and them. */
#ifndef GC_BASE_ROSTER_H
#define GC_BASE_ROSTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* It has no padding, and travels as it is. */
struct gc_process {
    int32_t rank; /* in the job; negative if it does not know */
    int32_t pid;
    char host[48];
};

struct gc_roster {
    const char *name;
    int number; /* from 1, among the live communicators that have these ranks and this name; or 0 */
    int size;
    const struct gc_process *processes; /* NULL until they are known */
    const int *members;                 /* each rank's place in `processes`; NULL if that is its number */
    bool shares_process;                /* this process holds more than one of its ranks */
    uint64_t membership;                /* a hash of the ranks in the job */
    uint64_t name_key;                  /* roster.c's */
};

struct gc_phrase {
    char text[160];
};

/* This process. Its rank is the one that was remembered, or else the launcher's. */
struct gc_process gc_process_own(void);

/* Only the first counts. */
void gc_process_remember_rank(int rank);

/* Unless all have a rank and no two the same, as where they are threads, rank them as they stand. */
void gc_processes_settle_ranks(struct gc_process *processes, int count);

/* Once its processes are known, and again whenever its name changes. `rank` is the caller's. */
void gc_roster_register(struct gc_roster *roster, int rank);

/* Give up its number. It keeps that for reports. */
void gc_roster_unregister(struct gc_roster *roster);

static inline int gc_roster_index(const struct gc_roster *roster, int rank)
{
    return roster->members ? roster->members[rank] : rank;
}

/* NULL if that is not known. */
static inline const struct gc_process *gc_roster_process(const struct gc_roster *roster, int rank)
{
    return roster && roster->processes && rank >= 0 && rank < roster->size
               ? &roster->processes[gc_roster_index(roster, rank)]
               : NULL;
}

static inline int gc_roster_job_rank(const struct gc_roster *roster, int rank)
{
    const struct gc_process *process = gc_roster_process(roster, rank);

    return process ? process->rank : rank;
}

/* `"row" #2 [4-7]`, with no number if that is 1, and no ranks if it has all of the job's. */
struct gc_phrase gc_roster_title(const struct gc_roster *roster);

/* "4-7", or "0,8,16,...". */
struct gc_phrase gc_roster_members(const struct gc_roster *roster);

/* "rank 3 (node07, pid 4211)". */
struct gc_phrase gc_roster_who(const struct gc_roster *roster, int rank);

#endif
