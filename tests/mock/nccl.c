/*
 * libnccl.so.2, on top of the mock driver.
 *
 * On a non-blocking communicator every call gives ncclInProgress, and its work reaches the stream only at the second
 * ncclCommGetAsyncError after it. As in the real one, a call does not return before the algorithm or the pairs that it
 * is the first to use are connected, and a communicator does not end before the graphs that captured it. Once an abort
 * has begun, the communicator may be gone, so no other call may name it.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/mock/nccl_team.h"
#include "tests/mock/services.h"

#define X(result, name, parameters) EXPORT result name parameters; /* NOLINT(bugprone-macro-parentheses) */
GC_NCCL_FUNCTIONS(X)
GC_NCCL_OPTIONAL_FUNCTIONS(X)
#undef X

#define ID_PREFIX "mock-nccl-"

enum { LEAST_STACK = 4 << 20, COMM_MAGIC = 0x4e43434c };
enum state { JOINING, READY, LAUNCHING, RUNNING };

/* The calls of one group, or one call outside any. */
struct batch {
    gc_ncclComm_t comm;
    gc_CUstream stream;
    int error; /* of any of its calls, which drops them all */
    bool simulated;
    size_t count;
    struct transfer transfers[];
};

/* Never freed, so that a use after its end is caught. */
struct ncclComm {
    uint32_t magic;
    gc_ncclComm_t next;
    struct team team;
    enum state state;
    int error;
    bool blocking;
    int polls, graphs;
    int callers;     /* in a launch that blocks, which an abort lets return first */
    unsigned resets; /* of its GPU, when it was made */
    struct mark order;
    struct batch *pending;
};

static const struct services *driver;
static gc_ncclComm_t comms;
static _Thread_local int group_depth;
static _Thread_local struct batch *group;

int ncclGetVersion(int *version)
{
    *version = (int)number_from("MOCK_NCCL_VERSION", 22809);
    return 0;
}

const char *ncclGetErrorString(int result)
{
    static const char *const texts[] = {"no error",       "unhandled cuda error", "unhandled system error",
                                        "internal error", "invalid argument",     "invalid usage",
                                        "remote error",   "in progress"};

    return (size_t)result < COUNT_OF(texts) ? texts[result] : "unknown result code";
}

const char *ncclGetLastError(gc_ncclComm_t comm)
{
    (void)comm;
    return "";
}

/* MOCK_NCCL_STALLS names a function that never returns. */
static void stall_if_told(const char *function)
{
    const char *named = getenv("MOCK_NCCL_STALLS");

    while (named && strcmp(named, function) == 0 && number_from("MOCK_FAIL_RANK", world_rank()) == world_rank())
        pause();
}

int ncclGetUniqueId(gc_ncclUniqueId *id)
{
    stall_if_told(__func__);
    if (told_to_fail(__func__))
        return GC_ncclSystemError;
    memset(id, 0, sizeof *id);
    snprintf(id->internal, sizeof id->internal, ID_PREFIX "%d-%llu", (int)getpid(), (unsigned long long)now_ns());
    id->internal[sizeof id->internal - 1] = '$'; /* shows that all of it travelled */
    return 0;
}

static int current_gpu(void)
{
    if (!driver) {
        void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);

        driver = library ? dlsym(library, "mock_services") : NULL;
    }
    return driver ? driver->current_gpu() : -1;
}

static void *reach_or_crash(gc_ncclComm_t comm, const void *buffer, size_t bytes)
{
    void *memory = buffer && driver ? driver->reach(comm->team.gpu, (uintptr_t)buffer, bytes) : NULL;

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
    return transfer;
}

static size_t batch_bytes(size_t count)
{
    return offsetof(struct batch, transfers) + count * sizeof(struct transfer);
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
static int algorithm_of(gc_ncclComm_t comm, const struct shape *shape, float *time)
{
    static const struct {
        float latency, bandwidth;
    } algorithms[] = {{10, 2000}, {14.75F, 2666.67F}, {20, 4000}, {1520, 1e6F}};
    const bool has_blocks = shape->kind == REDUCE_SCATTER || shape->kind == ALL_GATHER;
    const size_t bytes = side_bytes(comm, shape, shape->kind == ALL_GATHER ? ALL_GATHER : REDUCE_SCATTER);
    int best = 0;

    for (int i = 0; i < 4; i++) {
        const float own = algorithms[i].latency + (float)bytes / algorithms[i].bandwidth;

        if (i == 0 || (own < *time && (i != 1 || has_blocks))) {
            best = i;
            *time = own;
        }
    }
    return 4 * (int)shape->kind + best;
}

static int connect_pending(gc_ncclComm_t comm)
{
    const bool lazy = number_from("NCCL_RUNTIME_CONNECT", 1) && number_from("MOCK_NCCL_VERSION", 22809) >= 22200;
    uint32_t ways[TEAM_MAX] = {0};
    int result = 0;

    for (size_t i = 0; !result && i < comm->pending->count; i++) {
        const struct shape *shape = &comm->pending->transfers[i].shape;

        if (shape->kind >= SEND)
            ways[shape->root] |= shape->kind == SEND ? SENDS : RECEIVES;
        else if (lazy)
            result = team_connect_algorithm(&comm->team, algorithm_of(comm, shape, &(float){0}));
    }
    for (int peer = 0; !result && !comm->pending->simulated && peer < comm->team.size; peer++)
        if (ways[peer] && peer != comm->team.rank)
            result = team_connect_peer(&comm->team, peer, ways[peer]);
    return result == GC_ncclInProgress && __atomic_load_n(&comm->team.aborted, __ATOMIC_RELAXED) ? INTERNAL_ERROR
                                                                                                 : result;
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

static int launch(gc_ncclComm_t comm, const struct batch *batch)
{
    if (current_gpu() != comm->team.gpu || !driver)
        return misuse(INVALID_USAGE, "an NCCL launch while its GPU is not current");
    if (!comm->blocking && batch->stream == GC_CU_STREAM_PER_THREAD)
        return misuse(CUDA_ERROR, "a non-blocking communicator launches on the default stream of another thread");
    for (size_t i = 0; i < batch->count; i++)
        if (!overlap_is_allowed(comm, &batch->transfers[i]))
            return misuse(INVALID_ARGUMENT, "an NCCL call with buffers that overlap, and are not in place");
    driver->count_graph(batch->stream, &comm->graphs);
    return driver->launch("an NCCL launch", batch->stream, (struct work){run_batch, batch, batch_bytes(batch->count)},
                          &comm->order)
               ? CUDA_ERROR
               : 0;
}

static int launch_pending(gc_ncclComm_t comm)
{
    int result = connect_pending(comm);

    if (result == GC_ncclInProgress)
        return result;
    /* Only a blocking communicator heeds that a group is simulated. */
    if (!result && !(comm->pending->simulated && comm->blocking))
        result = launch(comm, comm->pending);
    free(comm->pending);
    comm->pending = NULL;
    return result;
}

static size_t stack_bytes(void)
{
    pthread_attr_t attributes;
    size_t bytes = SIZE_MAX;

    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstacksize(&attributes, &bytes);
        pthread_attr_destroy(&attributes);
    }
    return bytes;
}

static int progress(gc_ncclComm_t comm)
{
    int result = 0;

    if (comm->error || comm->state == READY)
        return comm->error;
    if (!comm->blocking && comm->polls++ == 0)
        return GC_ncclInProgress;
    if (comm->state == JOINING)
        result = team_poll(&comm->team);
    else if (comm->state == LAUNCHING)
        result = launch_pending(comm);
    else if (!driver->passed(comm->order))
        result = GC_ncclInProgress;
    if (!result && comm->state == LAUNCHING && !comm->blocking && number_from("MOCK_NCCL_SLOW_LAUNCH", 0)) {
        comm->state = RUNNING;
        result = GC_ncclInProgress;
    }
    if (result != GC_ncclInProgress) {
        comm->error = result;
        comm->state = READY;
    }
    return result;
}

static int begin(gc_ncclComm_t comm, enum state state)
{
    int result = GC_ncclInProgress;

    comm->state = state;
    comm->polls = 0;
    __atomic_add_fetch(&comm->callers, 1, __ATOMIC_RELAXED);
    while (comm->blocking && (result = progress(comm)) == GC_ncclInProgress)
        sleep_ns(200000);
    __atomic_sub_fetch(&comm->callers, 1, __ATOMIC_RELEASE);
    return result;
}

static int check_comm(const char *function, gc_ncclComm_t comm)
{
    return comm && !__atomic_load_n(&comm->team.aborted, __ATOMIC_RELAXED) && comm->magic == COMM_MAGIC
               ? 0
               : misuse(INVALID_ARGUMENT, "%s on no communicator, or on one that was aborted", function);
}

static int check_ready(const char *function, gc_ncclComm_t comm)
{
    if (check_comm(function, comm))
        return INVALID_ARGUMENT;
    if (comm->state != READY || comm->error)
        return misuse(INVALID_ARGUMENT, "%s on a communicator that is busy or has failed", function);
    return told_to_fail(function) ? GC_ncclSystemError : 0;
}

int ncclCommInitRankConfig(gc_ncclComm_t *result, int size, gc_ncclUniqueId id, int rank, gc_ncclConfig_t *config)
{
    *result = NULL;
    if (config && (config->magic != 0xcafebeef || config->size < sizeof *config))
        return misuse(INVALID_ARGUMENT, "ncclCommInitRankConfig with a config that was not initialised");
    if (size < 1 || size > TEAM_MAX || rank < 0 || rank >= size)
        return misuse(INVALID_ARGUMENT, "ncclCommInitRankConfig as rank %d of %d", rank, size);
    if (strncmp(id.internal, ID_PREFIX, strlen(ID_PREFIX)) != 0 || id.internal[sizeof id.internal - 1] != '$')
        return misuse(INVALID_ARGUMENT, "ncclCommInitRankConfig with an id that ncclGetUniqueId did not give");
    if (current_gpu() < 0 || !driver)
        return misuse(CUDA_ERROR, "ncclCommInitRankConfig with no current context of the mock driver");
    if (stack_bytes() < LEAST_STACK)
        crash("NCCL's set-up overflows a stack of %zu bytes", stack_bytes());
    stall_if_told(__func__);
    if (told_to_fail(__func__))
        return GC_ncclSystemError;

    gc_ncclComm_t comm = zeroed(sizeof *comm);

    comm->magic = COMM_MAGIC;
    comm->next = __atomic_exchange_n(&comms, comm, __ATOMIC_RELAXED);
    comm->team = (struct team){.creator = (int)strtol(id.internal + strlen(ID_PREFIX), NULL, 10),
                               .fd = -1,
                               .rank = rank,
                               .size = size,
                               .gpu = driver->current_gpu()};
    comm->resets = driver->resets_of(comm->team.gpu);
    snprintf(comm->team.name, sizeof comm->team.name, "%.63s", id.internal);
    comm->blocking = number_from("NCCL_COMM_BLOCKING", !config || config->blocking != 0);
    if (number_from("MOCK_TRACE", 0))
        fprintf(stderr, "mock: rank %ld is NCCL rank %d of %d on GPU %d with id %s\n", world_rank(), rank, size,
                comm->team.gpu, comm->team.name);
    *result = comm;
    return begin(comm, JOINING);
}

int ncclCommGetAsyncError(gc_ncclComm_t comm, int *result)
{
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    *result = told_to_fail(__func__)                                     ? GC_ncclRemoteError
              : __atomic_load_n(&comm->team.truncated, __ATOMIC_RELAXED) ? INVALID_USAGE
                                                                         : progress(comm);
    return 0;
}

/* The library needs neither of these two. A program may ask them of the communicator that it lends. */
EXPORT int ncclCommCount(gc_ncclComm_t comm, int *count);
EXPORT int ncclCommUserRank(gc_ncclComm_t comm, int *rank);

int ncclCommCount(gc_ncclComm_t comm, int *count)
{
    const int error = check_ready(__func__, comm);

    *count = error ? 0 : comm->team.size;
    return error;
}

int ncclCommUserRank(gc_ncclComm_t comm, int *rank)
{
    const int error = check_ready(__func__, comm);

    *rank = error ? 0 : comm->team.rank;
    return error;
}

static int end(gc_ncclComm_t comm)
{
    if (driver->resets_of(comm->team.gpu) != comm->resets)
        crash("an NCCL communicator is ended after its GPU was reset");
    while (__atomic_load_n(&comm->callers, __ATOMIC_ACQUIRE) > 0 || !driver->passed(comm->order) ||
           __atomic_load_n(&comm->graphs, __ATOMIC_ACQUIRE) > 0)
        sleep_ns(200000);
    comm->magic = 0;
    free(comm->pending);
    team_leave(&comm->team);
    return 0;
}

int ncclCommDestroy(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;

    int error = check_ready(__func__, comm);

    return error ? error : end(comm);
}

int ncclCommAbort(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    __atomic_store_n(&comm->team.aborted, true, __ATOMIC_RELAXED);
    return end(comm);
}

int ncclGroupStart(void)
{
    if (group_depth++ == 0)
        group = zeroed(batch_bytes(0));
    return 0;
}

int ncclGroupEnd(void)
{
    if (group_depth == 0)
        return misuse(INVALID_USAGE, "ncclGroupEnd outside a group");
    if (--group_depth > 0)
        return 0;

    struct batch *batch = group;

    group = NULL;
    if (!batch->comm || batch->error) {
        const int error = batch->error;

        free(batch);
        return error;
    }
    stall_if_told(__func__);
    batch->comm->pending = batch;
    return begin(batch->comm, LAUNCHING);
}

int ncclGroupSimulateEnd(gc_ncclSimInfo_t *info)
{
    if (group_depth != 1 || info->magic != 0x74685283)
        return misuse(INVALID_USAGE, "ncclGroupSimulateEnd outside a group, or with a struct that was not initialised");
    group->simulated = true;
    if (group->count == 1 && group->comm->blocking)
        algorithm_of(group->comm, &group->transfers->shape, &info->estimatedTime);
    return ncclGroupEnd();
}

static int check_transfer(const char *function, gc_ncclComm_t comm, const struct transfer *transfer)
{
    const struct shape *shape = &transfer->shape;
    bool is_root = shape->root == comm->team.rank;
    bool sends = shape->kind != RECEIVE && (shape->kind != BROADCAST || is_root);
    bool receives = shape->kind != SEND && (shape->kind != REDUCE || is_root);
    size_t size = type_size(shape->type);

    if (current_gpu() != comm->team.gpu)
        return misuse(INVALID_USAGE, "%s while the communicator's GPU is not current", function);
    if (size == 0 || shape->op < 0 || shape->op > GC_ncclAvg || shape->root < 0 || shape->root >= comm->team.size)
        return misuse(INVALID_ARGUMENT, "%s with a bad type, operation, root or peer", function);
    if (shape->count == 0)
        return 0;
    if ((sends && !transfer->send) || (receives && !transfer->recv) || (uintptr_t)transfer->send % size ||
        (uintptr_t)transfer->recv % size)
        return misuse(INVALID_ARGUMENT, "%s with buffers that are null or misaligned", function);
    reach_or_crash(comm, sends ? transfer->send : transfer->recv, size); /* a simulated call needs no more */
    return 0;
}

static int submit(const char *function, gc_ncclComm_t comm, gc_CUstream stream, struct shape shape, const void *send,
                  void *recv)
{
    struct transfer transfer = {shape, send, recv};
    int error = check_ready(function, comm);

    if (error) {
        if (group)
            group->error = error;
        return error;
    }
    if (shape.kind == BROADCAST && shape.root != comm->team.rank)
        transfer.send = NULL;
    if (shape.kind == REDUCE && shape.root != comm->team.rank)
        transfer.recv = NULL;
    if ((error = check_transfer(function, comm, &transfer)) || shape.count == 0)
        return error;
    ncclGroupStart();
    if (group->comm && (group->comm != comm || group->stream != stream))
        crash("the mock's groups are on one communicator and one stream");
    group = realloc(group, batch_bytes(group->count + 1));
    if (!group)
        crash("no memory for a group");
    group->comm = comm;
    group->stream = stream;
    group->transfers[group->count++] = transfer;
    return ncclGroupEnd();
}

int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, ALL_REDUCE, type, op, 0}, send, recv);
}

int ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, gc_ncclComm_t comm,
                      gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, REDUCE_SCATTER, type, op, 0}, send, recv);
}

int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, gc_ncclComm_t comm,
               gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, REDUCE, type, op, root}, send, recv);
}

int ncclAllGather(const void *send, void *recv, size_t count, int type, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, ALL_GATHER, type, 0, 0}, send, recv);
}

int ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, gc_ncclComm_t comm,
                  gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, BROADCAST, type, 0, root}, send, recv);
}

int ncclSend(const void *send, size_t count, int type, int peer, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, SEND, type, 0, peer}, send, NULL);
}

int ncclRecv(void *recv, size_t count, int type, int peer, gc_ncclComm_t comm, gc_CUstream stream)
{
    return submit(__func__, comm, stream, (struct shape){count, RECEIVE, type, 0, peer}, NULL, recv);
}
