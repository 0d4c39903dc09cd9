/* Which fault the ranks' answers show, and its report. These functions change nothing. */
#ifndef GC_WATCHDOG_DIAGNOSIS_H
#define GC_WATCHDOG_DIAGNOSIS_H

#include "runtime/watchdog/snapshot.h"

/* The report of ranks that were asked about `divergence`. */
void gc_diagnose_mismatch(const struct gc_snapshot *snapshot, struct gc_divergence divergence,
                          struct gc_report *report);

/* False, unless a binding has labelled the ranks' calls. Then the report of a mismatch gives those labels alone. */
bool gc_diagnose_labelled_mismatch(const struct gc_snapshot *snapshot, struct gc_report *report);

/* The report of one that a back end has put in `text`. If it is about a message, `ends` has its ranks; else -1. */
void gc_diagnose_found_mismatch(const struct gc_snapshot *snapshot, const char *text, const int ends[static 2],
                                struct gc_report *report);

/* False, unless a rank has left or failed while others still need it; or, `with_deaths`, has died. */
bool gc_diagnose_loss(const struct gc_snapshot *snapshot, bool with_deaths, struct gc_report *report);

/* False, unless one rank has put a set-up before a call, and another waits for that call before the set-up. */
bool gc_diagnose_deadlock(const struct gc_snapshot *snapshot, struct gc_report *report);

/* Say what `waiter` waits for, where every rank is, and where the waits lead, and end with `remedy`. */
void gc_diagnose_stall(const struct gc_snapshot *snapshot, int waiter, const struct gc_holdup *holdup,
                       const char *remedy, struct gc_report *report);

#endif
