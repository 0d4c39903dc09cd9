#include "runtime/trace/p2p_counters.h"

#include <stdlib.h>

static void add_account(struct gc_p2p_summary *summary, const struct gc_p2p_counters *counters, int peer)
{
    const struct gc_p2p_summary_row account = {peer, atomic_load(&counters->by_peer[peer].sends),
                                               atomic_load(&counters->by_peer[peer].receives)};

    if (account.sends || account.receives)
        summary->rows[summary->count++] = account;
}

void gc_p2p_counters_summarize(const struct gc_p2p_counters *counters, int rank, int ranks,
                               struct gc_p2p_summary *summary)
{
    int distance = 1;

    *summary = (struct gc_p2p_summary){0};
    if (!counters->by_peer || atomic_load(&counters->incomplete))
        return;
    for (; distance < ranks && summary->count + 2 <= GC_P2P_SUMMARY_ROWS; distance++) {
        if (distance <= rank)
            add_account(summary, counters, rank - distance);
        if (distance < ranks - rank)
            add_account(summary, counters, rank + distance);
    }
    summary->reach = (uint32_t)distance;
}

static struct gc_p2p_summary_row account_of(const struct gc_p2p_summary *summary, int peer)
{
    for (uint32_t i = 0; i < summary->count; i++)
        if (summary->rows[i].peer == peer)
            return summary->rows[i];
    return (struct gc_p2p_summary_row){.peer = peer};
}

enum gc_standing gc_p2p_summary_compare(const struct gc_p2p_summary *own, int rank, const struct gc_p2p_summary *theirs,
                                        int peer)
{
    const uint32_t distance = (uint32_t)abs(rank - peer);
    const struct gc_p2p_summary_row here = account_of(own, peer), there = account_of(theirs, rank);

    if (distance >= own->reach || distance >= theirs->reach)
        return GC_STANDING_UNKNOWN;
    return (int32_t)(there.receives - here.sends) > 0 || (int32_t)(there.sends - here.receives) > 0 ? GC_BEHIND
                                                                                                    : GC_ABREAST;
}
