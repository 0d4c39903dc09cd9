/*
 * How many messages a rank has begun with each other rank. The calling thread counts, and the watchdog's reads.
 *
 * Counts wrap, so only the difference between the two ends of a channel has a meaning.
 */
#ifndef GC_LEDGER_H
#define GC_LEDGER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GC_ACCOUNTS = 32 };

struct gc_tally {
    _Atomic uint32_t sends, receives;
};

/* Of the host's messages, or the device's. */
struct gc_ledger {
    struct gc_tally *tallies; /* by peer */
    atomic_bool incomplete;   /* a graph, or the program's own NCCL calls, may carry messages that it does not show */
};

/* As much of a ledger as one rank can tell another. Zeroed, it says nothing. */
struct gc_statement {
    uint32_t reach; /* it has every peer with a message whose rank differs by less than this */
    uint32_t count;
    struct gc_account {
        int32_t peer;
        uint32_t sends, receives;
    } accounts[GC_ACCOUNTS];
};

static inline void gc_ledger_count(struct gc_ledger *ledger, int peer, bool sends)
{
    _Atomic uint32_t *counter = sends ? &ledger->tallies[peer].sends : &ledger->tallies[peer].receives;

    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1, memory_order_release);
}

/* The nearest ranks come first. */
void gc_ledger_state(const struct gc_ledger *ledger, int rank, int ranks, struct gc_statement *statement);

enum gc_standing { GC_STANDING_UNKNOWN, GC_ABREAST, GC_BEHIND };

/* GC_BEHIND if `rank` has yet to begin its end of a message that `peer` has begun. */
enum gc_standing gc_statement_compare(const struct gc_statement *own, int rank, const struct gc_statement *theirs,
                                      int peer);

#endif
