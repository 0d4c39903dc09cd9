#include "bench/implementations/calls.h"

#include <stdlib.h>
#include <string.h>

#include "bench/common/gpu.h"
#include "bench/common/job.h"
#include "bench/implementations/multiply.h"
#include "bench/implementations/nccl.h"
#include "bench/measure/buffers.h"

/* For the uneven collectives: the blocks that this rank sends, and those that it receives. */
static _Thread_local size_t *counts, *recv_counts;

static void list_blocks(const struct bench_call *c)
{
    if (counts && !c->traffic && counts[0] == c->count)
        return;
    if (!counts) {
        counts = bench_calloc(2 * (size_t)bench_job.ranks, sizeof *counts);
        recv_counts = counts + bench_job.ranks;
    }
    for (int rank = 0; rank < bench_job.ranks; rank++) {
        counts[rank] = bench_block(c, bench_job.rank, rank);
        recv_counts[rank] = bench_block(c, rank, bench_job.rank);
    }
}

void bench_calls_close(void)
{
    free(counts);
}

/* At each step, a rank swaps all that it has with the rank that differs from it in one bit. */
static gpucoll_status_t hypercube(const struct bench_call *c, gpucoll_comm_t comm, gpucoll_request_t *request)
{
    size_t block = c->count * c->type->size;
    char *own = c->recv + (size_t)bench_job.rank * block;
    if (!c->in_place && bench_job.on_gpu)
        bench_gpu_copy(own, c->send, block);
    else if (!c->in_place)
        memcpy(own, c->send, block);
    gpucoll_status_t status = GPUCOLL_OK;
    for (int bit = 1; status == GPUCOLL_OK && bit < bench_job.ranks; bit *= 2) {
        int partner = bench_job.rank ^ bit;
        size_t count = c->count * (size_t)bit;
        status = gpucoll_sendrecv(c->recv + (size_t)(bench_job.rank / bit * bit) * block, count, partner,
                                  c->recv + (size_t)(partner / bit * bit) * block, count, partner, c->type->id, comm,
                                  bench_job.stream, 2 * bit < bench_job.ranks ? NULL : request);
    }
    return status;
}

static gpucoll_status_t call_plain(const struct bench_call *c, gpucoll_comm_t comm, gpucoll_request_t *request)
{
    gpucoll_stream_t stream = bench_job.stream;
    gpucoll_type_t type = c->type->id;
    gpucoll_op_t op = c->op ? c->op->id : GPUCOLL_SUM;
    list_blocks(c);
    switch (c->collective->id) {
    case GPUCOLL_ALLREDUCE:
        return gpucoll_allreduce(c->send, c->recv, c->count, type, op, comm, stream, request);
    case GPUCOLL_REDUCE_SCATTER:
        return gpucoll_reduce_scatter(c->send, c->recv, c->count, type, op, comm, stream, request);
    case GPUCOLL_ALLGATHER:
        return gpucoll_allgather(c->send, c->recv, c->count, type, comm, stream, request);
    case GPUCOLL_BROADCAST:
        return gpucoll_broadcast(c->send, c->recv, c->count, type, c->root, comm, stream, request);
    case GPUCOLL_REDUCE:
        return gpucoll_reduce(c->send, c->recv, c->count, type, op, c->root, comm, stream, request);
    case GPUCOLL_GATHER:
        return gpucoll_gather(c->send, c->recv, c->count, type, c->root, comm, stream, request);
    case GPUCOLL_SCATTER:
        return gpucoll_scatter(c->send, c->recv, c->count, type, c->root, comm, stream, request);
    case GPUCOLL_ALLTOALL:
        return gpucoll_alltoall(c->send, c->recv, c->count, type, comm, stream, request);
    case GPUCOLL_SCAN:
        return gpucoll_scan(c->send, c->recv, c->count, type, op, comm, stream, request);
    case GPUCOLL_EXSCAN:
        return gpucoll_exscan(c->send, c->recv, c->count, type, op, comm, stream, request);
    case GPUCOLL_ALLGATHERV:
        return gpucoll_allgatherv(c->send, c->recv, counts, NULL, type, comm, stream, request);
    case GPUCOLL_REDUCE_SCATTERV:
        return gpucoll_reduce_scatterv(c->send, c->recv, counts, NULL, type, op, comm, stream, request);
    case GPUCOLL_GATHERV:
        return gpucoll_gatherv(c->send, c->count, c->recv, counts, NULL, type, c->root, comm, stream, request);
    case GPUCOLL_SCATTERV:
        return gpucoll_scatterv(c->send, counts, NULL, c->recv, c->count, type, c->root, comm, stream, request);
    case GPUCOLL_ALLTOALLV:
        return gpucoll_alltoallv(c->send, counts, NULL, c->recv, recv_counts, NULL, type, comm, stream, request);
    case GPUCOLL_SENDRECV:
        return gpucoll_sendrecv(c->send, c->count, bench_neighbour(1), c->recv, c->count, bench_neighbour(-1), type,
                                comm, stream, request);
    default:
        return gpucoll_barrier(comm, stream, request);
    }
}

gpucoll_status_t bench_call_gpucoll(const struct bench_call *c, gpucoll_comm_t comm, gpucoll_request_t *request)
{
    if (c->collective == &bench_hypercube)
        return hypercube(c, comm, request);
    if (!c->op || !c->op->premultiplies)
        return call_plain(c, comm, request);
    struct bench_call sum = *c;
    sum.send = bench_products();
    gpucoll_status_t status =
        bench_multiply(sum.send, c->send, bench_send_bytes(c, bench_job.rank) / c->type->size, c->type);
    return status == GPUCOLL_OK ? call_plain(&sum, comm, request) : status;
}

static bool sends_to(const struct bench_call *c, int from, int to)
{
    if (c->collective->source == BENCH_FROM_NEIGHBOUR)
        return to == (from + 1) % bench_job.ranks;
    return bench_has_input(c, from) && bench_has_output(c, to);
}

/* As NCCL's users build what it lacks. */
static int nccl_messages(const struct bench_call *c)
{
    size_t block = c->count * c->type->size;
    int result = bench_nccl.GroupStart();
    for (int peer = 0; result == 0 && peer < bench_job.ranks; peer++) {
        const char *send = c->send + (c->collective->sends_blocks ? (size_t)peer * block : 0);
        char *recv = c->recv + (c->collective->receives_blocks ? (size_t)peer * block : 0);
        if (sends_to(c, bench_job.rank, peer))
            result = bench_nccl.Send(send, c->count, c->type->nccl, peer, bench_nccl.comm, bench_job.stream);
        if (result == 0 && sends_to(c, peer, bench_job.rank))
            result = bench_nccl.Recv(recv, c->count, c->type->nccl, peer, bench_nccl.comm, bench_job.stream);
    }
    int ended = bench_nccl.GroupEnd();
    return result ? result : ended;
}

int bench_call_nccl(const struct bench_call *c)
{
    struct ncclComm *comm = bench_nccl.comm;
    gpucoll_stream_t stream = bench_job.stream;
    int type = c->type->nccl;
    int op = (c->op ? c->op : &bench_ops[0])->nccl;
    switch (c->collective->id) {
    case GPUCOLL_ALLREDUCE:
        return bench_nccl.AllReduce(c->send, c->recv, c->count, type, op, comm, stream);
    case GPUCOLL_REDUCE_SCATTER:
    case GPUCOLL_REDUCE_SCATTERV:
        return bench_nccl.ReduceScatter(c->send, c->recv, c->count, type, op, comm, stream);
    case GPUCOLL_ALLGATHER:
        return bench_nccl.AllGather(c->send, c->recv, c->count, type, comm, stream);
    case GPUCOLL_BROADCAST:
        return bench_nccl.Broadcast(c->send, c->recv, c->count, type, c->root, comm, stream);
    case GPUCOLL_REDUCE:
        return bench_nccl.Reduce(c->send, c->recv, c->count, type, op, c->root, comm, stream);
    case GPUCOLL_BARRIER: /* NCCL has none, and its users reduce one element instead */
        return bench_nccl.AllReduce(c->recv, c->recv, 1, type, op, comm, stream);
    default:
        return nccl_messages(c);
    }
}
