/* Handing a call to NCCL. No device is made current for it, since NCCL does not ask for that. */
#include "tests/nccl/call.h"

#include <string.h>

enum { CALLS_MAX = 32 };

static int worse(int earlier, int later)
{
    return earlier == ncclSuccess || earlier == ncclInProgress ? later : earlier;
}

static int shift(const struct spec *spec, const struct member *member, const void *send, void *recv)
{
    cudaStream_t stream = member->gpu->streams[spec->stream];
    const int to = (member->rank + spec->root) % member->size;
    const int from = (member->rank + member->size - spec->root % member->size) % member->size;
    int result = ncclGroupStart();

    result = worse(result, ncclRecv(recv, spec->count, spec->type, from, member->handle, stream));
    result = worse(result, ncclSend(send, spec->count, spec->type, to, member->handle, stream));
    return worse(result, ncclGroupEnd());
}

static int message(const struct spec *spec, const struct member *member, const void *send, void *recv)
{
    cudaStream_t stream = member->gpu->streams[spec->stream];
    const int from = spec->root % member->size, to = (from + 1) % member->size;

    if (from == to)
        return shift(spec, member, send, recv);
    if (member->rank == from)
        return ncclSend(send, spec->count, spec->type, to, member->handle, stream);
    return member->rank == to ? ncclRecv(recv, spec->count, spec->type, from, member->handle, stream) : ncclSuccess;
}

static int submit(const struct spec *spec, int op, const struct member *member, const struct region *region)
{
    cudaStream_t stream = member->gpu->streams[spec->stream];
    char *send = region->device + region->send, *recv = region->device + region->recv;
    const int type = spec->type, root = spec->root % member->size;
    const bool is_root = member->rank == root;

    /* Buffers that only the root needs may be null elsewhere. */
    switch (spec->kind) {
    case ALL_REDUCE:
        return ncclAllReduce(send, recv, spec->count, type, op, member->handle, stream);
    case REDUCE:
        return ncclReduce(send, is_root || spec->in_place ? recv : NULL, spec->count, type, op, root, member->handle,
                          stream);
    case REDUCE_SCATTER:
        return ncclReduceScatter(send, recv, spec->count, type, op, member->handle, stream);
    case ALL_GATHER:
        return ncclAllGather(send, recv, spec->count, type, member->handle, stream);
    case BROADCAST:
        return ncclBroadcast(is_root || spec->in_place ? send : NULL, recv, spec->count, type, root, member->handle,
                             stream);
    case BCAST:
        return ncclBcast(recv, spec->count, type, root, member->handle, stream);
    case GATHER:
        return ncclGather(send, recv, spec->count, type, root, member->handle, stream);
    case SCATTER:
        return ncclScatter(send, recv, spec->count, type, root, member->handle, stream);
    case ALL_TO_ALL:
        return ncclAlltoAll(send, recv, spec->count, type, member->handle, stream);
    case SHIFT:
        return shift(spec, member, send, recv);
    default:
        return message(spec, member, send, recv);
    }
}

/* As in PyTorch, the host's scalar and the operator are both gone before the group ends. */
static int submit_premultiplied(struct call *call, const struct member *member)
{
    const struct values values = values_of(call, member);
    const struct region *region = region_of(call, member);
    const bool on_host = values.op == PREMUL_HOST;
    static _Thread_local union element scalar;
    int op;

    write_scalar(&values, member->rank, &scalar);
    NCCL(ncclRedOpCreatePreMulSum(&op, on_host ? (void *)&scalar : region->device, values.type,
                                  on_host ? ncclScalarHostImmediate : ncclScalarDevice, member->handle));
    memset(&scalar, 0, sizeof scalar);
    NCCL(ncclGroupStart());

    const int result = submit(&call->spec, op, member, region);

    NCCL(ncclRedOpDestroy(op, member->handle));
    return worse(result, ncclGroupEnd());
}

int call_try(struct call *call)
{
    void *before, *after;
    int result = ncclSuccess;

    CU(cuCtxGetCurrent, &before);
    begin_for_all(call->comm);
    EACH_RANK (member, call->comm)
        result = worse(result, call->spec.op > ncclAvg
                                   ? submit_premultiplied(call, member)
                                   : submit(&call->spec, call->spec.op, member, region_of(call, member)));
    result = end_for_all(call->comm, result);
    CU(cuCtxGetCurrent, &after);
    CHECK(after == before);
    return result;
}

void call_issue(struct call *call)
{
    NCCL(call_try(call));
}

void run_calls(struct comm *comm, const struct spec *specs, size_t count, bool grouped)
{
    struct call calls[CALLS_MAX];

    CHECK(count <= CALLS_MAX);
    for (size_t i = 0; i < count; i++) {
        calls[i] = call_make(comm, specs[i]);
        call_fill(&calls[i]);
    }
    if (grouped)
        NCCL(ncclGroupStart());
    for (size_t i = 0; i < count; i++)
        call_issue(&calls[i]);
    if (grouped)
        NCCL(comm_settle(comm, ncclGroupEnd()));
    for (size_t i = 0; i < count; i++) {
        call_check(&calls[i]);
        call_free(&calls[i]);
    }
}

void run_call(struct comm *comm, struct spec spec)
{
    run_calls(comm, &spec, 1, false);
}

void exercise(struct comm *comm)
{
    run_call(comm, (struct spec){.kind = ALL_REDUCE, .count = 1000, .type = ncclFloat32});
    run_call(comm, (struct spec){.kind = SHIFT, .count = 1000, .type = ncclInt32, .root = 1});
}
