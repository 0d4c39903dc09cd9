/* Device collectives over NCCL, for one rank on each GPU; and messages, also for more where NCCL allows that. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/backends/engine.h"
#include "collectives/backends/nccl/bounce.h"
#include "collectives/backends/nccl/connect.h"
#include "runtime/base/rank_table.h"
#include "runtime/bootstrap/siblings.h"
#include "runtime/watchdog/thread.h"

enum { FIRST_TO_SHARE_GPUS = 23003 };

/* Calls for one stream that go to NCCL as one group. */
struct launch {
    const struct gc_call *collectives;
    const struct gc_transfer *messages;
    int collective_count, message_count;
    const struct gc_call *last; /* which has their stream */
};

struct nccl {
    struct gc_engine engine;
    struct gc_nccl_comm *comm;
    const struct gc_fault *fault;
    /* For the per-thread default stream, on a communicator that does not block: for plain calls, and for captured ones.
     */
    gc_CUstream side_streams[2];
    gc_CUevent fork;
    /* What has been deferred. NCCL sees none of it before the flush, so an abort never finds one of its groups open. */
    struct gc_call collectives[GC_NCCL_GROUP_MAX], last;
    int collective_count;
    struct gc_transfers messages;
    bool is_symmetric; /* calls may come with symmetric buffers */
    struct gc_nccl_bounce bounce;
};

/* requirements() keeps away the types and operations that have no entry. */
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

static int enqueue_message(const struct nccl *self, const struct gc_transfer *message, gc_CUstream stream)
{
    gc_ncclComm_t native = self->comm->native;

    if (!message->bytes)
        return GC_ncclSuccess;
    return message->sends
               ? gc_nccl.ncclSend(message->buffer, message->bytes, GC_ncclUint8, message->peer, native, stream)
               : gc_nccl.ncclRecv(message->buffer, message->bytes, GC_ncclUint8, message->peer, native, stream);
}

/* A call with no data is a barrier, so that no rank can run far ahead of the others in those. */
static int enqueue_collective(const struct nccl *self, const struct gc_call *call, gc_CUstream stream)
{
    /* Many releases leave the tail of a one-rank average unwritten. */
    const int op = self->comm->ranks == 1 ? GC_ncclSum : nccl_ops[call->op], type = nccl_types[call->type];
    gc_ncclComm_t native = self->comm->native;
    void *token = gc_pointer(self->comm->buffer);

    switch (call->count ? call->kind : GC_BARRIER) {
    case GC_ALLREDUCE:
        return gc_nccl.ncclAllReduce(call->send, call->recv, call->count, type, op, native, stream);
    case GC_REDUCE_SCATTER:
        return gc_nccl.ncclReduceScatter(call->send, call->recv, call->count, type, op, native, stream);
    case GC_ALLGATHER:
        return gc_nccl.ncclAllGather(call->send, call->recv, gc_call_block(call), GC_ncclUint8, native, stream);
    case GC_BROADCAST:
        return gc_nccl.ncclBroadcast(call->root == self->comm->rank ? call->send : call->recv, call->recv,
                                     gc_call_block(call), GC_ncclUint8, call->root, native, stream);
    case GC_REDUCE:
        /* Some releases check that even an unused buffer is on the GPU. */
        return gc_nccl.ncclReduce(call->send, call->root == self->comm->rank ? call->recv : (void *)call->send,
                                  call->count, type, op, call->root, native, stream);
    default:
        return gc_nccl.ncclAllReduce(token, token, 1, GC_ncclFloat32, GC_ncclSum, native, stream);
    }
}

static int enqueue(const struct nccl *self, const struct launch *launch, gc_CUstream stream)
{
    int result;

    if (launch->collective_count == 1 && launch->message_count == 0)
        return enqueue_collective(self, launch->collectives, stream);
    result = gc_nccl.ncclGroupStart();
    for (int i = 0; i < launch->collective_count && gc_nccl_accepted(result); i++)
        result = enqueue_collective(self, &launch->collectives[i], stream);
    for (int i = 0; i < launch->message_count && gc_nccl_accepted(result); i++)
        result = enqueue_message(self, &launch->messages[i], stream);
    return gc_nccl_end_group(result);
}

static gpucoll_status_t launch_on(const struct nccl *self, const struct launch *launch, gc_CUstream stream)
{
    return gc_nccl_wait(self->comm, enqueue(self, launch, stream), gc_kinds[launch->last->kind].name);
}

/* A non-blocking communicator launches from a thread of NCCL's, whose default stream is another. */
static gpucoll_status_t launch_on_side_stream(const struct nccl *self, const struct launch *launch)
{
    gc_CUstream side = self->side_streams[launch->last->captured];
    gpucoll_status_t status = gc_gpu_follow(side, launch->last->stream, self->fork);

    /* The driver may have blocked this thread for longer than an abort waits. */
    if (!status)
        status = gc_fault_check(self->fault);
    if (!status)
        status = launch_on(self, launch, side);
    return status ? status : gc_gpu_follow(launch->last->stream, side, self->fork);
}

/* After a fault, only the lock keeps the abort from freeing the communicator. */
static gpucoll_status_t start(const struct nccl *self, const struct launch *launch)
{
    gc_CUstream stream = launch->last->stream;
    gpucoll_status_t status;

    pthread_mutex_lock(&self->comm->lock);
    status = gc_fault_check(self->fault);
    if (!status && launch->last->captured)
        status = gc_nccl_comm_count_graph(self->comm, stream);
    if (!status)
        status = self->fork && stream == GC_CU_STREAM_PER_THREAD ? launch_on_side_stream(self, launch)
                                                                 : launch_on(self, launch, stream);
    pthread_mutex_unlock(&self->comm->lock);
    return gc_fault_blame(self->fault, status);
}

static bool has_deferred(const struct nccl *self)
{
    return self->collective_count > 0 || self->messages.count > 0;
}

static gpucoll_status_t flush(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;
    const struct launch launch = {self->collectives, self->messages.items, self->collective_count, self->messages.count,
                                  &self->last};

    if (!has_deferred(self))
        return GPUCOLL_OK;
    self->collective_count = self->messages.count = 0;
    return gc_nccl_bounce_finish(&self->bounce, self->last.stream, start(self, &launch));
}

static gpucoll_status_t defer_messages(struct nccl *self, const struct gc_call *call)
{
    const int before = self->messages.count, receives_before = self->bounce.receives.count;
    gpucoll_status_t status = gc_transfers_append(&self->messages, call->transfers, call->transfer_count);

    for (int i = before; !status && self->is_symmetric && i < self->messages.count; i++)
        status = gc_nccl_bounce_message(&self->bounce, call, &self->messages.items[i]);
    if (status) {
        self->messages.count = before;
        self->bounce.receives.count = receives_before;
    }
    return status;
}

/* The other ranks pass NCCL one buffer for both. So the root does too, if it would register only one of its two. */
static gpucoll_status_t match_broadcast(const struct nccl *self, struct gc_call *call)
{
    const size_t bytes = gc_call_block(call);
    const void *send = call->send;

    if (call->kind != GC_BROADCAST || call->root != self->comm->rank || !bytes ||
        !gc_symmetric_buffer_find(call->regions, send, bytes) ==
            !gc_symmetric_buffer_find(call->regions, call->recv, bytes))
        return GPUCOLL_OK;
    call->send = call->recv;
    return GC_CU(cuMemcpyAsync, gc_address(call->recv), gc_address(send), bytes, call->stream);
}

/* A call that fails leaves nothing for the flush. */
static gpucoll_status_t defer(struct nccl *self, const struct gc_call *call)
{
    struct gc_call *kept = &self->collectives[self->collective_count];
    gpucoll_status_t status;

    self->last = *call;
    if (call->kind == GC_P2P_BATCH)
        return defer_messages(self, call);
    *kept = *call;
    status = self->is_symmetric ? match_broadcast(self, kept) : GPUCOLL_OK;
    if (!status)
        self->collective_count++;
    return status;
}

/* A call that cannot wait takes the deferred ones with it, since it depends on none of them. */
static gpucoll_status_t run(struct gc_engine *engine, const struct gc_call *call)
{
    struct nccl *self = (struct nccl *)engine;
    const bool is_p2p = call->kind == GC_P2P_BATCH;
    gpucoll_status_t status;

    if (!call->deferrable && !has_deferred(self) && !self->is_symmetric)
        return start(self, &(struct launch){call, call->transfers, !is_p2p, is_p2p ? call->transfer_count : 0, call});
    status = defer(self, call);
    return call->deferrable && self->collective_count < GC_NCCL_GROUP_MAX ? status : gc_engine_flush(engine, status);
}

static struct gc_requirements requirements(const struct gc_call *call, int ranks)
{
    const struct gc_type_info *type = &gc_types[call->type];

    (void)ranks;
    if (!gc_is_common(call->type, call->op))
        return (struct gc_requirements){.type = call->type, .moves_only = true};
    if (gc_call_reduces(call) && type->size == 2 && type->family != GC_FLOAT)
        return (struct gc_requirements){.type = type->family == GC_SIGNED ? GPUCOLL_INT32 : GPUCOLL_UINT32,
                                        .sums_only = true};
    return (struct gc_requirements){.type = call->type};
}

static gpucoll_status_t check(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;
    gpucoll_status_t status;

    /* A thread that holds the lock may never come out of NCCL. */
    if (pthread_mutex_trylock(&self->comm->lock) != 0)
        return GPUCOLL_OK;
    status = gc_fault_check(self->fault);
    if (!status)
        status = gc_nccl_check(self->comm, "a collective");
    pthread_mutex_unlock(&self->comm->lock);
    return gc_fault_blame(self->fault, status);
}

static void halt(struct gc_engine *engine)
{
    gc_nccl_comm_abort(((struct nccl *)engine)->comm);
}

static void close_nccl(struct gc_engine *engine)
{
    struct nccl *self = (struct nccl *)engine;

    GC_CU_RELEASE(&self->comm->gpu, cuStreamDestroy, self->side_streams[0]);
    GC_CU_RELEASE(&self->comm->gpu, cuStreamDestroy, self->side_streams[1]);
    GC_CU_RELEASE(&self->comm->gpu, cuEventDestroy, self->fork);
    gc_nccl_bounce_close(&self->bounce, &self->comm->gpu);
    gc_nccl_comm_close(self->comm, atomic_load(&self->fault->status) != GPUCOLL_OK);
    free(self->messages.items);
    free(self);
}

static gpucoll_status_t make_side_streams(struct nccl *self)
{
    gpucoll_status_t status = gc_gpu_stream(&self->side_streams[0]);

    if (!status)
        status = gc_gpu_stream(&self->side_streams[1]);
    return status ? status : gc_gpu_event(&self->fork);
}

static gpucoll_status_t open_for(const struct gc_team *team, unsigned uses, struct gc_engine **engine)
{
    const bool for_p2p = uses & GC_NCCL_FOR_MESSAGES;
    struct nccl *self = gc_team_calloc(team, sizeof *self);
    gpucoll_status_t status = self ? gc_nccl_connect(team, uses, &self->comm) : GPUCOLL_ERR_MEMORY;

    if (status) {
        free(self);
        return status;
    }
    self->engine =
        (struct gc_engine){run,
                           check,
                           halt,
                           close_nccl,
                           (uses & GC_NCCL_FOR_COLLECTIVES ? GC_BASIC_KINDS : 0) | (uint32_t)for_p2p << GC_P2P_BATCH,
                           .native = self->comm,
                           .passes_any_message = for_p2p,
                           .flush = flush};
    self->fault = team->fault;
    self->is_symmetric = team->settings->symmetric;
    status = gc_team_agree(team, self->comm->blocking ? GPUCOLL_OK : make_side_streams(self));
    if (status)
        close_nccl(&self->engine);
    else
        *engine = &self->engine;
    return status;
}

static bool connects_pairs(const struct gc_team *team)
{
    return team->size <= team->settings->nccl_p2p_ranks;
}

static gpucoll_status_t open_nccl(const struct gc_team *team, struct gc_engine **engine)
{
    return open_for(team, GC_NCCL_FOR_COLLECTIVES | (connects_pairs(team) ? GC_NCCL_FOR_MESSAGES : 0), engine);
}

/* Ranks of one process may use one stream, where the first one's kernel would wait for ever for the second's. */
static gpucoll_status_t open_p2p(const struct gc_team *team, struct gc_engine **engine)
{
    struct gc_siblings siblings;
    gpucoll_status_t status;

    if (!gc_team_all(team,
                     gc_nccl.version >= FIRST_TO_SHARE_GPUS && gc_nccl_is_switched_on("NCCL_MULTI_RANK_GPU_ENABLE")))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "it takes one rank on each GPU.\nFrom NCCL 2.30.3, NCCL_MULTI_RANK_GPU_ENABLE=1 lifts that.");
    if (!connects_pairs(team))
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "there are %d ranks.\nRaise GPUCOLL_NCCL_P2P_RANKS.", team->size);
    status = gc_siblings_find(team, &siblings);
    if (!status && siblings.exist)
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE, "ranks of one process share a GPU.\nGive each rank a process.");
    return status ? status : open_for(team, GC_NCCL_FOR_MESSAGES, engine);
}

static gpucoll_status_t probe(const struct gc_gpu *gpu)
{
    (void)gpu;
    return gc_nccl_load();
}

/* Older releases do not notice that their peers differ, and hang. */
static gpucoll_status_t match_versions(const struct gc_team *team)
{
    char mine[sizeof gc_nccl.version_text + 8] = "", table[GC_MESSAGE_MAX];
    struct gc_rank_table rank_table = {.size = sizeof mine, .ranks = team->size};
    gpucoll_status_t status = GPUCOLL_OK;
    char *all;

    snprintf(mine, sizeof mine, "NCCL %s", gc_nccl.version_text);
    rank_table.values = all = gc_team_gather(team, mine, sizeof mine);
    if (!all)
        return GPUCOLL_ERR_MEMORY;
    if (!gc_rank_table_is_unanimous(&rank_table))
        status = gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                         "the ranks loaded different versions:\n%s\n"
                         "Set GPUCOLL_NCCL_LIBRARY to the same release on every host.",
                         gc_rank_table_format(&rank_table, table, sizeof table));
    free(all);
    return status;
}

static gpucoll_status_t match(const struct gc_team *team)
{
    gpucoll_status_t status = match_versions(team);

    if (status || team->size == 1)
        return status;
    status = team->entry ? gc_team_agree(team, gc_watchdog_join_tree(team->entry))
                         : gc_fail(GPUCOLL_ERR_UNAVAILABLE, "there is no watchdog.");
    if (!status)
        return GPUCOLL_OK;
    return gc_fail(status, "its calls cannot be compared: %.*s\nAllow TCP on ephemeral ports between the job's hosts.",
                   (int)strcspn(gpucoll_last_error(), "\n"), gpucoll_last_error());
}

const struct gc_backend gc_nccl_backend = {
    .name = "nccl",
    .space = GC_DEVICE,
    .scope = GC_ANYWHERE,
    .needs_own_gpus = true,
    .compares_aside = true,
    .probe = probe,
    .match = match,
    .open = open_nccl,
    .open_p2p = open_p2p,
    .requirements = requirements,
};
