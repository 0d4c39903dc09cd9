#include "runtime/team.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/process.h"

void gc_team_split(const struct gc_team *team, int color, struct gc_team *part)
{
    *part = *team;
    MPI_Comm_split(team->mpi, color, team->rank, &part->mpi);
    if (part->mpi == MPI_COMM_NULL)
        return;
    MPI_Comm_rank(part->mpi, &part->rank);
    MPI_Comm_size(part->mpi, &part->size);
}

void gc_team_copy(const struct gc_team *team, struct gc_team *copy)
{
    *copy = *team;
    MPI_Comm_dup(team->mpi, &copy->mpi);
}

void gc_team_free(struct gc_team *team)
{
    if (team->mpi != MPI_COMM_NULL)
        MPI_Comm_free(&team->mpi);
}

int gc_team_reduce(const struct gc_team *team, int value, MPI_Op op)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, team->mpi);
    return value;
}

gpucoll_status_t gc_team_share_failure(const struct gc_team *team, gpucoll_status_t status)
{
    struct {
        gpucoll_status_t status;
        char message[GC_MESSAGE_MAX];
    } failure = {status, ""};
    int first = gc_team_reduce(team, status ? team->rank : team->size, MPI_MIN);
    const char *message = gpucoll_last_error();

    if (first == team->size)
        return GPUCOLL_OK;
    /* What every rank says needs no name, and what has passed through a smaller team has one. */
    if (gc_team_reduce(team, status != GPUCOLL_OK, MPI_LAND) || strncmp(message, "rank ", strlen("rank ")) == 0)
        snprintf(failure.message, sizeof failure.message, "%s", message);
    else
        snprintf(failure.message, sizeof failure.message, "rank %d on %s: %s", team->health->rank, gc_host_name(),
                 message);
    MPI_Bcast(&failure, sizeof failure, MPI_BYTE, first, team->mpi);
    return gc_fail(failure.status, "%s", failure.message);
}

void *gc_team_calloc(const struct gc_team *team, size_t bytes)
{
    void *memory = calloc(1, bytes);

    if (gc_team_agree(team, memory ? GPUCOLL_OK : gc_fail_errno(ENOMEM, "set up a communicator"))) {
        free(memory);
        return NULL;
    }
    return memory;
}

void *gc_team_gather(const struct gc_team *team, const void *mine, size_t bytes)
{
    void *all = gc_team_calloc(team, bytes * (size_t)team->size);

    if (all)
        MPI_Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, team->mpi);
    return all;
}

bool gc_team_leave(const struct gc_team *team)
{
    return !atomic_load(&team->health->status) && MPI_Barrier(team->mpi) == MPI_SUCCESS;
}
