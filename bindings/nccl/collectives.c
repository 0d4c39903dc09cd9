/* The collectives, send and receive. Each describes its call, and hands it on. */
#include "bindings/nccl/group.h"

#define SUBMIT(kind, ...)                                                                      \
    gn_submit(&(struct gn_call){kind, send, recv, count, type, .comm = comm, .stream = stream, \
                                .site = __builtin_return_address(0), __VA_ARGS__})

/* `parameters` lie between the type and the communicator, and `fields` keep them. */
#define UNWRAP(...) __VA_ARGS__
#define COLLECTIVE(name, kind, parameters, fields)                                        \
    ncclResult_t name(GN_MOVE_PARAMETERS, UNWRAP parameters GN_WHERE_PARAMETERS)          \
    {                                                                                     \
        return SUBMIT(kind, UNWRAP fields);                                               \
    }                                                                                     \
    ncclResult_t name##Config(GN_MOVE_PARAMETERS, UNWRAP parameters GN_CONFIG_PARAMETERS) \
    {                                                                                     \
        return SUBMIT(kind, .config = config, UNWRAP fields);                             \
    }                                                                                     \
    GN_TWIN(name);                                                                        \
    GN_TWIN(name##Config)

COLLECTIVE(ncclAllReduce, GN_ALLREDUCE, (int op, ), (.op = op));
COLLECTIVE(ncclReduceScatter, GN_REDUCE_SCATTER, (int op, ), (.op = op));
COLLECTIVE(ncclReduce, GN_REDUCE, (int op, int root, ), (.op = op, .root = root));
COLLECTIVE(ncclBroadcast, GN_BROADCAST, (int root, ), (.root = root));
COLLECTIVE(ncclGather, GN_GATHER, (int root, ), (.root = root));
COLLECTIVE(ncclScatter, GN_SCATTER, (int root, ), (.root = root));
COLLECTIVE(ncclAllGather, GN_ALLGATHER, (), ());
COLLECTIVE(ncclAlltoAll, GN_ALLTOALL, (), ());

ncclResult_t ncclBcast(void *buffer, size_t count, int type, int root, ncclComm_t comm, gc_CUstream stream)
{
    const void *const send = buffer;
    void *const recv = buffer;

    return SUBMIT(GN_BROADCAST, .root = root);
}
GN_TWIN(ncclBcast);

ncclResult_t ncclSend(const void *send, size_t count, int type, int peer, ncclComm_t comm, gc_CUstream stream)
{
    void *const recv = NULL;

    return SUBMIT(GN_SEND, .root = peer);
}
GN_TWIN(ncclSend);

ncclResult_t ncclRecv(void *recv, size_t count, int type, int peer, ncclComm_t comm, gc_CUstream stream)
{
    const void *const send = NULL;

    return SUBMIT(GN_RECV, .root = peer);
}
GN_TWIN(ncclRecv);
