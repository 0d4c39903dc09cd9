/* Which collectives on host buffers gpucoll is faster in than MPI. bench/interposer measures that. */
#ifndef GM_WINS_H
#define GM_WINS_H

#include "bindings/mpi/shape.h"

/* `bytes` are those of a block, or of this rank's larger buffer if the size is private. */
bool gm_wins_on_host(enum gm_kind kind, size_t bytes, int ranks);

/* How the ranks of a communicator lie on several hosts. */
struct gm_spread {
    int hosts;
    int most; /* ranks on one */
};

/* Collective. False if gpucoll would take no call on `comm`. */
bool gm_find_spread(gpucoll_comm_t comm, struct gm_spread *spread);

/* Whether it wins with some spread, and with this one. */
bool gm_may_win_across(const struct gm_call *call, const struct gm_shape *shape);
bool gm_wins_across(const struct gm_spread *spread, const struct gm_call *call, const struct gm_shape *shape);

#endif
