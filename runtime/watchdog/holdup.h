/*
 * Following a wait to its cause: to a rank that waits for nobody, or round a cycle.
 *
 * No process knows the ranks of every communicator. So a chain that leaves one goes to the rank that waits elsewhere,
 * which polls that communicator, adds what it finds, and sends the chain back. That is one hop.
 */
#ifndef GC_WATCHDOG_HOLDUP_H
#define GC_WATCHDOG_HOLDUP_H

#include "runtime/watchdog/snapshot.h"

/* Add the wait of `waiter`, and those that it leads to in `snapshot`. If it waits only elsewhere, go on there. */
void gc_holdup_follow(struct gc_holdup *holdup, const struct gc_snapshot *snapshot, int waiter);

/* The rank whose wait has lasted longest, on this communicator or any other; or -1. */
int gc_holdup_choose_waiter(const struct gc_snapshot *snapshot);

/* The last lines of gpurun --status. */
void gc_holdup_print(const struct gc_holdup *holdup, const struct gc_snapshot *shown, FILE *out);

#endif
