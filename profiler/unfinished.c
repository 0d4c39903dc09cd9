#include "profiler/unfinished.h"

#include <stdlib.h>

#include "profiler/blame.h"

enum { CHAIN_MAX = 1024 };

static bool is_absent(const struct gc_rank *rank, const struct gc_happening *call)
{
    const struct gc_happening *own = &rank->unfinished;

    if (rank == call->share->comm->rank || !gc_membership_has(call->share->comm->membership, rank))
        return false;
    if (!(call->flags & GC_COLLECTS))
        return !own->share; /* a guess, since the call does not say whom it waits for */
    return !(own->share && own->communicator == call->communicator && own->call == call->call) &&
           !gc_blame_has_seen(rank, call);
}

/* One that is in no call comes first. NULL if none is absent. */
static struct gc_rank *find_absent(const struct gc_profile *profile, const struct gc_happening *call)
{
    struct gc_rank *absent = NULL;

    if (!(call->flags & GC_COLLECTS) && call->peer >= 0)
        return gc_profile_find_rank(profile, call->peer);
    for (int i = 0; i < profile->rank_room && (!absent || absent->unfinished.share); i++) {
        struct gc_rank *rank = profile->ranks[i];

        if (rank && (!absent || !rank->unfinished.share) && is_absent(rank, call))
            absent = rank;
    }
    return absent;
}

/* It stands for the call that a rank never came to. */
static struct gc_share *absence_of(struct gc_profile *profile, struct gc_share **absences, const struct gc_rank *rank)
{
    struct gc_share **absence = &absences[rank->process.rank];

    if (!*absence)
        *absence = gc_profile_add_share(
            profile, gc_profile_comm(profile, &(struct gc_comm_declaration){.rank = rank->process.rank}),
            &(struct gc_tally_declaration){0});
    return *absence;
}

/* NULL if the waits go round in a cycle. */
static struct gc_rank *find_culprit(struct gc_rank *const *absent, struct gc_rank *rank)
{
    for (int step = 0; step < CHAIN_MAX; step++) {
        if (!absent[rank->process.rank])
            return rank;
        rank = absent[rank->process.rank];
    }
    return NULL;
}

static void settle(struct gc_waits *waits, struct gc_rank *const *absent, struct gc_share **absences,
                   struct gc_rank *rank)
{
    const struct gc_happening *call = &rank->unfinished;
    const struct gc_rank *culprit;
    struct gc_share *cause;

    call->share->unfinished_ns += call->end - call->start;
    if (!absent[rank->process.rank]) {
        gc_waits_add(waits, call);
        return;
    }
    culprit = find_culprit(absent, rank);
    cause = culprit ? absence_of(waits->profile, absences, culprit) : NULL;
    call->share->wait_ns += call->end - call->start;
    if (cause)
        gc_profile_charge(waits->profile, rank, cause, call->start, call->end);
    gc_profile_keep(waits->profile, call, call->end - call->start, cause);
}

void gc_unfinished_settle(struct gc_waits *waits)
{
    struct gc_profile *profile = waits->profile;
    struct gc_rank **absent = gc_profile_alloc((size_t)profile->rank_room, sizeof(struct gc_rank *));
    struct gc_share **absences = gc_profile_alloc((size_t)profile->rank_room, sizeof(struct gc_share *));

    for (int i = 0; i < profile->rank_room; i++)
        if (profile->ranks[i] && profile->ranks[i]->unfinished.share &&
            profile->ranks[i]->unfinished.flags & (GC_COLLECTS | GC_SENDS | GC_RECEIVES))
            absent[i] = find_absent(profile, &profile->ranks[i]->unfinished);
    for (int i = 0; i < profile->rank_room; i++)
        if (profile->ranks[i] && profile->ranks[i]->unfinished.share)
            settle(waits, absent, absences, profile->ranks[i]);
    gc_waits_finish(waits);
    free(absences);
    free(absent);
}
