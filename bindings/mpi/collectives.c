/* The collectives that we can take: how each is made in MPI and in gpucoll. */
#include "bindings/mpi/call.h"

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Runs of arguments. */
#define SEND(c) (c)->send.address, (c)->send.count, (c)->send.type
#define RECV(c) (c)->recv.address, (c)->recv.count, (c)->recv.type
#define UNEVEN_SEND(c) (c)->send.address, (c)->uneven->send.counts, (c)->uneven->send.offsets, (c)->send.type
#define UNEVEN_RECV(c) (c)->recv.address, (c)->uneven->recv.counts, (c)->uneven->recv.offsets, (c)->recv.type
#define REDUCTION(c) (c)->send.address, RECV(c), (c)->op
#define TABLE(table) (table)->counts, (table)->offsets

/* Call the form that takes the arrays of `blocks` as they are. */
#if MPI_VERSION >= 4
#define UNEVEN_PMPI(name, blocks, ...) ((blocks).wide_counts ? PMPI_##name##_c(__VA_ARGS__) : PMPI_##name(__VA_ARGS__))
#else
#define UNEVEN_PMPI(name, blocks, ...) PMPI_##name(__VA_ARGS__)
#endif

static int allgather_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Allgather)(SEND(c), RECV(c), c->comm);
}

static gpucoll_status_t allgather(const struct gm_native_call *c)
{
    return gpucoll_allgather(c->send, c->recv, c->count, c->type, c->comm, c->stream, NULL);
}

static int allgatherv_by_mpi(const struct gm_call *c)
{
    return UNEVEN_PMPI(Allgatherv, c->uneven->recv, SEND(c), UNEVEN_RECV(c), c->comm);
}

static gpucoll_status_t allgatherv(const struct gm_native_call *c)
{
    return gpucoll_allgatherv(c->send, c->recv, TABLE(c->received), c->type, c->comm, c->stream, NULL);
}

static int allreduce_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Allreduce)(REDUCTION(c), c->comm);
}

static gpucoll_status_t allreduce(const struct gm_native_call *c)
{
    return gpucoll_allreduce(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

static int alltoall_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Alltoall)(SEND(c), RECV(c), c->comm);
}

static gpucoll_status_t alltoall(const struct gm_native_call *c)
{
    return gpucoll_alltoall(c->send, c->recv, c->count, c->type, c->comm, c->stream, NULL);
}

static int alltoallv_by_mpi(const struct gm_call *c)
{
    return UNEVEN_PMPI(Alltoallv, c->uneven->recv, UNEVEN_SEND(c), UNEVEN_RECV(c), c->comm);
}

static gpucoll_status_t alltoallv(const struct gm_native_call *c)
{
    return gpucoll_alltoallv(c->send, TABLE(c->sent), c->recv, TABLE(c->received), c->type, c->comm, c->stream, NULL);
}

static int barrier_by_mpi(const struct gm_call *c)
{
    return PMPI_Barrier(c->comm);
}

static gpucoll_status_t barrier(const struct gm_native_call *c)
{
    return gpucoll_barrier(c->comm, c->stream, NULL);
}

static int bcast_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Bcast)(RECV(c), c->root, c->comm);
}

static gpucoll_status_t bcast(const struct gm_native_call *c)
{
    void *buffer = gpucoll_rank(c->comm) == c->root ? (void *)c->send : c->recv;

    return gpucoll_broadcast(buffer, buffer, c->count, c->type, c->root, c->comm, c->stream, NULL);
}

static int exscan_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Exscan)(REDUCTION(c), c->comm);
}

static gpucoll_status_t exscan(const struct gm_native_call *c)
{
    return gpucoll_exscan(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

static int gather_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Gather)(SEND(c), RECV(c), c->root, c->comm);
}

static gpucoll_status_t gather(const struct gm_native_call *c)
{
    return gpucoll_gather(c->send, c->recv, c->count, c->type, c->root, c->comm, c->stream, NULL);
}

static int gatherv_by_mpi(const struct gm_call *c)
{
    return UNEVEN_PMPI(Gatherv, c->uneven->recv, SEND(c), UNEVEN_RECV(c), c->root, c->comm);
}

static gpucoll_status_t gatherv(const struct gm_native_call *c)
{
    return gpucoll_gatherv(c->send, c->count, c->recv, TABLE(c->received), c->type, c->root, c->comm, c->stream, NULL);
}

static int reduce_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Reduce)(REDUCTION(c), c->root, c->comm);
}

static gpucoll_status_t reduce(const struct gm_native_call *c)
{
    return gpucoll_reduce(c->send, c->recv, c->count, c->type, c->op, c->root, c->comm, c->stream, NULL);
}

static int reduce_scatter_by_mpi(const struct gm_call *c)
{
    return UNEVEN_PMPI(Reduce_scatter, c->uneven->send, c->send.address, c->recv.address, c->uneven->send.counts,
                       c->recv.type, c->op, c->comm);
}

static gpucoll_status_t reduce_scatter(const struct gm_native_call *c)
{
    return gpucoll_reduce_scatterv(c->send, c->recv, TABLE(c->sent), c->type, c->op, c->comm, c->stream, NULL);
}

static int reduce_scatter_block_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Reduce_scatter_block)(REDUCTION(c), c->comm);
}

static gpucoll_status_t reduce_scatter_block(const struct gm_native_call *c)
{
    return gpucoll_reduce_scatter(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

static int scan_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Scan)(REDUCTION(c), c->comm);
}

static gpucoll_status_t scan(const struct gm_native_call *c)
{
    return gpucoll_scan(c->send, c->recv, c->count, c->type, c->op, c->comm, c->stream, NULL);
}

static int scatter_by_mpi(const struct gm_call *c)
{
    return GM_PMPI(Scatter)(SEND(c), RECV(c), c->root, c->comm);
}

static gpucoll_status_t scatter(const struct gm_native_call *c)
{
    return gpucoll_scatter(c->send, c->recv, c->count, c->type, c->root, c->comm, c->stream, NULL);
}

static int scatterv_by_mpi(const struct gm_call *c)
{
    return UNEVEN_PMPI(Scatterv, c->uneven->send, UNEVEN_SEND(c), RECV(c), c->root, c->comm);
}

static gpucoll_status_t scatterv(const struct gm_native_call *c)
{
    return gpucoll_scatterv(c->send, TABLE(c->sent), c->recv, c->count, c->type, c->root, c->comm, c->stream, NULL);
}

/*
 * The least sizes are where bench/interposer shows gpucoll to become faster than MPI. When a rank sends itself less
 * than it receives, pack.c can pad only an all-gather, so a gather or a scatter must be large enough to be negotiated.
 */
#define CALLS(name) .mpi = name##_by_mpi, .gpucoll = (name)
/* clang-format off */
const struct gm_collective gm_collectives[GM_KINDS] = {
    [GM_ALLGATHER] = {"MPI_Allgather", {GM_EVERYONE, GM_ONE}, {GM_EVERYONE, GM_EVEN}, 0, CALLS(allgather)},
    [GM_ALLGATHERV] = {"MPI_Allgatherv", {GM_EVERYONE, GM_ONE}, {GM_EVERYONE, GM_UNEVEN}, GM_NEVER, CALLS(allgatherv)},
    [GM_ALLREDUCE] = {"MPI_Allreduce", {GM_EVERYONE, GM_ONE}, {GM_EVERYONE, GM_ONE}, 0,
                      .reduces = true, CALLS(allreduce)},
    [GM_ALLTOALL] = {"MPI_Alltoall", {GM_EVERYONE, GM_EVEN}, {GM_EVERYONE, GM_EVEN}, 0, CALLS(alltoall)},
    [GM_ALLTOALLV] = {"MPI_Alltoallv", {GM_EVERYONE, GM_UNEVEN}, {GM_EVERYONE, GM_UNEVEN}, GM_NEVER,
                      .size_is_private = true, CALLS(alltoallv)},
    [GM_BARRIER] = {"MPI_Barrier", CALLS(barrier)},
    [GM_BCAST] = {"MPI_Bcast", {GM_ROOT, GM_ONE}, {GM_OTHERS, GM_ONE}, GM_NEVER, CALLS(bcast)},
    [GM_EXSCAN] = {"MPI_Exscan", {GM_EVERYONE, GM_ONE}, {GM_OTHERS, GM_ONE}, KIB, /* as if its root were 0 */
                   .reduces = true, CALLS(exscan)},
    [GM_GATHER] = {"MPI_Gather", {GM_EVERYONE, GM_ONE}, {GM_ROOT, GM_EVEN}, 8 * MIB, CALLS(gather)},
    [GM_GATHERV] = {"MPI_Gatherv", {GM_EVERYONE, GM_ONE}, {GM_ROOT, GM_UNEVEN}, 16 * MIB,
                    .size_is_private = true, CALLS(gatherv)},
    [GM_REDUCE] = {"MPI_Reduce", {GM_EVERYONE, GM_ONE}, {GM_ROOT, GM_ONE}, KIB, .reduces = true, CALLS(reduce)},
    [GM_REDUCE_SCATTER] = {"MPI_Reduce_scatter", {GM_EVERYONE, GM_UNEVEN}, {GM_EVERYONE, GM_ONE}, 8 * KIB,
                           .reduces = true, CALLS(reduce_scatter)},
    [GM_REDUCE_SCATTER_BLOCK] = {"MPI_Reduce_scatter_block", {GM_EVERYONE, GM_EVEN}, {GM_EVERYONE, GM_ONE}, 0,
                                 .reduces = true, CALLS(reduce_scatter_block)},
    [GM_SCAN] = {"MPI_Scan", {GM_EVERYONE, GM_ONE}, {GM_EVERYONE, GM_ONE}, KIB, .reduces = true, CALLS(scan)},
    [GM_SCATTER] = {"MPI_Scatter", {GM_ROOT, GM_EVEN}, {GM_EVERYONE, GM_ONE}, GM_NEVER, CALLS(scatter)},
    [GM_SCATTERV] = {"MPI_Scatterv", {GM_ROOT, GM_UNEVEN}, {GM_EVERYONE, GM_ONE}, GM_NEVER,
                     .size_is_private = true, CALLS(scatterv)},
};
/* clang-format on */
