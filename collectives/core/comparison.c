#include "collectives/core/comparison.h"

#include "runtime/base/wait.h"
#include "runtime/bootstrap/mpi.h"
#include "runtime/mpi/progress.h"

enum { VOTE_PATIENCE_NS = 50000 };

static void start_vote(struct gc_comparison *comparison, struct gc_log_position position, uint64_t hash,
                       uint64_t balance)
{
    comparison->votes++;
    comparison->is_voting = true;
    comparison->offered = position;
    comparison->offered_hash = gc_scramble(gc_scramble(position.calls) ^ hash);
    gc_team_allreduce_start(&comparison->vote, comparison->team, GC_VOTE_LANE,
                            (uint64_t[GC_TEAM_WORDS]){comparison->offered_hash, balance}, GC_TEAM_SUM);
}

static void test_vote(struct gc_comparison *comparison)
{
    const uint64_t *sums = comparison->vote.ours.result;

    if (!gc_team_allreduce_test(&comparison->vote) || atomic_load(&comparison->team->fault->status))
        return;
    if (sums[0] == comparison->offered_hash * (uint64_t)comparison->team->size)
        gc_agreement_raise(&comparison->agreement->compared, comparison->offered.calls);
    if (sums[1] == 0 && comparison->offered.messages)
        gc_channels_accept_all(comparison->agreement->channels, comparison->offered.messages);
    comparison->is_voting = false;
}

static struct gc_channels_summary read_messages(const struct gc_comparison *comparison)
{
    struct gc_channels *channels = comparison->agreement->channels;

    return channels ? gc_channels_read(channels) : (struct gc_channels_summary){0};
}

/* A rank that has only sent needs no vote itself, but its receivers need it to take part. */
static void offer(struct gc_comparison *comparison)
{
    const struct gc_channels_summary messages = read_messages(comparison);
    const struct gc_log_position position = {gc_agreement_begun(comparison->agreement), messages.read};
    struct gc_logged_call last = {0};

    if ((!gc_comparison_covers(comparison, position) || position.messages > comparison->offered.messages) &&
        (!position.calls || gc_agreement_find(comparison->agreement, position.calls, &last)))
        start_vote(comparison, position, last.hash, messages.balance);
}

bool gc_comparison_vote(struct gc_comparison *comparison)
{
    /* Over sockets a vote would take the same wake-ups as asking the watchdogs. */
    if (!gc_bootstrap_is_mpi(comparison->team->bootstrap) || !gc_mpi_may_call() || !gc_mpi_take_turn())
        return false;
    if (comparison->is_voting)
        test_vote(comparison);
    if (!comparison->is_voting)
        offer(comparison);
    gc_mpi_end_turn();
    return !comparison->is_voting || !gc_comparison_covers(comparison, comparison->offered);
}

void gc_comparison_ask(const struct gc_comparison *comparison, struct gc_log_position position)
{
    struct gc_agreement *agreement = comparison->agreement;
    const bool for_calls = position.calls > atomic_load(&agreement->wanted) && position.calls > agreement->compared;
    const bool for_messages = position.messages && read_messages(comparison).compared < position.messages;

    gc_agreement_raise(&agreement->wanted, for_calls ? position.calls : 0);
    if (for_messages) {
        gc_agreement_raise(&agreement->wanted_messages, position.messages);
        atomic_fetch_add(&agreement->urgings, 1);
    }
    if (for_calls || for_messages)
        comparison->team->fault->alert();
}

void gc_comparison_anticipate(struct gc_comparison *comparison, struct gc_log_position begun)
{
    if (gc_comparison_vote(comparison))
        return;
    if (begun.messages == comparison->urged_for)
        begun.messages = 0;
    else
        comparison->urged_for = begun.messages;
    gc_comparison_ask(comparison, begun);
}

bool gc_comparison_test(struct gc_comparison *comparison, struct gc_log_position position)
{
    const bool votes = gc_comparison_covers(comparison, position) || gc_comparison_vote(comparison);

    if (position.messages && !gc_comparison_covers(comparison, position))
        read_messages(comparison);
    if (gc_comparison_covers(comparison, position)) {
        comparison->since = 0;
        comparison->has_asked = false;
        return true;
    }
    if (!comparison->since)
        comparison->since = gc_now();
    if (votes && gc_now() - comparison->since <= VOTE_PATIENCE_NS)
        return false;
    if (comparison->has_asked && position.messages <= atomic_load(&comparison->agreement->wanted_messages))
        position.messages = 0;
    comparison->has_asked = true;
    gc_comparison_ask(comparison, position);
    return false;
}

static void await_vote(struct gc_comparison *comparison)
{
    struct gc_wait wait = {.fault = comparison->team->fault, .polls_mpi = true};

    while (comparison->is_voting && gc_backoff(&wait, 0) == GPUCOLL_OK)
        test_vote(comparison);
}

/* The ranks that are one vote behind cast theirs, so that no message is left over. None can be two behind. */
void gc_comparison_close(struct gc_comparison *comparison)
{
    const int phases = gc_team_reduce(comparison->team, 1 << comparison->votes % 4, GC_TEAM_OR);

    if (phases & 1 << (comparison->votes + 1) % 4) {
        await_vote(comparison);
        if (!comparison->is_voting)
            start_vote(comparison, (struct gc_log_position){0}, 0, 0);
    }
    await_vote(comparison);
}
