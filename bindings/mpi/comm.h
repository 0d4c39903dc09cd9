/* What we remember of each of the program's communicators. It is kept as an attribute, so it ends with its owner. */
#ifndef GM_COMM_H
#define GM_COMM_H

#include "bindings/mpi/habits.h"
#include "bindings/mpi/team.h"
#include "bindings/mpi/vote.h"

/* MPI allows one collective at a time on a communicator, so this needs no lock. */
struct gm_comm {
    int rank, ranks;
    bool is_inter;
    bool settled;         /* `team` is final */
    struct gm_team *team; /* NULL: MPI serves every call */
    size_t due;           /* the work to be seen before set-up, in bytes */
    struct gm_vote_plan votes[GM_KINDS];
    struct gm_habits habits;
};

/* NULL if `handle` is not a communicator, or if MPI has not begun or is ending. */
struct gm_comm *gm_comm_find(MPI_Comm handle);

/* Count a call that we could take, with `bytes` in a block, and set up when that is due. NULL leaves it to MPI. */
struct gm_team *gm_comm_team(struct gm_comm *comm, MPI_Comm handle, size_t bytes);

/* From now on, gm_comm_find() finds nothing. */
void gm_comms_close(void);

#endif
