/*
 * A job's profile, as the collector builds it up:
 *
 *     collector.c    serves the processes' connections
 *     intake.c       takes in what they send, on one clock
 *     queue.c        puts the events of all in the order of their times
 *     waits.c        finds whom each call has waited for, and how long
 *     blame.c        charges that to its first cause
 *     report/        writes the files and the summary
 *
 * Times are nanoseconds of the collector's clock. Its memory grows with the ranks, and not with the job's length.
 */
#ifndef GC_PROFILER_PROFILE_H
#define GC_PROFILER_PROFILE_H

#include "profiler/slices.h"
#include "runtime/base/roster.h"
#include "runtime/profile/wire.h"

enum { GC_LATENESS_STEPS = 128, GC_CAUSES = 32, GC_RANK_LIMIT = 1 << 24 };

/* The ranks that are known to be in the communicators that have one list of members. */
struct gc_membership {
    uint64_t hash;
    size_t size;
    unsigned char *bits;
};

struct gc_profiled_comm {
    struct gc_comm_declaration declared;
    struct gc_membership *membership;
    struct gc_rank *rank;
};

struct gc_profiled_site {
    struct gc_place place;
    struct gc_source source;
    bool is_resolved;
};

/* One rank's calls of one kind, at one site, on one communicator. */
struct gc_share {
    const struct gc_profiled_comm *comm;
    struct gc_profiled_site *site;
    char call[32], route[48];
    struct gc_totals totals;
    int64_t unfinished_ns; /* in calls that never ended, which the totals lack */
    int64_t wait_ns;
    int64_t caused_ns; /* others' waiting, by coming late to these calls */
    struct gc_share *next;
};

/* An event, or an open call, as the analysis has it. */
struct gc_happening {
    int64_t start, end;
    uint64_t communicator, bytes;
    struct gc_share *share;
    uint32_t call;
    int32_t peer;
    uint16_t track, flags;
    uint32_t kind;
};

struct gc_rank {
    struct gc_process process;
    bool is_cut_off; /* its process has ended with no last word */
    struct gc_cause {
        const struct gc_rank *rank;
        int64_t nanoseconds;
    } causes[GC_CAUSES]; /* of its waiting, from the largest down */
    int64_t lateness[GC_LATENESS_STEPS];
    struct gc_slices slices;
    struct gc_happening unfinished;     /* the longest call that it was in at its end; it may have no share */
    struct gc_history_of_rank *history; /* blame.c's */
    struct gc_mailbox *mailbox;         /* waits.c's */
};

/* Zeroed to begin with. */
struct gc_profile {
    char command[256];
    int64_t began_at, ended_at; /* 0 before the first process has come */
    int64_t began_on;           /* seconds since 1970 */
    int64_t step_ns;            /* of the ranks' lateness */
    int64_t clock_error;        /* the most by which a host's clock may be off */
    uint64_t lost;
    int largest_comm;
    struct gc_rank **ranks; /* by rank; any may be NULL */
    int rank_room, rank_count;
    struct gc_share *shares;
    size_t share_count;
    void *memberships, *sites, *comms; /* trees */
};

/* Memory, or else the end of the collector with a message. */
void *gc_profile_alloc(size_t count, size_t size);
void *gc_profile_check(void *memory);

/* Each of these makes what it does not find. */
struct gc_rank *gc_profile_rank(struct gc_profile *profile, int rank);
const struct gc_profiled_comm *gc_profile_comm(struct gc_profile *profile, const struct gc_comm_declaration *declared);

struct gc_share *gc_profile_add_share(struct gc_profile *profile, const struct gc_profiled_comm *comm,
                                      const struct gc_tally_declaration *declared);

static inline struct gc_rank *gc_profile_find_rank(const struct gc_profile *profile, int rank)
{
    return rank >= 0 && rank < profile->rank_room ? profile->ranks[rank] : NULL;
}

static inline bool gc_membership_has(const struct gc_membership *membership, const struct gc_rank *rank)
{
    const size_t number = (size_t)rank->process.rank;

    return number / 8 < membership->size && membership->bits[number / 8] >> number % 8 & 1;
}

/* Charge the waiting of `waiter` from `start` to `end` to the rank that came late to `cause`. */
void gc_profile_charge(struct gc_profile *profile, struct gc_rank *waiter, struct gc_share *cause, int64_t start,
                       int64_t end);

/* Widen the steps of lateness until they reach `time`. */
void gc_profile_reach(struct gc_profile *profile, int64_t time);

/* Keep `call` for the trace, if it is among those that are kept. `cause` may be NULL. */
void gc_profile_keep(const struct gc_profile *profile, const struct gc_happening *call, int64_t wait,
                     const struct gc_share *cause);

void gc_profile_free(struct gc_profile *profile);

#endif
