/* What the ranks' answers mean, and how to say it. These are pure functions. */
#ifndef GC_WATCHDOG_DIAGNOSIS_H
#define GC_WATCHDOG_DIAGNOSIS_H

#include <stdio.h>

#include "runtime/watchdog/message.h"

/* How to put the signatures of host and device calls into words. */
struct gc_call_formatter {
    void (*describe)(uint64_t signature, char *text, size_t size);
    const char *(*difference)(uint64_t a, uint64_t b); /* the name of a field */
    /* Set this thread's error for a message whose ends have different tags. */
    gpucoll_status_t (*refuse)(uint64_t sent, int from, uint64_t expected, int to, const char *communicator);
};

struct gc_snapshot {
    const char *communicator;
    int ranks;
    const struct gc_address *addresses;
    const struct gc_answer *answers;
    const struct gc_call_formatter *formatter;
};

/* The rank that has waited longest, or -1 if none waits. */
int gc_snapshot_longest_waiting(const struct gc_snapshot *snapshot);

/* Whether any rank that `waiter` needs has yet to make the call; with `refused`, because its own was refused. */
bool gc_snapshot_has_absent(const struct gc_snapshot *snapshot, int waiter, bool refused);

/* Whether a rank that has answered has yet to make the call in which others differ. */
bool gc_snapshot_has_laggard(const struct gc_snapshot *snapshot, struct gc_divergence divergence);

/* The report of ranks that were asked about `divergence`. */
void gc_diagnose_mismatch(const struct gc_snapshot *snapshot, struct gc_divergence divergence,
                          struct gc_report *report);

/* False, unless a binding has labelled the ranks' calls. Then the report of a mismatch gives those labels alone. */
bool gc_diagnose_labelled_mismatch(const struct gc_snapshot *snapshot, struct gc_report *report);

/* False, unless a rank has left or failed while others still need it; or, `with_deaths`, has died. */
bool gc_diagnose_loss(const struct gc_snapshot *snapshot, bool with_deaths, struct gc_report *report);

/* False, unless one rank has put a set-up before a call, and another waits for that call before the set-up. */
bool gc_diagnose_deadlock(const struct gc_snapshot *snapshot, struct gc_report *report);

/* Say what `waiter` waits for and where every rank is, and end with `remedy`. */
void gc_diagnose_stall(const struct gc_snapshot *snapshot, int waiter, const char *remedy, struct gc_report *report);

/* Write "call 7: barrier", or the name of a set-up, and return `text`. */
const char *gc_describe_call(const struct gc_call_formatter *formatter, struct gc_stall call,
                             char text[static GC_NOTE_SIZE]);

/* A line for each rank, and then who holds up the rest. */
void gc_snapshot_print(const struct gc_snapshot *snapshot, FILE *out);

#endif
