/*
 * libnccl.so.2, on top of the stand-in driver.
 *
 * On a non-blocking communicator every call gives ncclInProgress, and its work reaches the stream only at the second
 * ncclCommGetAsyncError after it.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/standin/nccl_team.h"
#include "tests/standin/services.h"

#define X(result, name, parameters) EXPORT result name parameters; /* NOLINT(bugprone-macro-parentheses) */
GC_NCCL_FUNCTIONS(X)
#undef X

#define ID_PREFIX "/standin-nccl-"
#define JOIN_LIMIT_NS 120000000000ULL

enum { GROUP_MAX = 512, COMM_MAGIC = 0x4e43434c };
enum state { JOINING, READY, LAUNCHING, FINALIZING, FINALIZED };

/* The calls of one group, or one call outside any. */
struct batch {
    gc_ncclComm_t comm;
    gc_CUstream stream;
    size_t count;
    struct transfer transfers[GROUP_MAX];
};

/* Never freed, so that a use after its end is caught. */
struct ncclComm {
    uint32_t magic;
    gc_ncclComm_t next;
    struct team team;
    enum state state;
    int error;
    bool blocking;
    int polls;
    uint64_t born;
    struct mark order;
    struct batch pending;
};

static const struct services *driver;
static gc_ncclComm_t comms;
static _Thread_local int group_depth;
static _Thread_local struct batch *group;

int ncclGetVersion(int *version)
{
    *version = (int)number_from("STANDIN_NCCL_VERSION", 22809);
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

int ncclGetUniqueId(gc_ncclUniqueId *id)
{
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

        driver = library ? dlsym(library, "standin_services") : NULL;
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
    struct batch batch;
    int exchanges = 0;

    memcpy(&batch, payload, batch_bytes(0));
    memcpy(&batch, payload, batch_bytes(batch.count));
    if (batch.comm->magic != COMM_MAGIC)
        crash("a graph uses an NCCL communicator that is gone");
    for (size_t i = 0; i < batch.count; i++) {
        struct transfer transfer = reached(batch.comm, batch.transfers[i]);

        if (transfer.shape.kind >= SEND)
            batch.transfers[exchanges++] = transfer;
        else
            team_collective(&batch.comm->team, &transfer);
    }
    if (exchanges > 0)
        team_exchange(&batch.comm->team, batch.transfers, exchanges);
}

static int launch_pending(gc_ncclComm_t comm)
{
    struct work work = {run_batch, &comm->pending, batch_bytes(comm->pending.count)};

    if (current_gpu() != comm->team.gpu)
        return misuse(INVALID_USAGE, "an NCCL launch while its GPU is not current");
    return driver->launch("an NCCL launch", comm->pending.stream, work, &comm->order) ? CUDA_ERROR : 0;
}

static int progress(gc_ncclComm_t comm)
{
    int result = 0;

    if (comm->error || comm->state == READY || comm->state == FINALIZED)
        return comm->error;
    if (!comm->blocking && comm->polls++ == 0)
        return GC_ncclInProgress;
    if (comm->state == JOINING && now_ns() - comm->born > JOIN_LIMIT_NS)
        result = misuse(GC_ncclSystemError, "NCCL rank %d waited in vain for others with its id", comm->team.rank);
    else if (comm->state == JOINING)
        result = team_poll(&comm->team);
    else if (comm->state == LAUNCHING)
        result = launch_pending(comm);
    else if (!driver->passed(comm->order))
        result = GC_ncclInProgress;
    if (result != GC_ncclInProgress) {
        comm->error = result;
        comm->state = comm->state == FINALIZING ? FINALIZED : READY;
    }
    return result;
}

static int begin(gc_ncclComm_t comm, enum state state)
{
    int result = GC_ncclInProgress;

    comm->state = state;
    comm->polls = 0;
    while (comm->blocking && (result = progress(comm)) == GC_ncclInProgress)
        sleep_ns(200000);
    return result;
}

static int check_comm(const char *function, gc_ncclComm_t comm)
{
    return comm && comm->magic == COMM_MAGIC ? 0 : misuse(INVALID_ARGUMENT, "%s on no communicator", function);
}

static int check_ready(const char *function, gc_ncclComm_t comm)
{
    if (check_comm(function, comm))
        return INVALID_ARGUMENT;
    if (comm->state != READY || comm->error)
        return misuse(INVALID_ARGUMENT, "%s on a communicator that is busy, finalized or failed", function);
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
    if (current_gpu() < 0)
        return misuse(CUDA_ERROR, "ncclCommInitRankConfig with no current context of the stand-in driver");
    if (told_to_fail(__func__))
        return GC_ncclSystemError;

    gc_ncclComm_t comm = zeroed(sizeof *comm);

    comm->magic = COMM_MAGIC;
    comm->next = __atomic_exchange_n(&comms, comm, __ATOMIC_RELAXED);
    comm->team = (struct team){.rank = rank, .size = size, .gpu = current_gpu()};
    snprintf(comm->team.name, sizeof comm->team.name, "%.63s", id.internal);
    comm->blocking = number_from("NCCL_COMM_BLOCKING", !config || config->blocking != 0);
    comm->born = now_ns();
    if (number_from("STANDIN_TRACE", 0))
        fprintf(stderr, "stand-in: rank %ld is NCCL rank %d of %d on GPU %d with id %s\n", world_rank(), rank, size,
                comm->team.gpu, comm->team.name);
    comm->error = team_join(&comm->team);
    *result = comm;
    return begin(comm, JOINING);
}

int ncclCommGetAsyncError(gc_ncclComm_t comm, int *result)
{
    if (check_comm(__func__, comm))
        return INVALID_ARGUMENT;
    *result = told_to_fail(__func__) ? GC_ncclRemoteError : progress(comm);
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

int ncclCommFinalize(gc_ncclComm_t comm)
{
    int error = check_ready(__func__, comm);

    return error ? error : begin(comm, FINALIZING);
}

static int end(gc_ncclComm_t comm)
{
    while (!driver->passed(comm->order))
        sleep_ns(200000);
    comm->magic = 0;
    team_leave(&comm->team);
    return 0;
}

int ncclCommDestroy(gc_ncclComm_t comm)
{
    if (!comm)
        return 0;

    int error = comm->state == FINALIZED ? check_comm(__func__, comm) : check_ready(__func__, comm);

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
        group = zeroed(sizeof *group);
    return 0;
}

int ncclGroupEnd(void)
{
    if (group_depth == 0)
        return misuse(INVALID_USAGE, "ncclGroupEnd outside a group");
    if (--group_depth > 0)
        return 0;

    gc_ncclComm_t comm = group->comm;

    if (comm)
        memcpy(&comm->pending, group, batch_bytes(group->count));
    free(group);
    group = NULL;
    return comm ? begin(comm, LAUNCHING) : 0;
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
        (uintptr_t)transfer->recv % size || !overlap_is_allowed(comm, transfer))
        return misuse(INVALID_ARGUMENT, "%s with buffers that are null, misaligned or overlap", function);
    reached(comm, *transfer);
    return 0;
}

static int submit(const char *function, gc_ncclComm_t comm, gc_CUstream stream, struct shape shape, const void *send,
                  void *recv)
{
    struct transfer transfer = {shape, send, recv};
    int error = check_ready(function, comm);

    if (error)
        return error;
    if (shape.kind == BROADCAST && shape.root != comm->team.rank)
        transfer.send = NULL;
    if (shape.kind == REDUCE && shape.root != comm->team.rank)
        transfer.recv = NULL;
    if ((error = check_transfer(function, comm, &transfer)) || shape.count == 0)
        return error;
    ncclGroupStart();
    if (group->count == GROUP_MAX || (group->comm && (group->comm != comm || group->stream != stream)))
        crash("the stand-in's groups hold %d calls, on one communicator and one stream", GROUP_MAX);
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
