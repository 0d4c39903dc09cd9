/*
 * A set of ranks that sets something up together: a whole communicator, or the part of one that a back end serves.
 * Every function here is collective. An error inside MPI ends the job, as nothing can be agreed after one.
 */
#ifndef GC_TEAM_H
#define GC_TEAM_H

#include <mpi.h>

#include "runtime/health.h"

/* What ranks can have in common, from the narrowest. */
enum gc_scope { GC_SAME_GPU, GC_SAME_HOST, GC_ANYWHERE, GC_SCOPE_COUNT };

struct gc_team {
    MPI_Comm mpi;
    int rank, size;
    int group[GC_SCOPE_COUNT]; /* equal on the ranks that share this rank's GPU, or its host */
    struct gc_health *health;  /* the communicator's, with its settings */
    struct gc_gpu *gpu;        /* NULL if the communicator has none */
};

/* The ranks that pass the same `color`, in order. For MPI_UNDEFINED, part->mpi is MPI_COMM_NULL. */
void gc_team_split(const struct gc_team *team, int color, struct gc_team *part);

/* The same ranks, with messages of their own. */
void gc_team_copy(const struct gc_team *team, struct gc_team *copy);

void gc_team_free(struct gc_team *team);

gpucoll_status_t gc_team_share_failure(const struct gc_team *team, gpucoll_status_t status);

/* GPUCOLL_OK if every rank passes that. Otherwise the status and the last error of the lowest rank that failed. */
static inline gpucoll_status_t gc_team_agree(const struct gc_team *team, gpucoll_status_t status)
{
    gpucoll_status_t agreed = gc_team_share_failure(team, status);

    return agreed ? agreed : status;
}

int gc_team_reduce(const struct gc_team *team, int value, MPI_Op op);

/* Zeroed memory on every rank, or NULL on every rank, which stands for GPUCOLL_ERR_MEMORY. */
void *gc_team_calloc(const struct gc_team *team, size_t bytes);

/* Every rank's `mine`, in an array to free; or NULL on every rank, which stands for GPUCOLL_ERR_MEMORY. */
void *gc_team_gather(const struct gc_team *team, const void *mine, size_t bytes);

/*
 * Wait for all ranks before freeing what they use. After a fault some may never come, so this returns false at once,
 * and such memory must be left to the end of the process.
 */
bool gc_team_leave(const struct gc_team *team);

#endif
