/*
 * The gpucoll communicators that serve a group of ranks.
 *
 * Programs free communicators in a different order on each rank, and MPI lets them, whereas destroying one of gpucoll
 * is a meeting. So a team outlives its MPI communicator, serves the next one with the same ranks, and ends with MPI.
 */
#ifndef GM_TEAM_H
#define GM_TEAM_H

#include <stdint.h>

#include "bindings/mpi/call.h"

struct gm_team {
    gpucoll_comm_t host; /* NULL where gpucoll has no faster route than MPI's */

    bool device_tried;
    gpucoll_comm_t device; /* NULL until a call wants it, and if it cannot be set up */
    gpucoll_stream_t stream;

    struct gm_table sent, received; /* for the call in progress */

    int64_t id; /* the same on all its ranks */
    MPI_Group group;
    bool busy;
    struct gm_team *next;
    size_t entries[]; /* of the tables */
};

/* Collective. NULL, on all ranks, if one of them has too many teams. */
struct gm_team *gm_team_acquire(MPI_Comm comm);

void gm_team_release(struct gm_team *team);

/* Collective. Try to set team->device up on this rank's GPU `device`, whose context is current. */
void gm_team_open_device(struct gm_team *team, MPI_Comm comm, int device);

/* Collective over all ranks of the job. */
void gm_teams_destroy(void);

#endif
