/*
 * A set of ranks that sets something up together: a whole communicator, or the part of one that a back end serves.
 *
 * Every function here is collective, takes log N steps, and gives up at a fault. From then on each returns at once: an
 * agreement fails, and any other result is as if this rank were alone. So set-up needs no test after each step,
 * only one before it computes with a result.
 */
#ifndef GC_BOOTSTRAP_TEAM_H
#define GC_BOOTSTRAP_TEAM_H

#include "runtime/base/wait.h"
#include "runtime/bootstrap/provider.h"

/* What ranks can have in common, from the narrowest. */
enum gc_scope { GC_SAME_GPU, GC_SAME_HOST, GC_ANYWHERE, GC_SCOPE_COUNT };

struct gc_team {
    int rank, size;
    int *members;              /* each one's rank in the communicator; NULL if this is all of it */
    int group[GC_SCOPE_COUNT]; /* equal on the ranks that share this rank's GPU, or its host */

    /* The rest are the communicator's. */
    struct gc_bootstrap *bootstrap;
    const struct gc_settings *settings;
    struct gc_fault *fault;
    const struct gc_fault *parent;         /* while it is being split off, that communicator's; it ends this one too */
    struct gc_gpu *gpu;                    /* NULL if it has none */
    struct gc_comm_entry *entry;           /* NULL if it has no watchdog */
    struct gc_nccl_comm **nccl_from_split; /* where a split may have left one for the device route to take */
};

enum { GC_NO_COLOR = -1, GC_TEAM_WORDS = 4 };

enum gc_team_op {
    GC_TEAM_SUM,
    GC_TEAM_MIN,
    GC_TEAM_MAX,
    GC_TEAM_OR
}; /* a minimum or a maximum takes words as signed */

/* The rank in the communicator of `rank`. This is not collective. */
static inline int gc_team_member(const struct gc_team *team, int rank)
{
    return team->members ? team->members[rank] : rank;
}

/* The ranks that pass the same `color`, in order. For GC_NO_COLOR, `part` is empty. It must be freed either way. */
gpucoll_status_t gc_team_split(const struct gc_team *team, int color, struct gc_team *part);

/* This is not collective. */
void gc_team_free(struct gc_team *part);

gpucoll_status_t gc_team_share_failure(const struct gc_team *team, gpucoll_status_t status);

/* GPUCOLL_OK if every rank passes that. Otherwise the status and the last error of the lowest rank that failed. */
static inline gpucoll_status_t gc_team_agree(const struct gc_team *team, gpucoll_status_t status)
{
    gpucoll_status_t agreed = gc_team_share_failure(team, status);

    return agreed ? agreed : status;
}

int gc_team_reduce(const struct gc_team *team, int value, enum gc_team_op op);

static inline bool gc_team_all(const struct gc_team *team, bool holds)
{
    return gc_team_reduce(team, holds, GC_TEAM_MIN);
}

static inline bool gc_team_any(const struct gc_team *team, bool holds)
{
    return gc_team_reduce(team, holds, GC_TEAM_MAX);
}

/* Replace each word by the combination of all ranks'. Returns the fault, if there has been one. */
gpucoll_status_t gc_team_combine(const struct gc_team *team, uint64_t words[static GC_TEAM_WORDS], enum gc_team_op op);

/* Whether every rank passes the same `value`. After a fault it is false. */
static inline bool gc_team_is_unanimous(const struct gc_team *team, uint64_t value)
{
    uint64_t words[GC_TEAM_WORDS] = {value, ~value};

    return gc_team_combine(team, words, GC_TEAM_OR) == GPUCOLL_OK && !(words[0] & words[1]);
}

gpucoll_status_t gc_team_barrier(const struct gc_team *team);

gpucoll_status_t gc_team_broadcast(const struct gc_team *team, void *buffer, size_t bytes, int root);

/* Zeroed memory on every rank, or NULL on every rank, which stands for GPUCOLL_ERR_MEMORY or a fault. */
void *gc_team_calloc(const struct gc_team *team, size_t bytes);

/* Each rank's number in the communicator, in an array to free; or NULL, as above. */
static inline int *gc_team_copy_members(const struct gc_team *team)
{
    int *members = gc_team_calloc(team, (size_t)team->size * sizeof *members);

    for (int rank = 0; members && rank < team->size; rank++)
        members[rank] = gc_team_member(team, rank);
    return members;
}

/* Every rank's `mine`, in an array to free; or NULL on every rank, which stands for the same. */
void *gc_team_gather(const struct gc_team *team, const void *mine, size_t bytes);

/* gc_team_combine() for a caller that cannot wait. It must stay where it is until it has ended. */
struct gc_team_allreduce {
    const struct gc_team *team;
    enum gc_lane lane;
    enum gc_team_op op;
    int distance, awaited; /* of the step under way, and the rank that it hears from */
    struct gc_partial_results {
        uint64_t span[GC_TEAM_WORDS];   /* of `distance` ranks, from this one on */
        uint64_t result[GC_TEAM_WORDS]; /* of as many as the size's lower bits say, and in the end of all */
    } ours, theirs;
};

void gc_team_allreduce_start(struct gc_team_allreduce *self, const struct gc_team *team, enum gc_lane lane,
                             const uint64_t words[static GC_TEAM_WORDS], enum gc_team_op op);

/* Whether it has ended, with its words in ours.result; or a fault has come, which it leaves the caller to look for. */
bool gc_team_allreduce_test(struct gc_team_allreduce *self);

/* How to wait for the rank at `awaited`. */
struct gc_wait gc_team_wait(const struct gc_team *team, const int *awaited);

#endif
