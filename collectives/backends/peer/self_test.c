/* A few checked calls that take every protocol over every link. A link that loses stores shows as a hang. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/backends/peer/backend.h"
#include "runtime/base/stopwatch.h"

enum {
    SMALL = 64,        /* elements in a block */
    LARGE = 512 << 10, /* and in a whole buffer */
    DEADLINE_S = 5,
    SECOND_NS = 1000000000,
};

struct test {
    const struct gc_team *team;
    struct gc_engine *engine;
    gc_CUstream stream;
    gc_CUdeviceptr device; /* the input, and then the output */
    uint32_t *host;
    uint32_t step; /* gives each call its own data */
};

static uint32_t input_of(const struct test *self, int rank, size_t index)
{
    return ((uint32_t)index + 1) * 2654435761U * (2 * (self->step * GC_NODE_GPUS + (uint32_t)rank) + 1);
}

static uint32_t output_of(const struct test *self, const struct gc_call *call, size_t index)
{
    uint32_t sum = 0;

    if (!gc_call_reduces(call))
        return input_of(self, (int)(index / call->count), (size_t)self->team->rank * call->count + index % call->count);
    for (int rank = 0; rank < self->team->size; rank++)
        sum += input_of(self, rank, index);
    return sum;
}

static size_t length_of(const struct test *self, const struct gc_call *call)
{
    return gc_call_reduces(call) ? call->count : call->count * (size_t)self->team->size;
}

/* An all-to-all, as a send and a receive at each distance. */
static gpucoll_status_t run_messages(const struct test *self, const struct gc_call *call)
{
    const int rank = self->team->rank, ranks = self->team->size;
    const size_t block = gc_call_block(call);
    struct gc_transfer list[2 * GC_NODE_GPUS];
    struct gc_call batch = gc_call_step(call, GC_P2P_BATCH, NULL, NULL, 0, 0);
    const gpucoll_status_t status = GC_CU(cuMemcpyAsync, gc_address(call->recv) + (size_t)rank * block,
                                          gc_address(call->send) + (size_t)rank * block, block, self->stream);

    batch.transfers = list;
    for (int distance = 1; distance < ranks; distance++) {
        const int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;

        list[batch.transfer_count++] =
            (struct gc_transfer){gc_offset(call->send, (size_t)to * block), block, call->signature, to, .sends = true};
        list[batch.transfer_count++] =
            (struct gc_transfer){gc_offset(call->recv, (size_t)from * block), block, call->signature, .peer = from};
    }
    return status ? status : self->engine->run(self->engine, &batch);
}

static gpucoll_status_t await_stream(const struct test *self)
{
    struct gc_stopwatch stopwatch = {0};
    struct gc_wait wait = {.fault = self->team->fault};
    gpucoll_status_t status = GPUCOLL_OK;
    int result;

    while (!status && (result = gc_cuda.cuStreamQuery(self->stream)) == GC_CUDA_ERROR_NOT_READY)
        status = gc_stopwatch_read(&stopwatch, gc_now()) < (int64_t)DEADLINE_S * SECOND_NS
                     ? gc_backoff(&wait, 0)
                     : gc_fail(GPUCOLL_ERR_MISMATCH, "it did not end in %d s.", DEADLINE_S);
    if (!status)
        status = gc_cuda_check(result, "a kernel");
    return status ? status : gc_engine_check(self->engine);
}

static gpucoll_status_t check_output(const struct test *self, const struct gc_call *call)
{
    const size_t length = length_of(self, call);
    gpucoll_status_t status =
        GC_CU(cuMemcpyAsync, gc_address(self->host), gc_address(call->recv), length * sizeof *self->host, self->stream);

    if (!status)
        status = GC_CU(cuStreamSynchronize, self->stream);
    for (size_t i = 0; !status && i < length; i++)
        if (self->host[i] != output_of(self, call, i))
            status = gc_fail(GPUCOLL_ERR_MISMATCH, "element %zu is wrong on rank %d.", i, self->team->rank);
    return status;
}

/* Collective. The deadline begins only once every rank is ready. */
static gpucoll_status_t try_call(struct test *self, enum gc_kind kind, size_t count)
{
    struct gc_call call = {kind,
                           GPUCOLL_UINT32,
                           GPUCOLL_SUM,
                           .send = gc_pointer(self->device),
                           .recv = gc_pointer(self->device + LARGE * sizeof *self->host),
                           .count = count,
                           .stream = self->stream};
    const size_t length = length_of(self, &call);
    gpucoll_status_t status;

    call.signature = gc_call_sign(&call, count);
    self->step++;
    for (size_t i = 0; i < length; i++)
        self->host[i] = input_of(self, self->team->rank, i);
    status = gc_team_agree(self->team, gc_gpu_write(self->device, self->host, length * sizeof *self->host));
    if (!status)
        status = kind == GC_P2P_BATCH ? run_messages(self, &call) : self->engine->run(self->engine, &call);
    if (!status)
        status = await_stream(self);
    status = gc_team_agree(self->team, status ? status : check_output(self, &call));
    if (!status || gc_fault_check(self->team->fault))
        return status;
    return gc_fail(status,
                   "the self-test failed in %s of %zu bytes: %.*s\n"
                   "Check the links with nvidia-smi nvlink --errorcounters, and that ACS and the IOMMU are off.",
                   gc_kinds[kind].name, gc_call_block(&call), (int)strcspn(gpucoll_last_error(), "\n"),
                   gpucoll_last_error());
}

static gpucoll_status_t try_calls(struct test *self)
{
    static const enum gc_kind kinds[] = {GC_ALLREDUCE, GC_ALLTOALL, GC_P2P_BATCH};
    gpucoll_status_t status = GPUCOLL_OK;

    for (const enum gc_kind *kind = kinds; !status && kind < kinds + sizeof kinds / sizeof *kinds; kind++) {
        status = try_call(self, *kind, SMALL);
        if (!status)
            status = try_call(self, *kind, *kind == GC_ALLREDUCE ? LARGE : LARGE / (size_t)self->team->size);
    }
    if (status) {
        gc_engine_halt(self->engine);
        gc_cuda.cuStreamSynchronize(self->stream);
    }
    return status;
}

static gpucoll_status_t acquire(struct test *self)
{
    const gpucoll_status_t status = gc_gpu_stream(&self->stream);

    if (status)
        return status;
    self->host = malloc(LARGE * sizeof *self->host);
    return self->host ? gc_gpu_alloc(&self->device, 2 * sizeof *self->host * LARGE, 0)
                      : gc_fail_errno(ENOMEM, "test the peer kernels");
}

gpucoll_status_t gc_peer_self_test(const struct gc_team *team, struct gc_engine *engine)
{
    struct test self = {team, .engine = engine};
    gpucoll_status_t status = gc_team_agree(team, acquire(&self));

    if (!status)
        status = try_calls(&self);
    GC_CU_RELEASE(team->gpu, cuMemFree, self.device);
    GC_CU_RELEASE(team->gpu, cuStreamDestroy, self.stream);
    free(self.host);
    return status;
}
