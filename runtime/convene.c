#include "runtime/convene.h"

#include <stdlib.h>

#include "runtime/process.h"
#include "runtime/wait.h"

/* Combined by OR, so the ranks agree on a word if it and its complement end with no bit in common. */
enum { FLAGS, PURPOSE, NOT_PURPOSE, WORDS };

struct gc_ballot {
    uint64_t words[WORDS];
    MPI_Request request;
    struct gc_ballot *next; /* that was abandoned */
};

struct gc_ballot *gc_ballot_new(const struct gc_team *team)
{
    struct gc_ballot *ballot = gc_team_calloc(team, sizeof *ballot);

    if (ballot)
        ballot->request = MPI_REQUEST_NULL;
    return ballot;
}

void gc_ballot_free(struct gc_ballot *ballot)
{
    static _Atomic(struct gc_ballot *) abandoned;

    /* MPI can neither cancel a collective nor free its request. */
    if (ballot && ballot->request != MPI_REQUEST_NULL)
        ballot->next = atomic_exchange(&abandoned, ballot);
    else
        free(ballot);
}

static uint64_t purpose_of(const struct gc_journal *journal)
{
    uint64_t purpose = atomic_load(&journal->calls[GC_SETUPS].last);
    const bool is_final = purpose == GC_SETUP_DESTROY;

    for (int sequence = 0; is_final && sequence < GC_COMPARED; sequence++) {
        const uint64_t started = atomic_load(&journal->calls[sequence].started);
        const uint64_t digest[] = {started, gc_journal_find(journal, sequence, started).hash};

        purpose = gc_hash(purpose, digest, sizeof digest);
    }
    return purpose;
}

static gpucoll_status_t combine(const struct gc_team *team, struct gc_ballot *ballot, int words, MPI_Op op)
{
    struct gc_wait wait = {.health = team->health};
    gpucoll_status_t status = GPUCOLL_OK;
    int done = 0;

    MPI_Iallreduce(MPI_IN_PLACE, ballot->words, words, MPI_UINT64_T, op, team->mpi, &ballot->request);
    while (!status && MPI_Test(&ballot->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !done)
        status = gc_pause(&wait, 0);
    return status;
}

gpucoll_status_t gc_ballot_sum(const struct gc_team *team, struct gc_ballot *ballot, uint32_t *value)
{
    gpucoll_status_t status;

    ballot->words[0] = *value;
    status = combine(team, ballot, 1, MPI_SUM);
    if (!status)
        *value = (uint32_t)ballot->words[0];
    return status;
}

gpucoll_status_t gc_convene(const struct gc_team *team, const struct gc_journal *journal, struct gc_ballot *ballot,
                            unsigned *flags)
{
    gpucoll_status_t status = gc_health_check(team->health);

    if (status)
        return status;
    ballot->words[FLAGS] = *flags;
    ballot->words[PURPOSE] = purpose_of(journal);
    ballot->words[NOT_PURPOSE] = ~ballot->words[PURPOSE];
    status = combine(team, ballot, WORDS, MPI_BOR);
    if (status)
        return status;
    *flags = (unsigned)ballot->words[FLAGS];
    if (*flags & GC_SUMMONS || !(ballot->words[PURPOSE] & ballot->words[NOT_PURPOSE]))
        return GPUCOLL_OK;
    return gc_health_raise(team->health, gc_fail(GPUCOLL_ERR_MISMATCH,
                                                 "ranks disagree in a set-up on communicator \"%s\".\n"
                                                 "Make its first calls, and allocate, free, split and destroy, in the "
                                                 "same order on every rank.",
                                                 team->health->settings->name));
}
