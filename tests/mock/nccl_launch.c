/*
 * The mock NCCL: a communicator's calls, from their group to their stream.
 *
 * As in the real one, nothing is launched before the algorithm or the pairs that it is the first to use are connected.
 */
#include <stdlib.h>

#include "tests/mock/nccl_comm.h"

void *reach_or_crash(gc_ncclComm_t comm, const void *buffer, size_t bytes)
{
    void *memory = buffer ? driver->reach(comm->team.gpu, (uintptr_t)buffer, bytes) : NULL;

    if (buffer && !memory)
        crash("NCCL is given %zu bytes at %p, which its GPU cannot reach", bytes, buffer);
    return memory;
}

static size_t side_bytes(gc_ncclComm_t comm, const struct shape *shape, enum call_kind wide)
{
    return shape->count * type_size(shape->type) * (size_t)(shape->kind == wide ? comm->team.size : 1);
}

static struct transfer reached(gc_ncclComm_t comm, struct transfer transfer)
{
    transfer.send = reach_or_crash(comm, transfer.send, side_bytes(comm, &transfer.shape, REDUCE_SCATTER));
    transfer.recv = reach_or_crash(comm, transfer.recv, side_bytes(comm, &transfer.shape, ALL_GATHER));
    transfer.factor.address = reach_or_crash(comm, transfer.factor.address, type_size(transfer.shape.type));
    return transfer;
}

static size_t batch_bytes(size_t count)
{
    return offsetof(struct batch, transfers) + count * sizeof(struct transfer);
}

static void add_stream(struct batch *batch, gc_CUstream stream)
{
    for (int i = 0; i < batch->stream_count; i++)
        if (batch->streams[i] == stream)
            return;
    if (batch->stream_count == STREAMS_MAX)
        crash("more than %d streams for one communicator in a group", STREAMS_MAX);
    batch->streams[batch->stream_count++] = stream;
}

/* A reduce never uses registration. The offset of a rank's own block does not matter, nor that of a message. */
static void find_places(gc_ncclComm_t comm, gc_CUstream stream, struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    const bool captured = driver->capture_of(stream) != 0, reduces = shape->kind == ALL_REDUCE;
    const void *send = shape->kind == BROADCAST && !transfer->send ? transfer->recv : transfer->send;

    if (shape->kind == REDUCE)
        return;
    transfer->places[0] = place_of(comm, send, side_bytes(comm, shape, REDUCE_SCATTER), captured,
                                   reduces || shape->kind == REDUCE_SCATTER);
    transfer->places[1] = place_of(comm, transfer->recv, side_bytes(comm, shape, ALL_GATHER), captured,
                                   reduces || shape->kind == ALL_GATHER);
}

void add_transfer(gc_ncclComm_t comm, gc_CUstream stream, struct transfer transfer)
{
    struct batch *batch = comm->pending ? comm->pending : zeroed(batch_bytes(0));

    comm->pending = batch = realloc(batch, batch_bytes(batch->count + 1));
    if (!batch)
        crash("no memory for a group");
    batch->comm = comm;
    batch->transfers[batch->count++] = transfer;
    add_stream(batch, stream);
}

static size_t bytes_of(gc_ncclComm_t comm, const struct shape *shape)
{
    return side_bytes(comm, shape, shape->kind == ALL_GATHER ? ALL_GATHER : REDUCE_SCATTER);
}

static bool goes_before(gc_ncclComm_t comm, const struct shape *one, const struct shape *other)
{
    return one->kind < SEND && (other->kind >= SEND || bytes_of(comm, one) > bytes_of(comm, other));
}

/* A group's collectives run from the largest down, so ranks that group them differently do not match. */
static void sort_batch(struct batch *batch)
{
    for (size_t i = 1; i < batch->count; i++) {
        const struct transfer moved = batch->transfers[i];
        size_t at = i;

        for (; at > 0 && goes_before(batch->comm, &moved.shape, &batch->transfers[at - 1].shape); at--)
            batch->transfers[at] = batch->transfers[at - 1];
        batch->transfers[at] = moved;
    }
}

static void run_batch(const void *payload)
{
    const struct batch *batch = payload;
    struct transfer *messages = zeroed(batch->count * sizeof *messages);
    int count = 0;

    if (batch->comm->magic != COMM_MAGIC)
        crash("a graph uses an NCCL communicator that is gone");
    for (size_t i = 0; i < batch->count; i++) {
        struct transfer transfer = reached(batch->comm, batch->transfers[i]);

        if (transfer.shape.kind >= SEND)
            messages[count++] = transfer;
        else
            team_collective(&batch->comm->team, &transfer);
    }
    if (count > 0)
        team_exchange(&batch->comm->team, messages, count);
    free(messages);
}

/* Each collective takes the quickest of four algorithms. The second wins only from 38,000 to 42,000 bytes. */
int algorithm_of(gc_ncclComm_t comm, const struct shape *shape, float *time)
{
    static const struct {
        float latency, bandwidth;
    } algorithms[] = {{10, 2000}, {14.75F, 2666.67F}, {20, 4000}, {1520, 1e6F}};
    const bool has_blocks = shape->kind == REDUCE_SCATTER || shape->kind == ALL_GATHER;
    const size_t bytes = bytes_of(comm, shape);
    int best = 0;

    for (int i = 0; i < 4; i++) {
        const float own = algorithms[i].latency + (float)bytes / algorithms[i].bandwidth;

        if (i == 0 || (own < *time && (i != 1 || has_blocks))) {
            best = i;
            *time = own;
        }
    }
    return ALGORITHMS_PER_KIND * (int)shape->kind + best;
}

/* In a large group, small calls of the kinds that have a choice take a fifth, which no call takes alone. */
static int algorithm_in(const struct batch *batch, const struct shape *shape)
{
    const bool has_choice = shape->kind != BROADCAST && shape->kind != REDUCE;

    if (has_choice && batch->count >= 16 && bytes_of(batch->comm, shape) <= 4096)
        return ALGORITHMS_PER_KIND * (int)shape->kind + 4;
    return algorithm_of(batch->comm, shape, &(float){0});
}

int connect_pending(gc_ncclComm_t comm, bool simulated)
{
    const bool lazy = number_from("NCCL_RUNTIME_CONNECT", 1) && mock_version() >= 22200;
    uint32_t ways[TEAM_MAX] = {0};
    int result = 0;

    for (size_t i = 0; !result && i < comm->pending->count; i++) {
        const struct shape *shape = &comm->pending->transfers[i].shape;

        if (shape->kind >= SEND)
            ways[shape->root] |= shape->kind == SEND ? SENDS : RECEIVES;
        else if (lazy)
            result = team_connect_algorithm(&comm->team, algorithm_in(comm->pending, shape));
    }
    for (int peer = 0; !result && !simulated && peer < comm->team.size; peer++)
        if (ways[peer] && peer != comm->team.rank)
            result = team_connect_peer(&comm->team, peer, ways[peer]);
    return result;
}

static bool overlap_is_allowed(gc_ncclComm_t comm, const struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    size_t own_block = shape->count * type_size(shape->type) * (size_t)comm->team.rank;
    uintptr_t send = (uintptr_t)transfer->send;
    uintptr_t recv = (uintptr_t)transfer->recv;

    if (!send || !recv || send + side_bytes(comm, shape, REDUCE_SCATTER) <= recv ||
        recv + side_bytes(comm, shape, ALL_GATHER) <= send)
        return true;
    return send + (shape->kind == REDUCE_SCATTER ? own_block : 0) == recv + (shape->kind == ALL_GATHER ? own_block : 0);
}

static int check_batch(gc_ncclComm_t comm, const struct batch *batch)
{
    for (int i = 0; i < batch->stream_count; i++) {
        if (!comm->blocking && batch->streams[i] == GC_CU_STREAM_PER_THREAD)
            return misuse(CUDA_ERROR, "a non-blocking communicator launches on the default stream of another thread");
        if (driver->capture_of(batch->streams[i]) != driver->capture_of(batch->streams[0]))
            return misuse(INVALID_USAGE, "a communicator's streams in one NCCL group are not all in one capture");
    }
    for (size_t i = 0; i < batch->count; i++)
        if (!overlap_is_allowed(comm, &batch->transfers[i]))
            return misuse(INVALID_ARGUMENT, "an NCCL call with buffers that overlap, and are not in place");
    return 0;
}

static void count_down(void *graphs)
{
    __atomic_sub_fetch((int *)graphs, 1, __ATOMIC_RELEASE);
}

/* The first stream waits for the others, and they for it. */
static int launch(gc_ncclComm_t comm, const struct batch *batch)
{
    gc_CUstream first = batch->streams[0];
    int error = 0;

    if (driver->when_graph_ends(first, count_down, &comm->graphs))
        __atomic_add_fetch(&comm->graphs, 1, __ATOMIC_RELAXED);
    for (int i = 1; !error && i < batch->stream_count; i++)
        error = driver->follow(first, batch->streams[i]);
    if (!error)
        error = driver->launch("an NCCL launch", first, (struct work){run_batch, batch, batch_bytes(batch->count)},
                               &comm->order);
    for (int i = 1; !error && i < batch->stream_count; i++)
        error = driver->follow(batch->streams[i], first);
    return error ? CUDA_ERROR : 0;
}

static void trace_group(const struct batch *batch)
{
    size_t counts[RECEIVE + 1] = {0};

    for (size_t i = 0; i < batch->count; i++)
        counts[batch->transfers[i].shape.kind]++;
    if (batch->count == 1 && counts[ALL_REDUCE])
        trace("all-reduces %zu elements of type %d", batch->transfers->shape.count, batch->transfers->shape.type);
    if (batch->count > 1)
        trace("launches together: %zu broadcasts, %zu reduces, %zu other collectives, %zu sends", counts[BROADCAST],
              counts[REDUCE], counts[ALL_REDUCE] + counts[REDUCE_SCATTER] + counts[ALL_GATHER], counts[SEND]);
}

int launch_pending(gc_ncclComm_t comm)
{
    sort_batch(comm->pending);
    trace_group(comm->pending);
    if (driver->push_device(comm->device))
        return CUDA_ERROR;

    int error = check_batch(comm, comm->pending);

    for (size_t i = 0; !error && i < comm->pending->count; i++)
        find_places(comm, comm->pending->streams[0], &comm->pending->transfers[i]);
    if (!error)
        error = launch(comm, comm->pending);
    driver->pop_device();
    return error;
}
