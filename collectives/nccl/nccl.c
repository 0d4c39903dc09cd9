/* Device collectives over NCCL, for one rank on each GPU. */
#include "collectives/nccl/nccl.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/census.h"
#include "runtime/worker.h"

struct nccl {
    struct gc_engine engine;
    struct gc_nccl_link link;
    int rank, ranks;
    gc_CUcontext context;
    const struct gc_health *health;
    atomic_bool in_use; /* a thread is inside NCCL */
    bool aborting;
    pthread_t aborter;
};

enum { NAPS_BEFORE_ABORT = 500, NAP_NS = 1000000 };

/* terms() keeps away the types and operations that have no entry. */
static const int nccl_types[GC_TYPE_COUNT] = {
    [GPUCOLL_INT8] = GC_ncclInt8,       [GPUCOLL_UINT8] = GC_ncclUint8,       [GPUCOLL_INT32] = GC_ncclInt32,
    [GPUCOLL_UINT32] = GC_ncclUint32,   [GPUCOLL_INT64] = GC_ncclInt64,       [GPUCOLL_UINT64] = GC_ncclUint64,
    [GPUCOLL_FLOAT16] = GC_ncclFloat16, [GPUCOLL_BFLOAT16] = GC_ncclBfloat16, [GPUCOLL_FLOAT32] = GC_ncclFloat32,
    [GPUCOLL_FLOAT64] = GC_ncclFloat64,
};

static const int nccl_ops[GC_OP_COUNT] = {
    [GPUCOLL_SUM] = GC_ncclSum, [GPUCOLL_PROD] = GC_ncclProd, [GPUCOLL_MIN] = GC_ncclMin,
    [GPUCOLL_MAX] = GC_ncclMax, [GPUCOLL_AVG] = GC_ncclAvg,
};

static int exchange(const struct nccl *self, const struct gc_call *call)
{
    int result = gc_nccl.ncclGroupStart(), ended;

    for (int i = 0; i < call->transfer_count && (result == GC_ncclSuccess || result == GC_ncclInProgress); i++) {
        const struct gc_transfer *next = &call->transfers[i];

        if (next->bytes && next->sends)
            result =
                gc_nccl.ncclSend(next->buffer, next->bytes, GC_ncclUint8, next->peer, self->link.comm, call->stream);
        else if (next->bytes)
            result =
                gc_nccl.ncclRecv(next->buffer, next->bytes, GC_ncclUint8, next->peer, self->link.comm, call->stream);
    }
    ended = gc_nccl.ncclGroupEnd();
    return result == GC_ncclSuccess || result == GC_ncclInProgress ? ended : result;
}

static int enqueue(const struct nccl *self, const struct gc_call *call)
{
    /* Many releases leave the tail of a one-rank average unwritten. */
    const int op = self->ranks == 1 ? GC_ncclSum : nccl_ops[call->op], type = nccl_types[call->type];
    gc_ncclComm_t comm = self->link.comm;
    void *token = gc_pointer(self->link.buffer);

    switch (call->kind) {
    case GC_ALLREDUCE:
        return gc_nccl.ncclAllReduce(call->send, call->recv, call->count, type, op, comm, call->stream);
    case GC_REDUCE_SCATTER:
        return gc_nccl.ncclReduceScatter(call->send, call->recv, call->count, type, op, comm, call->stream);
    case GC_ALLGATHER:
        return gc_nccl.ncclAllGather(call->send, call->recv, gc_call_block(call), GC_ncclUint8, comm, call->stream);
    case GC_BROADCAST:
        return gc_nccl.ncclBroadcast(call->root == self->rank ? call->send : call->recv, call->recv,
                                     gc_call_block(call), GC_ncclUint8, call->root, comm, call->stream);
    case GC_REDUCE:
        /* Some releases check that even an unused buffer is on the GPU. */
        return gc_nccl.ncclReduce(call->send, call->root == self->rank ? call->recv : (void *)call->send, call->count,
                                  type, op, call->root, comm, call->stream);
    case GC_EXCHANGE:
        return exchange(self, call);
    default:
        return gc_nccl.ncclAllReduce(token, token, 1, GC_ncclFloat32, GC_ncclSum, comm, call->stream);
    }
}

/* After a fault the communicator may be freed at any moment. leave() must follow, whatever this returns. */
static gpucoll_status_t enter(struct nccl *self)
{
    atomic_store(&self->in_use, true);
    return gc_health_check(self->health);
}

static gpucoll_status_t leave(struct nccl *self, gpucoll_status_t status)
{
    atomic_store_explicit(&self->in_use, false, memory_order_release);
    return status;
}

static gpucoll_status_t settle(const struct nccl *self, int result, const char *what)
{
    const gpucoll_status_t fault = result == GC_ncclSuccess ? GPUCOLL_OK : gc_health_check(self->health);

    return fault ? fault : gc_nccl_settle(self->link.comm, result, what);
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct nccl *self = (struct nccl *)engine;
    gpucoll_status_t status = enter(self);

    if (!status && (call->count > 0 || call->kind == GC_BARRIER || call->kind == GC_EXCHANGE))
        status = settle(self, enqueue(self, call), gc_kinds[call->kind].name);
    return leave(self, status);
}

static struct gc_terms terms(const struct gc_call *call, int ranks)
{
    const struct gc_type_info *type = &gc_types[call->type];

    (void)ranks;
    if (!gc_is_common(call->type, call->op))
        return (struct gc_terms){.type = call->type, .moves_only = true};
    if (gc_call_reduces(call) && type->size == 2 && type->family != GC_FLOAT)
        return (struct gc_terms){.type = type->family == GC_SIGNED ? GPUCOLL_INT32 : GPUCOLL_UINT32, .sums_only = true};
    return (struct gc_terms){.type = call->type};
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;
    gpucoll_status_t status = enter(self);
    int result = GC_ncclSuccess;

    if (!status) {
        gc_nccl.ncclCommGetAsyncError(self->link.comm, &result);
        status = settle(self, result, "a collective");
    }
    return leave(self, status);
}

/* A thread that stays inside NCCL is blocked behind the stuck kernel, and only the abort will free it. */
static void *abort_comm(void *context)
{
    struct nccl *self = context;

    for (int i = 0; i < NAPS_BEFORE_ABORT && atomic_load(&self->in_use); i++)
        nanosleep(&(struct timespec){0, NAP_NS}, NULL);
    gc_cuda.cuCtxSetCurrent(self->context);
    gc_nccl.ncclCommAbort(self->link.comm);
    return NULL;
}

static void halt(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;

    self->aborting = gc_thread_start(&self->aborter, "gpucoll-abort", abort_comm, self) == GPUCOLL_OK;
}

static void close_nccl(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;

    if (self->aborting) {
        pthread_join(self->aborter, NULL);
        self->link.comm = NULL;
    }
    gc_nccl_disconnect(&self->link, atomic_load(&self->health->status) != GPUCOLL_OK);
    free(self);
}

static gpucoll_status_t open_nccl(const struct gc_team *team, struct gc_engine **engine)
{
    struct nccl *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    *self = (struct nccl){.engine = {run, check, halt, close_nccl, .kinds = GC_BASIC_KINDS | 1 << GC_EXCHANGE},
                          .rank = team->rank,
                          .ranks = team->size,
                          .context = team->gpu->context,
                          .health = team->health};
    status = gc_nccl_connect(team, &self->link);
    self->engine.native = self->link.comm;
    if (status)
        free(self);
    else
        *engine = &self->engine;
    return status;
}

static gpucoll_status_t probe(const struct gc_gpu *gpu)
{
    (void)gpu;
    return gc_nccl_load();
}

/* Older releases do not notice that their peers differ, and hang. */
static gpucoll_status_t match(const struct gc_team *team)
{
    char mine[sizeof gc_nccl.version_text + 8] = "", table[GC_MESSAGE_MAX];
    struct gc_census census = {.size = sizeof mine, .ranks = team->size};
    gpucoll_status_t status = GPUCOLL_OK;
    char *all;

    snprintf(mine, sizeof mine, "NCCL %s", gc_nccl.version_text);
    census.values = all = gc_team_gather(team, mine, sizeof mine);
    if (!all)
        return GPUCOLL_ERR_MEMORY;
    if (!gc_census_is_unanimous(&census))
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                         "the ranks loaded different versions:\n%s\n"
                         "Set GPUCOLL_NCCL_LIBRARY to the same release on every host.",
                         gc_census_format(&census, table, sizeof table));
    free(all);
    return status;
}

const struct gc_backend gc_nccl_backend = {
    .name = "nccl",
    .space = GC_DEVICE,
    .scope = GC_ANYWHERE,
    .needs_own_gpus = true,
    .probe = probe,
    .match = match,
    .open = open_nccl,
    .terms = terms,
};
