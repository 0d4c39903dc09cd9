/*
 * Every receive has met its send by now, so no channel has more receives than sends, and one sum over all ranks shows
 * whether any has fewer. Halving the senders, and then the receivers, finds the first that has.
 */
#include "collectives/audit.h"

#include <inttypes.h>

enum { HAS_MESSAGES = 1, IS_INCOMPLETE = 1 << GC_SPACE_COUNT }; /* shifted by the space */
enum { SENDERS, RECEIVERS };

struct span {
    int first, end;
};

unsigned gc_audit_flags(gpucoll_comm_t comm)
{
    unsigned flags = 0;

    for (int space = 0; space < GC_SPACE_COUNT; space++) {
        const struct gc_ledger *ledger = &comm->journal.ledgers[space];

        if (atomic_load(&ledger->incomplete))
            flags |= IS_INCOMPLETE << space;
        for (int peer = 0; peer < comm->team.size; peer++)
            if (atomic_load(&ledger->tallies[peer].sends))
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
    const struct gc_tally *tallies = comm->journal.ledgers[space].tallies;

    *lost = 0;
    for (int peer = 0; peer < comm->team.size; peer++) {
        if (holds(spans[SENDERS], comm->team.rank) && holds(spans[RECEIVERS], peer))
            *lost += atomic_load(&tallies[peer].sends);
        if (holds(spans[SENDERS], peer) && holds(spans[RECEIVERS], comm->team.rank))
            *lost -= atomic_load(&tallies[peer].receives);
    }
    return gc_ballot_sum(&comm->team, comm->ballot, lost);
}

static gpucoll_status_t audit_space(gpucoll_comm_t comm, enum gc_space space)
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
    return gc_health_raise(&comm->health,
                           gc_fail(GPUCOLL_ERR_MISMATCH,
                                   "a message was never received on communicator \"%s\":\n"
                                   "  rank %d sent %" PRIu32 " more on the %s than rank %d received from it\n"
                                   "Give each send a receive before destroying a communicator or leaving.",
                                   comm->settings.name, spans[SENDERS].first, lost,
                                   space == GC_HOST ? "host" : "device", spans[RECEIVERS].first));
}

gpucoll_status_t gc_audit(gpucoll_comm_t comm, unsigned flags)
{
    gpucoll_status_t status = GPUCOLL_OK;

    for (int space = 0; !status && space < GC_SPACE_COUNT; space++)
        if (flags & HAS_MESSAGES << space && !(flags & IS_INCOMPLETE << space))
            status = audit_space(comm, space);
    return status;
}
