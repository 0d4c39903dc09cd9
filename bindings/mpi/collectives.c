/* The collectives that we can take: how each is made in MPI and in gpucoll. */
#include "bindings/mpi/call.h"

/* MPI lets the root of a smaller broadcast run ahead, which is worth more than a faster copy. */
enum { LEAST_ROOTED_BYTES = 1 << 20 };

static int allgather_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Allgather)(c->send.address, c->send.count, c->send.type, c->recv.address, c->recv.count,
                              c->recv.type, c->comm);
}

static gpucoll_status_t allgather(const struct gm_plain_call *c)
{
    return gpucoll_allgather(c->send, c->recv, c->count, c->type, c->comm, c->stream, NULL);
}

static int allreduce_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Allreduce)(c->send.address, c->recv.address, c->recv.count, c->recv.type, c->op, c->comm);
}

static gpucoll_status_t allreduce(const struct gm_plain_call *c)
{
    return gpucoll_allreduce(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

static int barrier_by_mpi(const struct gm_call *c)
{
    return PMPI_Barrier(c->comm);
}

static gpucoll_status_t barrier(const struct gm_plain_call *c)
{
    return gpucoll_barrier(c->comm, c->stream, NULL);
}

static int bcast_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Bcast)(c->recv.address, c->recv.count, c->recv.type, c->root, c->comm);
}

static gpucoll_status_t bcast(const struct gm_plain_call *c)
{
    void *buffer = gpucoll_rank(c->comm) == c->root ? (void *)c->send : c->recv;

    return gpucoll_broadcast(buffer, buffer, c->count, c->type, c->root, c->comm, c->stream, NULL);
}

static int reduce_scatter_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Reduce_scatter_block)(c->send.address, c->recv.address, c->recv.count, c->recv.type, c->op, c->comm);
}

static gpucoll_status_t reduce_scatter(const struct gm_plain_call *c)
{
    return gpucoll_reduce_scatter(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

#define CALLS(name) .mpi = name##_by_mpi, .gpucoll = (name)
/* clang-format off */
const struct gm_collective gm_collectives[GM_KINDS] = {
    [GM_ALLGATHER] = {"MPI_Allgather", {GM_EVERYONE, false}, {GM_EVERYONE, true},
                      .may_be_in_place = true, .least_bytes = 1, CALLS(allgather)},
    [GM_ALLREDUCE] = {"MPI_Allreduce", {GM_EVERYONE, false}, {GM_EVERYONE, false}, .reduces = true,
                      .may_be_in_place = true, .least_bytes = 1, CALLS(allreduce)},
    [GM_BARRIER] = {"MPI_Barrier", CALLS(barrier)},
    [GM_BCAST] = {"MPI_Bcast", {GM_ROOT, false}, {GM_OTHERS, false},
                  .least_bytes = LEAST_ROOTED_BYTES, CALLS(bcast)},
    [GM_REDUCE_SCATTER_BLOCK] = {"MPI_Reduce_scatter_block", {GM_EVERYONE, true}, {GM_EVERYONE, false}, .reduces = true,
                                 .may_be_in_place = true, .least_bytes = 1, CALLS(reduce_scatter)},
};
/* clang-format on */
