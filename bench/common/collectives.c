#include "bench/common/collectives.h"

#include <sys/param.h>

#include "bench/common/job.h"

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

const struct bench_collective bench_collectives[] = {
    {"all_reduce", GPUCOLL_ALLREDUCE, BENCH_FROM_ALL, .bus_factor = twice_the_others},
    {"reduce_scatter", GPUCOLL_REDUCE_SCATTER, BENCH_FROM_ALL, the_others, .sends_blocks = true},
    {"all_gather", GPUCOLL_ALLGATHER, BENCH_FROM_BLOCK_OWNER, the_others, .receives_blocks = true},
    {"broadcast", GPUCOLL_BROADCAST, BENCH_FROM_ROOT, the_whole, .mpi_is_in_place = true},
    {"barrier", GPUCOLL_BARRIER, BENCH_FROM_NOBODY, .bus_factor = the_whole},
    {"reduce", GPUCOLL_REDUCE, BENCH_FROM_ALL, the_whole, .to_root = true},
    {"gather", GPUCOLL_GATHER, BENCH_FROM_BLOCK_OWNER, the_others, .receives_blocks = true, .to_root = true},
    {"scatter", GPUCOLL_SCATTER, BENCH_FROM_ROOT, the_others, .sends_blocks = true},
    {"alltoall", GPUCOLL_ALLTOALL, BENCH_FROM_BLOCK_OWNER, the_others, .sends_blocks = true, .receives_blocks = true},
    {"scan", GPUCOLL_SCAN, BENCH_FROM_THIS_AND_EARLIER, .bus_factor = the_whole},
    {"exscan", GPUCOLL_EXSCAN, BENCH_FROM_EARLIER, .bus_factor = the_whole},
    {"allgatherv", GPUCOLL_ALLGATHERV, BENCH_FROM_BLOCK_OWNER, the_others, .receives_blocks = true},
    {"reduce_scatterv", GPUCOLL_REDUCE_SCATTERV, BENCH_FROM_ALL, the_others, .sends_blocks = true},
    {"gatherv", GPUCOLL_GATHERV, BENCH_FROM_BLOCK_OWNER, the_others, .receives_blocks = true, .to_root = true},
    {"scatterv", GPUCOLL_SCATTERV, BENCH_FROM_ROOT, the_others, .sends_blocks = true},
    {"alltoallv", GPUCOLL_ALLTOALLV, BENCH_FROM_BLOCK_OWNER, the_others, .sends_blocks = true, .receives_blocks = true},
    {"sendrecv", GPUCOLL_SENDRECV, BENCH_FROM_NEIGHBOUR, .bus_factor = the_whole},
    {.name = NULL},
};

const struct bench_collective bench_hypercube = {"hypercube", GPUCOLL_SENDRECV, BENCH_FROM_BLOCK_OWNER, the_whole,
                                                 .receives_blocks = true};

const struct bench_collective bench_exact_sum = {"exact_sum", GPUCOLL_ALLREDUCE, .source = BENCH_FROM_ALL};
const struct bench_collective bench_exact_dot = {"exact_dot", GPUCOLL_ALLREDUCE, .source = BENCH_FROM_ALL};

bool bench_is_exact(const struct bench_collective *collective)
{
    return collective == &bench_exact_sum || collective == &bench_exact_dot;
}

bool bench_reduces(const struct bench_collective *collective)
{
    return collective->source >= BENCH_FROM_ALL;
}

bool bench_has_root(const struct bench_collective *collective)
{
    return collective->source == BENCH_FROM_ROOT || collective->to_root;
}

bool bench_has_input(const struct bench_call *call, int rank)
{
    return call->collective->source != BENCH_FROM_ROOT || rank == call->root;
}

bool bench_has_output(const struct bench_call *call, int rank)
{
    return call->collective->to_root ? rank == call->root : rank > 0 || call->collective->source != BENCH_FROM_EARLIER;
}

int bench_neighbour(int step)
{
    return (bench_job.rank + bench_job.ranks + step) % bench_job.ranks;
}

void bench_call_resize(struct bench_call *call, size_t bytes, size_t granule)
{
    if (call->collective->sends_blocks || call->collective->receives_blocks)
        bytes = bytes / (size_t)bench_job.ranks / granule * granule;
    call->count = call->traffic && call->traffic->matrix ? 0 : bytes / call->type->size;
}

void bench_call_place(struct bench_call *call, char *const buffers[2])
{
    call->in_place &= call->collective->source != BENCH_FROM_NEIGHBOUR && !call->traffic;
    call->send = buffers[call->in_place];
    call->recv = buffers[1];
    if (!call->in_place || call->collective->sends_blocks == call->collective->receives_blocks)
        return;
    char **smaller = call->collective->sends_blocks ? &call->recv : &call->send;
    *smaller += (size_t)bench_job.rank * call->count * call->type->size;
}

size_t bench_block(const struct bench_call *call, int from, int to)
{
    if (!call->traffic)
        return call->count;
    size_t total = call->count * call->type->size * (size_t)bench_job.ranks;
    return bench_traffic_block(call->traffic, bench_job.ranks, total, from, to) / call->type->size;
}

size_t bench_send_offset(const struct bench_call *call, int from, int to)
{
    size_t offset = 0;
    for (int rank = 0; call->collective->sends_blocks && rank < to; rank++)
        offset += bench_block(call, from, rank);
    return offset;
}

size_t bench_recv_offset(const struct bench_call *call, int from, int to)
{
    size_t offset = 0;
    for (int rank = 0; call->collective->receives_blocks && rank < from; rank++)
        offset += bench_block(call, rank, to);
    return offset;
}

size_t bench_send_bytes(const struct bench_call *call, int rank)
{
    size_t count = call->collective->sends_blocks ? bench_send_offset(call, rank, bench_job.ranks) : call->count;
    return count * call->type->size;
}

size_t bench_recv_bytes(const struct bench_call *call, int rank)
{
    size_t count = call->collective->receives_blocks ? bench_recv_offset(call, bench_job.ranks, rank) : call->count;
    return count * call->type->size;
}

size_t bench_call_bytes(const struct bench_call *call)
{
    int different_ranks = call->traffic && call->traffic->matrix ? bench_job.ranks : 1;
    size_t most = 0;
    for (int rank = 0; rank < different_ranks; rank++) {
        size_t sent = bench_send_bytes(call, rank);
        size_t received = bench_recv_bytes(call, rank);
        most = MAX(most, MAX(sent, received));
    }
    return most;
}

size_t bench_moved_bytes(const struct bench_call *call)
{
    return bench_call_bytes(call) - (call->collective == &bench_hypercube ? call->count * call->type->size : 0);
}
