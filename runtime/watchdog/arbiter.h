/*
 * Sees that a stall gets one report, although each communicator that it holds up finds it, and that a job ends with
 * one. Whoever would print asks a process that the others ask too, and that one grants the first claim.
 */
#ifndef GC_WATCHDOG_ARBITER_H
#define GC_WATCHDOG_ARBITER_H

#include "runtime/watchdog/message.h"

enum { GC_ARBITER_GRANTS = 16 };

/* Zeroed to begin with. It keeps the latest grants. */
struct gc_arbiter {
    struct gc_grant {
        uint64_t key;
        int64_t began_at, granted_at;
    } grants[GC_ARBITER_GRANTS];
    unsigned count;
    int64_t ending_granted_at;
};

/* A warning is granted again once the wait has grown fourfold, or for a wait that has begun since. */
bool gc_arbiter_grants(struct gc_arbiter *arbiter, const struct gc_claim *claim, int64_t now);

#endif
