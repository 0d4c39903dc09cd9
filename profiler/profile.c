#include "profiler/profile.h"

#include <ctype.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_STEP_NS = 1000000, TRACE_SLICES = 1 << 18, LEAST_SLICES = 256, MOST_SLICES = 2 * GC_FIRST_CALLS };

void *gc_profile_check(void *memory)
{
    if (memory)
        return memory;
    gc_log(GC_LOG_ERROR, "there is no memory to collect the profile.");
    _Exit(EXIT_FAILURE);
}

void *gc_profile_alloc(size_t count, size_t size)
{
    return gc_profile_check(calloc(count ? count : 1, size));
}

/* The new part is zeroed. */
static void *grow(void *memory, size_t size, size_t new_size)
{
    char *grown = gc_profile_check(realloc(memory, new_size));

    memset(grown + size, 0, new_size - size);
    return grown;
}

/* The one in `tree` that is like `model`, or else a copy of that. */
static void *intern(void **tree, const void *model, size_t size, int (*compare)(const void *, const void *))
{
    void **found = tfind(model, tree, compare);

    if (!found)
        found = gc_profile_check(tsearch(memcpy(gc_profile_alloc(1, size), model, size), tree, compare));
    return *found;
}

struct gc_rank *gc_profile_rank(struct gc_profile *profile, int rank)
{
    if (rank >= profile->rank_room) {
        profile->ranks = grow(profile->ranks, (size_t)profile->rank_room * sizeof(struct gc_rank *),
                              (2 * (size_t)rank + 1) * sizeof(struct gc_rank *));
        profile->rank_room = 2 * rank + 1;
    }
    if (!profile->ranks[rank]) {
        profile->ranks[rank] = gc_profile_alloc(1, sizeof(struct gc_rank));
        profile->ranks[rank]->process.rank = rank;
        profile->rank_count++;
    }
    return profile->ranks[rank];
}

static int compare_memberships(const void *left, const void *right)
{
    const struct gc_membership *a = left, *b = right;

    return (a->hash > b->hash) - (a->hash < b->hash);
}

static struct gc_membership *join(struct gc_profile *profile, uint64_t hash, size_t rank)
{
    struct gc_membership *membership =
        intern(&profile->memberships, &(struct gc_membership){.hash = hash}, sizeof *membership, compare_memberships);

    if (rank / 8 >= membership->size) {
        membership->bits = grow(membership->bits, membership->size, rank / 8 + 1);
        membership->size = rank / 8 + 1;
    }
    membership->bits[rank / 8] |= (unsigned char)(1U << rank % 8);
    return membership;
}

static int compare_comms(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct gc_comm_declaration));
}

const struct gc_profiled_comm *gc_profile_comm(struct gc_profile *profile, const struct gc_comm_declaration *declared)
{
    struct gc_profiled_comm model = {*declared, join(profile, declared->membership, (size_t)declared->rank),
                                     gc_profile_rank(profile, declared->rank)};

    model.declared.index = 0;
    if (declared->size > profile->largest_comm)
        profile->largest_comm = declared->size;
    return intern(&profile->comms, &model, sizeof model, compare_comms);
}

static int compare_sites(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct gc_place));
}

/* MPI_Allreduce and MPI_Allreduce_c are "allreduce", as ours is. */
static void name_call(char *name, const char *given)
{
    size_t length = 0;

    for (given += strncmp(given, "MPI_", 4) == 0 ? 4 : 0; given[length] && strcmp(given + length, "_c") != 0; length++)
        name[length] = (char)tolower((unsigned char)given[length]);
    name[length] = '\0';
}

struct gc_share *gc_profile_add_share(struct gc_profile *profile, const struct gc_profiled_comm *comm,
                                      const struct gc_tally_declaration *declared)
{
    struct gc_share *share = gc_profile_alloc(1, sizeof *share);

    share->comm = comm;
    share->site = intern(&profile->sites, &(struct gc_profiled_site){.place = declared->place}, sizeof *share->site,
                         compare_sites);
    name_call(share->call, declared->call);
    memcpy(share->route, declared->route, sizeof share->route);
    share->next = profile->shares;
    profile->shares = share;
    profile->share_count++;
    return share;
}

static void halve_steps(int64_t lateness[static GC_LATENESS_STEPS])
{
    for (size_t i = 0; i < GC_LATENESS_STEPS; i++)
        lateness[i] = i < GC_LATENESS_STEPS / 2 ? lateness[2 * i] + lateness[2 * i + 1] : 0;
}

void gc_profile_reach(struct gc_profile *profile, int64_t time)
{
    if (!profile->step_ns)
        profile->step_ns = FIRST_STEP_NS;
    for (; (time - profile->began_at) / GC_LATENESS_STEPS >= profile->step_ns; profile->step_ns *= 2)
        for (int rank = 0; rank < profile->rank_room; rank++)
            if (profile->ranks[rank])
                halve_steps(profile->ranks[rank]->lateness);
}

static void add_lateness(struct gc_profile *profile, struct gc_rank *late, int64_t start, int64_t end)
{
    gc_profile_reach(profile, end);
    while (start < end) {
        const int64_t step = start > profile->began_at ? (start - profile->began_at) / profile->step_ns : 0;
        const int64_t step_end = profile->began_at + (step + 1) * profile->step_ns;

        late->lateness[step] += (step_end < end ? step_end : end) - start;
        start = step_end;
    }
}

/* Once the list is full, a new cause takes the last place, however small it is, and may rise from there. */
static void add_cause(struct gc_rank *waiter, const struct gc_rank *late, int64_t nanoseconds)
{
    struct gc_cause *place = waiter->causes;

    while (place < waiter->causes + GC_CAUSES - 1 && place->rank && place->rank != late)
        place++;
    if (place->rank == late)
        nanoseconds += place->nanoseconds;
    for (; place > waiter->causes && place[-1].nanoseconds < nanoseconds; place--)
        *place = place[-1];
    *place = (struct gc_cause){late, nanoseconds};
}

void gc_profile_charge(struct gc_profile *profile, struct gc_rank *waiter, struct gc_share *cause, int64_t start,
                       int64_t end)
{
    cause->caused_ns += end - start;
    add_cause(waiter, cause->comm->rank, end - start);
    add_lateness(profile, cause->comm->rank, start, end);
}

void gc_profile_keep(const struct gc_profile *profile, const struct gc_happening *call, int64_t wait,
                     const struct gc_share *cause)
{
    struct gc_slices *slices = &call->share->comm->rank->slices;

    if (!slices->all) {
        const int fair = TRACE_SLICES / (profile->largest_comm > 0 ? profile->largest_comm : 1);

        slices->room = fair < LEAST_SLICES ? LEAST_SLICES : fair > MOST_SLICES ? MOST_SLICES : fair / 4 * 4;
        slices->all = gc_profile_alloc((size_t)slices->room, sizeof *slices->all);
    }
    gc_slices_add(slices, &(struct gc_slice){call->start, call->end, wait, call->bytes, call->share,
                                             cause ? cause->comm->rank->process.rank : -1, call->track});
}

static void free_membership(void *membership)
{
    free(((struct gc_membership *)membership)->bits);
    free(membership);
}

void gc_profile_free(struct gc_profile *profile)
{
    for (int i = 0; i < profile->rank_room; i++) {
        if (!profile->ranks[i])
            continue;
        free(profile->ranks[i]->slices.all);
        free(profile->ranks[i]->history);
        free(profile->ranks[i]->mailbox);
        free(profile->ranks[i]);
    }
    for (struct gc_share *share; (share = profile->shares) != NULL; free(share))
        profile->shares = share->next;
    tdestroy(profile->memberships, free_membership);
    tdestroy(profile->sites, free);
    tdestroy(profile->comms, free);
    free(profile->ranks);
    *profile = (struct gc_profile){0};
}
