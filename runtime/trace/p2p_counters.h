/*
 * How many messages a rank has begun with each other rank. The calling thread counts, and the watchdog's reads.
 *
 * Counts wrap, so only the difference between the two ends of a channel has a meaning.
 */
#ifndef GC_TRACE_P2P_COUNTERS_H
#define GC_TRACE_P2P_COUNTERS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum { GC_P2P_SUMMARY_ROWS = 32 };

struct gc_p2p_counter {
    _Atomic uint32_t sends, receives;
};

/* Of the host's messages, or the device's. */
struct gc_p2p_counters {
    struct gc_p2p_counter *by_peer; /* by peer */
    atomic_bool incomplete;         /* a graph may carry messages that it does not show */
};

/* As much of a set of counters as one rank can tell another. Zeroed, it says nothing. */
struct gc_p2p_summary {
    uint32_t reach; /* it has every peer with a message whose rank differs by less than this */
    uint32_t count;
    struct gc_p2p_summary_row {
        int32_t peer;
        uint32_t sends, receives;
    } rows[GC_P2P_SUMMARY_ROWS];
};

static inline void gc_p2p_counters_count(struct gc_p2p_counters *counters, int peer, bool sends)
{
    _Atomic uint32_t *counter = sends ? &counters->by_peer[peer].sends : &counters->by_peer[peer].receives;

    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1, memory_order_release);
}

/* The nearest ranks come first. */
void gc_p2p_counters_summarize(const struct gc_p2p_counters *counters, int rank, int ranks,
                               struct gc_p2p_summary *summary);

enum gc_standing { GC_STANDING_UNKNOWN, GC_ABREAST, GC_BEHIND };

/* GC_BEHIND if `rank` has yet to begin its end of a message that `peer` has begun. */
enum gc_standing gc_p2p_summary_compare(const struct gc_p2p_summary *own, int rank, const struct gc_p2p_summary *theirs,
                                        int peer);

#endif
