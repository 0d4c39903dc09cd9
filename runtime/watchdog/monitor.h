/*
 * One rank's part in watching one communicator. It has no socket, thread or clock of its own, so it can be simulated.
 *
 * While all is well, the ranks form a ring. One whose calls have moved on sends a digest to its two neighbours, who
 * compare it with their journals and reply with their own. If neighbours agree all the way round, all ranks do. After
 * digests that differ, they exchange histories to find the first call that did.
 *
 * A rank that has found such a call, has had a fault, or has waited a while polls the others: it asks every rank for
 * its state, makes a diagnosis, and tells them all if that is a fault. Ranks take their turn to begin one in rank
 * order, being asked puts that off, and of two that still meet the lower goes on. So a fault gets one report, from a
 * rank that is alive, and no rank relies on another to pass anything along.
 *
 * Answers are given at different moments, so a fault is inferred only from what cannot change afterwards: calls that
 * have been made, a destroy that has begun, a process that has ended. Silence is never a fault, short of the time
 * limit, but for a message that has long been awaited from a rank in its destroy.
 */
#ifndef GC_WATCHDOG_MONITOR_H
#define GC_WATCHDOG_MONITOR_H

#include "runtime/base/fault.h"
#include "runtime/watchdog/diagnosis.h"
#include "runtime/watchdog/matching.h"
#include "runtime/watchdog/poll_all.h"
#include "runtime/watchdog/tree.h"

enum { GC_MONITOR_TICK_MS = 100, GC_MONITOR_IDLE_TICK_MS = 250 };

struct gc_monitor;

struct gc_monitor_actions {
    /* `waiter` has waited too long. This takes the finished poll over. A fault goes back to gc_monitor_decide(). */
    void (*report_stall)(struct gc_monitor *monitor, struct gc_poll_all *poll_all, int waiter, bool is_fault);
    /* The monitor's report is about to go out. Print it if it ends the job, and call gc_monitor_tell(), now or later.
     */
    void (*announce)(struct gc_monitor *monitor);
    /* The communicator has had a fault. After a report of ours, this comes once the others have been told. */
    void (*enforce)(struct gc_monitor *monitor, const struct gc_report *report);
    /* Add what else the process does. If that fills in the note, return the site of the wait that it describes. */
    gc_site (*describe_process)(const struct gc_monitor *monitor, struct gc_answer *answer);
};

enum gc_monitor_kind {
    GC_OWN_CALLS,
    GC_WATCHED_CALLS, /* of another library's, on the host */
    GC_MESSAGE_WAITS, /* in that library. They may rightly last for ever, so they count only for who waits for them. */
};

/* Zeroed but for the first group. */
struct gc_monitor {
    uint64_t id;     /* the same on all ranks; odd unless it is for our own calls */
    uint64_t family; /* as in struct gc_wait_id */
    enum gc_monitor_kind kind;
    int rank, ranks;
    const struct gc_address *addresses;          /* in the order of the roster's processes */
    void (*refresh)(struct gc_monitor *monitor); /* brings a journal up to date that no call writes; may be NULL */
    struct gc_journal *journal;
    struct gc_fault *fault;
    const struct gc_call_formatter *formatter;
    const struct gc_monitor_actions *actions;
    char gpu[16];
    struct gc_side {
        struct gc_neighbour *neighbour; /* before this rank, and after it; NULL if there is no such other rank */
        struct gc_digest sent, heard;
        unsigned welcomes;                /* the neighbour's, when `sent` was */
        bool awaits_reply, awaits_device; /* the digest that it has not answered told of new device calls */
        bool differs;
    } sides[2];
    struct gc_tree tree;
    struct gc_matching matching;

    int64_t told_at; /* its neighbours, of new calls */
    struct gc_divergence divergence;
    int64_t alarmed_at; /* when it found that, or a fault of its own */
    struct gc_stall stall;
    int64_t stalled_at;
    uint64_t waits;         /* the journal's, when the stall began */
    int64_t blames_at;      /* a rank that is gone, and may only have been quicker to finish */
    int64_t asked_at;       /* by another rank's poll */
    int64_t next_poll_at;   /* after one of its own that found no fault */
    struct gc_stall warned; /* the last stall that it warned of */

    enum gc_role role;
    bool is_announcing;
    struct gc_poll_all *poll_all;
    struct gc_report report; /* as it applies to this rank */
    int64_t decided_at;      /* 0 while there is none */
};

/* Do what is due, and return in how many milliseconds more will be. */
int gc_monitor_tend(struct gc_monitor *monitor);

/* A message for this communicator, on a connection that no poll owns. */
void gc_monitor_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message);

/* The same for a communicator that this process does not have; `failure` is the one that it ended with, if any. */
void gc_monitor_reply_unknown(struct gc_connection *connection, const struct gc_message *message,
                              gpucoll_status_t failure);

/* Make `report` the communicator's fault, unless it has one. This takes over `poll_all`, which has ended. */
void gc_monitor_decide(struct gc_monitor *monitor, struct gc_poll_all *poll_all, const struct gc_report *report);

/* Send that report to the other ranks. */
void gc_monitor_tell(struct gc_monitor *monitor);

/* These two are in answer.c. */
void gc_monitor_answer(struct gc_monitor *monitor, const struct gc_question *question, struct gc_answer *answer);

/* Write the call that this rank waits in, and return its site. */
gc_site gc_monitor_describe_wait(const struct gc_monitor *monitor, char text[static GC_NOTE_SIZE]);

static inline struct gc_snapshot gc_monitor_snapshot(const struct gc_monitor *monitor,
                                                     const struct gc_poll_all *poll_all)
{
    return (struct gc_snapshot){&monitor->fault->roster,
                                monitor->ranks,
                                monitor->addresses,
                                poll_all->answers,
                                monitor->formatter,
                                monitor->family,
                                monitor->kind == GC_MESSAGE_WAITS};
}

static inline const struct gc_address *gc_monitor_address(const struct gc_monitor *monitor, int rank)
{
    return &monitor->addresses[gc_roster_index(&monitor->fault->roster, rank)];
}

static inline bool gc_monitor_ends_job(const struct gc_monitor *monitor, const struct gc_report *report)
{
    return report->fatal || monitor->fault->settings->on_fault == GC_ON_FAULT_ABORT;
}

/* Of two ranks, each is on both sides of the other. */
static inline const struct gc_neighbour *gc_monitor_neighbour(const struct gc_monitor *monitor, int side)
{
    return monitor->sides[monitor->ranks == 2 ? 1 : side].neighbour;
}

void gc_monitor_end(struct gc_monitor *monitor);

/* The rank before this one, for `side` 0, or the one after it. */
static inline int gc_ring_rank(const struct gc_monitor *monitor, int side)
{
    return (monitor->rank + (side ? 1 : monitor->ranks - 1)) % monitor->ranks;
}

/* Between ring.c and fault_protocol.c. */
void gc_ring_tend(struct gc_monitor *monitor);
void gc_ring_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message);

#endif
