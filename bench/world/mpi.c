/* All of the benchmark that calls MPI. It is compiled once for each family, as a module that links none. */
#include <stdlib.h>
#include <string.h>

#include "bench/world/world.h"
#include "gpucoll_mpi.h"

/* An 8- or 16-bit float is an integer of its size, which MPI can move but not reduce. */
static const MPI_Datatype types[] = {
    [GPUCOLL_INT8] = MPI_INT8_T,         [GPUCOLL_UINT8] = MPI_UINT8_T,       [GPUCOLL_INT16] = MPI_INT16_T,
    [GPUCOLL_UINT16] = MPI_UINT16_T,     [GPUCOLL_INT32] = MPI_INT32_T,       [GPUCOLL_UINT32] = MPI_UINT32_T,
    [GPUCOLL_INT64] = MPI_INT64_T,       [GPUCOLL_UINT64] = MPI_UINT64_T,     [GPUCOLL_FLOAT16] = MPI_UINT16_T,
    [GPUCOLL_BFLOAT16] = MPI_UINT16_T,   [GPUCOLL_FLOAT32] = MPI_FLOAT,       [GPUCOLL_FLOAT64] = MPI_DOUBLE,
    [GPUCOLL_FLOAT8_E4M3] = MPI_UINT8_T, [GPUCOLL_FLOAT8_E5M2] = MPI_UINT8_T,
};

static const MPI_Op ops[] = {
    [GPUCOLL_SUM] = MPI_SUM, [GPUCOLL_PROD] = MPI_PROD,   [GPUCOLL_MIN] = MPI_MIN,
    [GPUCOLL_MAX] = MPI_MAX, [GPUCOLL_AVG] = MPI_OP_NULL,
};

static struct bench_place place;
static int next, previous;    /* in a ring */
static int *counts, *offsets; /* of the uneven collectives, whose blocks are equal here */
static MPI_Comm node;
static MPI_Win window = MPI_WIN_NULL;

/* MPI is fastest at its default thread level. */
static struct bench_place open_world(bool needs_threads)
{
    if (needs_threads)
        MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    else
        MPI_Init(NULL, NULL);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
    MPI_Comm_rank(node, &place.node_rank);
    MPI_Comm_size(node, &place.node_ranks);
    next = (place.rank + 1) % place.ranks;
    previous = (place.rank + place.ranks - 1) % place.ranks;
    counts = calloc(2 * (size_t)place.ranks, sizeof *counts);
    if (!counts)
        MPI_Comm_call_errhandler(MPI_COMM_WORLD, MPI_ERR_NO_MEM);
    offsets = counts + place.ranks;
    return place;
}

static struct bench_place own_place(void)
{
    return place;
}

static void close_world(void)
{
    free(counts);
    if (window != MPI_WIN_NULL)
        MPI_Win_free(&window);
    MPI_Comm_free(&node);
    MPI_Finalize();
}

static gpucoll_status_t create_comm(const gpucoll_config_t *config, gpucoll_comm_t *comm)
{
    return gpucoll_comm_from_mpi(MPI_COMM_WORLD, config, comm);
}

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static void broadcast(void *bytes, size_t size)
{
    MPI_Bcast(bytes, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void gather(const void *own, void *all_on_rank_0, size_t size)
{
    MPI_Gather(own, (int)size, MPI_BYTE, all_on_rank_0, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void allreduce(void *values, int count, gpucoll_type_t type, gpucoll_op_t op)
{
    MPI_Allreduce(MPI_IN_PLACE, values, count, types[type], ops[op], MPI_COMM_WORLD);
}

static void node_allgather(const void *own, void *all, size_t size)
{
    MPI_Allgather(own, (int)size, MPI_BYTE, all, (int)size, MPI_BYTE, node);
}

static void *node_share(size_t size)
{
    MPI_Aint own_size = place.node_rank == 0 ? (MPI_Aint)size : 0;
    void *memory = NULL;
    MPI_Win_allocate_shared(own_size, 1, MPI_INFO_NULL, node, (void *)&memory, &window);
    if (place.node_rank == 0)
        memset(memory, 0, size);
    MPI_Win_shared_query(window, 0, &own_size, &(int){0}, (void *)&memory);
    MPI_Barrier(node);
    return memory;
}

static void abort_job(int status)
{
    MPI_Abort(MPI_COMM_WORLD, status);
}

static void progress(void)
{
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

static const char *version(void)
{
    static char text[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(text, &(int){0});
    text[strcspn(text, ",\n")] = '\0';
    return text;
}

static void list_blocks(int count)
{
    if (counts[0] == count)
        return;
    for (int rank = 0; rank < place.ranks; rank++) {
        counts[rank] = count;
        offsets[rank] = (int)((size_t)rank * (size_t)count);
    }
}

static void call(const struct bench_call *c)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = types[c->type->id];
    MPI_Op op = c->op ? ops[c->op->id] : MPI_OP_NULL;
    int count = (int)c->count;
    list_blocks(count);
    switch (c->collective->id) {
    case GPUCOLL_ALLREDUCE:
        MPI_Allreduce(c->send, c->recv, count, type, op, world);
        break;
    case GPUCOLL_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(c->send, c->recv, count, type, op, world);
        break;
    case GPUCOLL_ALLGATHER:
        MPI_Allgather(c->send, count, type, c->recv, count, type, world);
        break;
    case GPUCOLL_BROADCAST:
        MPI_Bcast(c->recv, count, type, c->root, world);
        break;
    case GPUCOLL_REDUCE:
        MPI_Reduce(c->send, c->recv, count, type, op, c->root, world);
        break;
    case GPUCOLL_GATHER:
        MPI_Gather(c->send, count, type, c->recv, count, type, c->root, world);
        break;
    case GPUCOLL_SCATTER:
        MPI_Scatter(c->send, count, type, c->recv, count, type, c->root, world);
        break;
    case GPUCOLL_ALLTOALL:
        MPI_Alltoall(c->send, count, type, c->recv, count, type, world);
        break;
    case GPUCOLL_SCAN:
        MPI_Scan(c->send, c->recv, count, type, op, world);
        break;
    case GPUCOLL_EXSCAN:
        MPI_Exscan(c->send, c->recv, count, type, op, world);
        break;
    case GPUCOLL_ALLGATHERV:
        MPI_Allgatherv(c->send, count, type, c->recv, counts, offsets, type, world);
        break;
    case GPUCOLL_REDUCE_SCATTERV:
        MPI_Reduce_scatter(c->send, c->recv, counts, type, op, world);
        break;
    case GPUCOLL_GATHERV:
        MPI_Gatherv(c->send, count, type, c->recv, counts, offsets, type, c->root, world);
        break;
    case GPUCOLL_SCATTERV:
        MPI_Scatterv(c->send, counts, offsets, type, c->recv, count, type, c->root, world);
        break;
    case GPUCOLL_ALLTOALLV:
        MPI_Alltoallv(c->send, counts, offsets, type, c->recv, counts, offsets, type, world);
        break;
    case GPUCOLL_SENDRECV:
        MPI_Sendrecv(c->send, count, type, next, 0, c->recv, count, type, previous, 0, world, MPI_STATUS_IGNORE);
        break;
    default:
        MPI_Barrier(world);
    }
}

const struct bench_world bench_world_of_mpi = {
    .place = own_place,
    .open = open_world,
    .close = close_world,
    .create_comm = create_comm,
    .barrier = barrier,
    .broadcast = broadcast,
    .gather = gather,
    .allreduce = allreduce,
    .node_allgather = node_allgather,
    .node_share = node_share,
    .abort = abort_job,
    .progress = progress,
    .mpi_version = version,
    .mpi_call = call,
};
