/*
 * Every receive has met its send by now, so no channel has more receives than sends, and one sum over all ranks shows
 * whether any has fewer. Halving the senders, and then the receivers, finds the first that has.
 */
#include "collectives/core/unmatched_sends.h"

#include <inttypes.h>

enum { HAS_MESSAGES = 1, IS_INCOMPLETE = 1 << GC_SPACE_COUNT }; /* shifted by the space */
enum { SENDERS, RECEIVERS };

struct span {
    int first, end;
};

unsigned gc_unmatched_sends_flags(gpucoll_comm_t comm)
{
    unsigned flags = 0;

    for (int space = 0; space < GC_SPACE_COUNT; space++) {
        const struct gc_p2p_counters *counters = &comm->journal.p2p_counters[space];

        if (atomic_load(&counters->incomplete))
            flags |= IS_INCOMPLETE << space;
        for (int peer = 0; peer < comm->team.size; peer++)
            if (atomic_load(&counters->by_peer[peer].sends))
                flags |= HAS_MESSAGES << space;
    }
    return flags;
}

static bool holds(struct span span, int rank)
{
    return rank >= span.first && rank < span.end;
}

/* Collective: how many sends from one span of ranks to the other have no receive. */
static gpucoll_status_t count_lost(gpucoll_comm_t comm, enum gc_space space, const struct span spans[2], uint32_t *lost)
{
    const struct gc_p2p_counter *by_peer = comm->journal.p2p_counters[space].by_peer;
    uint64_t words[GC_TEAM_WORDS] = {0};
    gpucoll_status_t status;

    for (int peer = 0; peer < comm->team.size; peer++) {
        if (holds(spans[SENDERS], comm->team.rank) && holds(spans[RECEIVERS], peer))
            words[0] += atomic_load(&by_peer[peer].sends);
        if (holds(spans[SENDERS], peer) && holds(spans[RECEIVERS], comm->team.rank))
            words[0] -= atomic_load(&by_peer[peer].receives);
    }
    status = gc_team_combine(&comm->team, words, GC_TEAM_SUM);
    *lost = (uint32_t)words[0];
    return status;
}

static gpucoll_status_t check_space(gpucoll_comm_t comm, enum gc_space space)
{
    struct span spans[] = {{0, comm->team.size}, {0, comm->team.size}};
    uint32_t lost;
    gpucoll_status_t status = count_lost(comm, space, spans, &lost);

    for (struct span *span = spans; lost && span < spans + 2; span++) {
        while (!status && span->end - span->first > 1) {
            const struct span whole = *span;
            uint32_t part;

            span->end = whole.first + (whole.end - whole.first) / 2;
            status = count_lost(comm, space, spans, &part);
            if (part)
                lost = part;
            else
                *span = (struct span){span->end, whole.end};
        }
    }
    if (status || !lost)
        return status;
    gc_fault_note_message(&comm->fault, (int)spans[SENDERS].first, GC_NO_RANK);
    return gc_fault_raise(&comm->fault,
                          gc_fail(GPUCOLL_ERR_MISMATCH,
                                  "a message was never received on communicator %s:\n"
                                  "  %s sent %" PRIu32 " more on the %s than %s received from it\n"
                                  "Give each send a receive before destroying a communicator or leaving.",
                                  gc_comm_title(comm).text, gc_comm_who(comm, (int)spans[SENDERS].first).text, lost,
                                  space == GC_HOST ? "host" : "device",
                                  gc_comm_who(comm, (int)spans[RECEIVERS].first).text));
}

gpucoll_status_t gc_unmatched_sends_check(gpucoll_comm_t comm, unsigned flags)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (int space = 0; !status && space < GC_SPACE_COUNT; space++)
        if (flags & HAS_MESSAGES << space && !(flags & IS_INCOMPLETE << space))
            status = check_space(comm, space);
    return status;
}
