#include "bindings/nccl/call.h"

const gpucoll_type_t gn_types[GN_TYPE_COUNT] = {
    GPUCOLL_INT8,    GPUCOLL_UINT8,   GPUCOLL_INT32,   GPUCOLL_UINT32,   GPUCOLL_INT64,       GPUCOLL_UINT64,
    GPUCOLL_FLOAT16, GPUCOLL_FLOAT32, GPUCOLL_FLOAT64, GPUCOLL_BFLOAT16, GPUCOLL_FLOAT8_E4M3, GPUCOLL_FLOAT8_E5M2,
};

static const gpucoll_op_t ops[ncclNumOps] = {
    [ncclSum] = GPUCOLL_SUM, [ncclProd] = GPUCOLL_PROD, [ncclMax] = GPUCOLL_MAX,
    [ncclMin] = GPUCOLL_MIN, [ncclAvg] = GPUCOLL_AVG,
};

static const struct {
    const char *name;
    gpucoll_collective_t collective;
} kinds[GN_KIND_COUNT] = {
    [GN_ALLREDUCE] = {"ncclAllReduce", GPUCOLL_ALLREDUCE},
    [GN_REDUCE_SCATTER] = {"ncclReduceScatter", GPUCOLL_REDUCE_SCATTER},
    [GN_REDUCE] = {"ncclReduce", GPUCOLL_REDUCE},
    [GN_BROADCAST] = {"ncclBroadcast", GPUCOLL_BROADCAST},
    [GN_GATHER] = {"ncclGather", GPUCOLL_GATHER},
    [GN_SCATTER] = {"ncclScatter", GPUCOLL_SCATTER},
    [GN_ALLGATHER] = {"ncclAllGather", GPUCOLL_ALLGATHER},
    [GN_ALLTOALL] = {"ncclAlltoAll", GPUCOLL_ALLTOALL},
    [GN_SEND] = {"ncclSend", GPUCOLL_SENDRECV},
    [GN_RECV] = {"ncclRecv", GPUCOLL_SENDRECV},
};

const char *gn_call_name(const struct gn_call *call)
{
    return kinds[call->kind].name;
}

/* Every operator that a program makes is a sum, and its number differs between ranks. */
static gpucoll_op_t op_of(const struct gn_call *call)
{
    return gn_is_built_in(call->op) ? ops[call->op] : GPUCOLL_SUM;
}

gpucoll_call_t gn_call_describe(const struct gn_call *call)
{
    return (gpucoll_call_t){.collective = kinds[call->kind].collective,
                            .type = gn_types[call->type],
                            .op = op_of(call),
                            .root = call->root,
                            .sends = call->kind == GN_SEND,
                            .count = call->count};
}

static ncclResult_t check_op(struct gn_call *call)
{
    const struct gn_factor *factor;

    if (gn_is_built_in(call->op))
        return ncclSuccess;
    factor = gn_operators_find(&call->comm->operators, call->op);
    if (!factor || factor->type != call->type)
        return gn_fail(ncclInvalidArgument,
                       "%s: this communicator has no operator %d for type %d.\n"
                       "Pass an ncclRedOp_t such as ncclSum, or one that was made for this communicator and type.",
                       gn_call_name(call), call->op, call->type);
    call->factor = *factor;
    return ncclSuccess;
}

/* The rest of a call's config tunes NCCL's kernels. */
ncclResult_t gn_call_check(struct gn_call *call)
{
    const ncclCollConfig_t *config = call->config;

    if (!gn_is_type(call->type))
        return gn_fail(ncclInvalidArgument, "%s: type %d is unknown.\nPass an ncclDataType_t, such as ncclFloat32.",
                       gn_call_name(call), call->type);
    if (call->root < 0 || call->root >= call->comm->size)
        return gn_fail(ncclInvalidArgument, "%s: there is no rank %d.\nPass a rank from 0 to %d.", gn_call_name(call),
                       call->root, call->comm->size - 1);
    if (config && config->magic != NCCL_API_MAGIC)
        return gn_fail(ncclInvalidArgument, "%s: the config is not valid.\nStart from NCCL_COLLCONFIG_INITIALIZER.",
                       gn_call_name(call));
    if (config && GN_HAS(config, launchCompletionEvent))
        call->launch_event = config->launchCompletionEvent;
    return check_op(call);
}

static gpucoll_status_t serve(const struct gn_call *call, gpucoll_comm_t comm, gc_CUstream stream)
{
    const gpucoll_type_t type = gn_types[call->type];

    switch (call->kind) {
    case GN_ALLREDUCE:
        return gn_core.allreduce(call->send, call->recv, call->count, type, op_of(call), comm, stream, NULL);
    case GN_REDUCE_SCATTER:
        return gn_core.reduce_scatter(call->send, call->recv, call->count, type, op_of(call), comm, stream, NULL);
    case GN_REDUCE:
        return gn_core.reduce(call->send, call->recv, call->count, type, op_of(call), call->root, comm, stream, NULL);
    case GN_BROADCAST:
        return gn_core.broadcast(call->send, call->recv, call->count, type, call->root, comm, stream, NULL);
    case GN_GATHER:
        return gn_core.gather(call->send, call->recv, call->count, type, call->root, comm, stream, NULL);
    case GN_SCATTER:
        return gn_core.scatter(call->send, call->recv, call->count, type, call->root, comm, stream, NULL);
    case GN_ALLGATHER:
        return gn_core.allgather(call->send, call->recv, call->count, type, comm, stream, NULL);
    case GN_ALLTOALL:
        return gn_core.alltoall(call->send, call->recv, call->count, type, comm, stream, NULL);
    case GN_SEND:
        return gn_core.send(call->send, call->count, type, call->root, comm, stream, NULL);
    default:
        return gn_core.recv(call->recv, call->count, type, call->root, comm, stream, NULL);
    }
}

ncclResult_t gn_call_serve(const struct gn_call *call, gc_CUstream stream)
{
    gn_core.comm_set_site(call->comm->core, call->site);
    return gn_from_core(serve(call, call->comm->core, stream));
}

#define COLLECTIVE(name, ...)                                                                                        \
    (call->config                                                                                                    \
         ? GN_REAL(name##Config, call->send, call->recv, call->count, __VA_ARGS__, real, call->stream, call->config) \
         : GN_REAL(name, call->send, call->recv, call->count, __VA_ARGS__, real, call->stream))

/* NOLINTNEXTLINE(readability-function-cognitive-complexity): it is one switch */
ncclResult_t gn_call_forward(const struct gn_call *call, ncclComm_t real)
{
    switch (call->kind) {
    case GN_ALLREDUCE:
        return COLLECTIVE(ncclAllReduce, call->type, call->op);
    case GN_REDUCE_SCATTER:
        return COLLECTIVE(ncclReduceScatter, call->type, call->op);
    case GN_REDUCE:
        return COLLECTIVE(ncclReduce, call->type, call->op, call->root);
    case GN_BROADCAST:
        return COLLECTIVE(ncclBroadcast, call->type, call->root);
    case GN_GATHER:
        return COLLECTIVE(ncclGather, call->type, call->root);
    case GN_SCATTER:
        return COLLECTIVE(ncclScatter, call->type, call->root);
    case GN_ALLGATHER:
        return COLLECTIVE(ncclAllGather, call->type);
    case GN_ALLTOALL:
        return COLLECTIVE(ncclAlltoAll, call->type);
    case GN_SEND:
        return GN_REAL(ncclSend, call->send, call->count, call->type, call->root, real, call->stream);
    default:
        return GN_REAL(ncclRecv, call->recv, call->count, call->type, call->root, real, call->stream);
    }
}
