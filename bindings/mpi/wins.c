#include "bindings/mpi/wins.h"

enum {
    FEW_RANKS = 4,
    SCAN_BYTES_PER_RANK = 256 << 10,
    REDUCE_BYTES_PER_RANK = 128,
    ALLTOALL_BLOCK_MAX = 8 << 10,
    LEAST_BYTES_ACROSS = 4 << 20, /* in the larger buffer */
    LEAST_MESSAGE_BYTES = 256 << 10,
    LEAST_RANKS_TO_COPY = 4, /* on a host, for calls that do no arithmetic */
};

/* Between hosts, gpucoll has been seen to win against no other family. */
#ifdef OPEN_MPI
static const bool mpi_is_slower_across = true;
#else
static const bool mpi_is_slower_across = false;
#endif

/*
 * gpucoll's ranks all meet in every call, where MPI lets a rank that has sent its part go on to the next call. That
 * counts for more the more ranks there are. And MPI copies the large blocks of an all-to-all only once too.
 */
bool gm_wins_on_host(enum gm_kind kind, size_t bytes, int ranks)
{
    if (bytes < gm_collectives[kind].least_bytes)
        return false;
    if (ranks <= FEW_RANKS)
        return true;
    switch (kind) {
    case GM_SCAN:
    case GM_EXSCAN:
        return bytes >= (size_t)ranks * SCAN_BYTES_PER_RANK;
    case GM_REDUCE:
        return bytes >= (size_t)ranks * REDUCE_BYTES_PER_RANK;
    case GM_ALLTOALL:
        return bytes <= ALLTOALL_BLOCK_MAX;
    default:
        return true;
    }
}

bool gm_find_spread(gpucoll_comm_t comm, struct gm_spread *spread)
{
    int32_t place = gpucoll_local_rank(comm), counts[2] = {place == 0, place == 1};

    if (!mpi_is_slower_across)
        return false;
    if (gpucoll_allreduce(counts, counts, 2, GPUCOLL_INT32, GPUCOLL_SUM, comm, GPUCOLL_HOST, NULL) != GPUCOLL_OK ||
        gpucoll_allreduce(&place, &place, 1, GPUCOLL_INT32, GPUCOLL_MAX, comm, GPUCOLL_HOST, NULL) != GPUCOLL_OK)
        return false;
    *spread = (struct gm_spread){counts[0], place + 1};
    return counts[1] == counts[0];
}

static bool has_blocks(const struct gm_call *call)
{
    return call->kind == GM_ALLGATHER || call->kind == GM_REDUCE_SCATTER_BLOCK;
}

bool gm_may_win_across(const struct gm_call *call, const struct gm_shape *shape)
{
    if (has_blocks(call))
        return shape->block >= LEAST_MESSAGE_BYTES && shape->block * (size_t)shape->ranks >= LEAST_BYTES_ACROSS;
    return (call->kind == GM_ALLREDUCE || call->kind == GM_BCAST || call->kind == GM_REDUCE) &&
           shape->block >= LEAST_BYTES_ACROSS;
}

/* The ranks of each host must share the work, in messages that are large enough to pay for comparing the call first. */
bool gm_wins_across(const struct gm_spread *spread, const struct gm_call *call, const struct gm_shape *shape)
{
    const size_t slots = (size_t)spread->hosts * (size_t)spread->most;

    if (!gm_collectives[call->kind].reduces && spread->most < LEAST_RANKS_TO_COPY)
        return false;
    return gm_may_win_across(call, shape) &&
           (has_blocks(call) ? slots == (size_t)shape->ranks : shape->block >= slots * LEAST_MESSAGE_BYTES);
}
