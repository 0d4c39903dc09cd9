#include "bench/collectives.h"

#include "bench/job.h"
#include "bench/nccl.h"

/* A bus factor is the share of the buffer that must cross each rank's link. */
static double twice_the_others(int ranks)
{
    return 2.0 * (ranks - 1) / ranks;
}

static double the_others(int ranks)
{
    return (double)(ranks - 1) / ranks;
}

static double the_whole(int ranks)
{
    (void)ranks;
    return 1;
}

static gpucoll_status_t our_all_reduce(const struct bench_call *c, gpucoll_request_t *request)
{
    return gpucoll_allreduce(c->send, c->recv, c->count, c->type->id, c->op->id, bench_job.comm, bench_job.stream,
                             request);
}

static int mpi_all_reduce(const struct bench_call *c)
{
    return MPI_Allreduce(c->send, c->recv, (int)c->count, c->type->mpi, c->op->mpi, MPI_COMM_WORLD);
}

static int nccl_all_reduce(const struct bench_call *c)
{
    return bench_nccl.AllReduce(c->send, c->recv, c->count, c->type->nccl, c->op->nccl, bench_nccl.comm,
                                bench_job.stream);
}

static gpucoll_status_t our_reduce_scatter(const struct bench_call *c, gpucoll_request_t *request)
{
    return gpucoll_reduce_scatter(c->send, c->recv, c->count, c->type->id, c->op->id, bench_job.comm, bench_job.stream,
                                  request);
}

static int mpi_reduce_scatter(const struct bench_call *c)
{
    return MPI_Reduce_scatter_block(c->send, c->recv, (int)c->count, c->type->mpi, c->op->mpi, MPI_COMM_WORLD);
}

static int nccl_reduce_scatter(const struct bench_call *c)
{
    return bench_nccl.ReduceScatter(c->send, c->recv, c->count, c->type->nccl, c->op->nccl, bench_nccl.comm,
                                    bench_job.stream);
}

static gpucoll_status_t our_all_gather(const struct bench_call *c, gpucoll_request_t *request)
{
    return gpucoll_allgather(c->send, c->recv, c->count, c->type->id, bench_job.comm, bench_job.stream, request);
}

static int mpi_all_gather(const struct bench_call *c)
{
    return MPI_Allgather(c->send, (int)c->count, c->type->mpi, c->recv, (int)c->count, c->type->mpi, MPI_COMM_WORLD);
}

static int nccl_all_gather(const struct bench_call *c)
{
    return bench_nccl.AllGather(c->send, c->recv, c->count, c->type->nccl, bench_nccl.comm, bench_job.stream);
}

static gpucoll_status_t our_broadcast(const struct bench_call *c, gpucoll_request_t *request)
{
    return gpucoll_broadcast(c->send, c->recv, c->count, c->type->id, c->root, bench_job.comm, bench_job.stream,
                             request);
}

static int mpi_broadcast(const struct bench_call *c)
{
    return MPI_Bcast(c->recv, (int)c->count, c->type->mpi, c->root, MPI_COMM_WORLD);
}

static int nccl_broadcast(const struct bench_call *c)
{
    return bench_nccl.Broadcast(c->send, c->recv, c->count, c->type->nccl, c->root, bench_nccl.comm, bench_job.stream);
}

static gpucoll_status_t our_barrier(const struct bench_call *c, gpucoll_request_t *request)
{
    (void)c;
    return gpucoll_barrier(bench_job.comm, bench_job.stream, request);
}

static int mpi_barrier(const struct bench_call *c)
{
    (void)c;
    return MPI_Barrier(MPI_COMM_WORLD);
}

/* NCCL has no barrier, and its users reduce one element instead. */
static int nccl_barrier(const struct bench_call *c)
{
    return bench_nccl.AllReduce(c->recv, c->recv, 1, c->type->nccl, bench_ops[0].nccl, bench_nccl.comm,
                                bench_job.stream);
}

#define CALLS(name) .gpucoll = our_##name, .mpi = mpi_##name, .nccl = nccl_##name

const struct bench_collective bench_collectives[] = {
    {"all_reduce", GPUCOLL_ALLREDUCE, BENCH_FROM_ALL, .bus_factor = twice_the_others, CALLS(all_reduce)},
    {"reduce_scatter", GPUCOLL_REDUCE_SCATTER, BENCH_FROM_ALL, .sends_blocks = true, .bus_factor = the_others,
     CALLS(reduce_scatter)},
    {"all_gather", GPUCOLL_ALLGATHER, BENCH_FROM_BLOCK_OWNER, .receives_blocks = true, .bus_factor = the_others,
     CALLS(all_gather)},
    {"broadcast", GPUCOLL_BROADCAST, BENCH_FROM_ROOT, .mpi_is_in_place = true, .bus_factor = the_whole,
     CALLS(broadcast)},
    {"barrier", GPUCOLL_BARRIER, BENCH_FROM_NOBODY, .bus_factor = the_whole, CALLS(barrier)},
    {.name = NULL},
};

void bench_call_resize(struct bench_call *call, size_t bytes, size_t granule)
{
    if (call->collective->sends_blocks || call->collective->receives_blocks)
        bytes = bytes / (size_t)bench_job.ranks / granule * granule;
    call->count = bytes / call->type->size;
}

void bench_call_place(struct bench_call *call, char *const buffers[2])
{
    call->send = buffers[call->in_place];
    call->recv = buffers[1];
    if (!call->in_place || call->collective->sends_blocks == call->collective->receives_blocks)
        return;
    char **smaller = call->collective->sends_blocks ? &call->recv : &call->send;
    *smaller += (size_t)bench_job.rank * call->count * call->type->size;
}

size_t bench_send_bytes(const struct bench_call *call)
{
    return call->count * call->type->size * (call->collective->sends_blocks ? (size_t)bench_job.ranks : 1);
}

size_t bench_recv_bytes(const struct bench_call *call)
{
    return call->count * call->type->size * (call->collective->receives_blocks ? (size_t)bench_job.ranks : 1);
}

size_t bench_call_bytes(const struct bench_call *call)
{
    return call->collective->sends_blocks ? bench_send_bytes(call) : bench_recv_bytes(call);
}
