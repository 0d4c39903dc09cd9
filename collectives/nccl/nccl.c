/* Device collectives over NCCL, for one rank on each GPU. */
#include "collectives/nccl/nccl.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtime/census.h"

struct nccl {
    struct gc_engine engine;
    struct gc_nccl_link link;
    int rank, ranks;
};

/* 16-bit integers have no entry: terms() has them widened. */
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
    default:
        return gc_nccl.ncclAllReduce(token, token, 1, GC_ncclFloat32, GC_ncclSum, comm, call->stream);
    }
}

static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    const struct nccl *self = (struct nccl *)engine;

    if (call->count == 0 && call->kind != GC_BARRIER)
        return GPUCOLL_OK;
    return gc_nccl_settle(self->link.comm, enqueue(self, call), gc_kinds[call->kind].name);
}

static struct gc_terms terms(const struct gc_call *call, int ranks)
{
    const struct gc_type_info *type = &gc_types[call->type];

    (void)ranks;
    if (gc_call_reduces(call) && type->size == 2 && type->family != GC_FLOAT)
        return (struct gc_terms){.type = type->family == GC_SIGNED ? GPUCOLL_INT32 : GPUCOLL_UINT32, .sums_only = true};
    return (struct gc_terms){.type = call->type};
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    const struct nccl *self = (struct nccl *)engine;
    int result = GC_ncclSuccess;

    gc_nccl.ncclCommGetAsyncError(self->link.comm, &result);
    return gc_nccl_settle(self->link.comm, result, "a collective");
}

static void halt(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;

    if (self->link.comm)
        gc_nccl.ncclCommAbort(self->link.comm);
    self->link.comm = NULL;
}

static void close_nccl(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;

    gc_nccl_disconnect(&self->link, false);
    free(self);
}

static gpucoll_status_t open_nccl(const struct gc_team *team, struct gc_engine **engine)
{
    struct nccl *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status;

    if (!self)
        return GPUCOLL_ERR_MEMORY;
    *self = (struct nccl){.engine = {run, check, halt, close_nccl}, .rank = team->rank, .ranks = team->size};
    status = gc_nccl_connect(team, &self->link);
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
