/*
 * A group of gpucoll's has one communicator and one stream. Where NCCL's has more, each batch runs on its
 * communicator's own stream, between two joins with the program's streams, so that none waits for another.
 *
 * Ranks of one communicator may wait for each other on the host. Where one thread drives several, each gets a thread.
 */
#include "bindings/nccl/serve.h"

#include <stdlib.h>

#include "bindings/nccl/thread.h"

struct task {
    struct gn_batch *batch;
    ncclResult_t result;
    bool is_done, has_thread;
    pthread_t thread;
};

static bool is_to_serve(const struct gn_batch *batch, bool tuned)
{
    return batch->count > 0 && batch->is_served && batch->comm->is_tuned == tuned;
}

static bool has_copy(const struct gn_call *call)
{
    return call->factor.exists && call->kind != GN_ALLREDUCE;
}

static ncclResult_t enter(ncclComm_t comm)
{
    return GN_CU(cuCtxPushCurrent, comm->context);
}

static ncclResult_t leave(ncclResult_t result)
{
    gn_cuda.cuCtxPopCurrent(&(gc_CUcontext){0});
    return result;
}

/* Make the call a plain sum of its input times the factor. That goes to `recv` if it fits, and else to a copy. */
static ncclResult_t multiply(struct gn_call *call, gc_CUstream stream)
{
    const gpucoll_type_t type = gn_types[call->type];
    const size_t count = call->count * (call->kind == GN_REDUCE_SCATTER ? (size_t)call->comm->size : 1);
    const void *input = call->send, *on_device = call->factor.on_device;
    gc_CUdeviceptr product = (uintptr_t)call->recv;
    const ncclResult_t result =
        has_copy(call) ? GN_CU(cuMemAllocAsync, &product, count * gn_core.type_size(type), stream) : ncclSuccess;

    if (result)
        return result;
    call->send = (void *)(uintptr_t)product; /* NOLINT(performance-no-int-to-ptr) */
    call->copy = has_copy(call) ? product : 0;
    return gn_from_core(gn_core.scale(call->comm->core, (void *)call->send, input, count, type,
                                      on_device ? on_device : &call->factor.bits, on_device != NULL, stream));
}

/* What must be in the stream before the calls, and after them. */
static ncclResult_t prepare(struct gn_call *call, gc_CUstream stream)
{
    const ncclResult_t result = call->factor.exists && call->count ? multiply(call, stream) : ncclSuccess;

    return result || !call->launch_event ? result : GN_CU(cuEventRecord, call->launch_event, stream);
}

static ncclResult_t clean_up(const struct gn_call *call, gc_CUstream stream)
{
    return call->copy ? GN_CU(cuMemFreeAsync, call->copy, stream) : ncclSuccess;
}

static bool is_to_self(const struct gn_call *call, enum gn_kind kind)
{
    return call->kind == kind && call->root == call->comm->rank;
}

/* To NCCL, a message from a buffer to itself is one that is already there. */
static void empty_messages_in_place(struct gn_batch *batch)
{
    struct gn_call *const end = batch->calls + batch->count, *receive = batch->calls;

    for (struct gn_call *send = batch->calls; send < end; send++) {
        while (is_to_self(send, GN_SEND) && receive < end && !is_to_self(receive, GN_RECV))
            receive++;
        if (!is_to_self(send, GN_SEND) || receive == end)
            continue;
        if (send->send == receive->recv && send->count == receive->count)
            send->count = receive->count = 0;
        receive++;
    }
}

static ncclResult_t make_calls(struct gn_batch *batch, gc_CUstream stream)
{
    ncclResult_t result;

    if (batch->count == 1)
        return gn_call_is_empty(batch->calls) ? ncclSuccess : gn_call_serve(batch->calls, stream);
    empty_messages_in_place(batch);
    result = gn_from_core(gn_core.group_start(batch->comm->core));
    if (result)
        return result;
    for (size_t i = 0; !result && i < batch->count; i++)
        if (!gn_call_is_empty(&batch->calls[i]))
            result = gn_call_serve(&batch->calls[i], stream);
    /* After a call that was refused, this drops the rest, and has nothing new to say. */
    if (result)
        gn_core.group_end(batch->comm->core, NULL);
    return result ? result : gn_from_core(gn_core.group_end(batch->comm->core, NULL));
}

static bool needs_driver(const struct gn_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->calls[i].factor.exists || batch->calls[i].launch_event)
            return true;
    return false;
}

static ncclResult_t run_batch(struct gn_batch *batch, gc_CUstream stream)
{
    ncclResult_t result;

    if (!needs_driver(batch))
        return make_calls(batch, stream);
    result = enter(batch->comm);
    if (result)
        return result;
    for (size_t i = 0; !result && i < batch->count; i++)
        result = prepare(&batch->calls[i], stream);
    if (!result)
        result = make_calls(batch, stream);
    for (size_t i = 0; i < batch->count; i++)
        result = gn_worse(result, clean_up(&batch->calls[i], stream));
    return leave(result);
}

static bool has_one_stream(const struct gn_batch *batch)
{
    for (size_t i = 1; i < batch->count; i++)
        if (batch->calls[i].stream != batch->calls->stream)
            return false;
    return true;
}

/* Have the communicator's own stream wait for the program's, or if `back`, the other way round. */
static ncclResult_t join(const struct gn_batch *batch, bool back)
{
    ncclComm_t comm = batch->comm;
    ncclResult_t result = enter(comm);

    if (result)
        return result;
    for (const struct gn_call *call = batch->calls; !result && call < batch->calls + batch->count; call++) {
        if (call > batch->calls && call->stream == call[-1].stream)
            continue;
        result = GN_CU(cuEventRecord, comm->fork, back ? comm->stream : call->stream);
        if (!result)
            result = GN_CU(cuStreamWaitEvent, back ? call->stream : comm->stream, comm->fork, 0);
    }
    return leave(result);
}

static void *run_task(void *context)
{
    struct task *task = context;

    gn_thread_ignore_captures();
    task->result = run_batch(task->batch, task->batch->comm->stream);
    return NULL;
}

/* Run the task `first`, and with it those up to `end` that are other ranks of its communicator. */
static ncclResult_t run_ranks(struct task *first, struct task *end)
{
    const uint64_t key = gn_core.comm_key(first->batch->comm->core);
    ncclResult_t result = ncclSuccess;

    for (struct task *task = first + 1; task < end; task++) {
        if (gn_core.comm_key(task->batch->comm->core) == key) {
            task->is_done = true;
            task->has_thread = !result && (result = gn_thread_start(&task->thread, run_task, task)) == ncclSuccess;
        }
    }
    if (!result)
        result = run_batch(first->batch, first->batch->comm->stream);
    for (struct task *task = first + 1; task < end; task++) {
        if (task->has_thread && result) /* it would wait for this rank */
            gn_core.comm_abort(task->batch->comm->core);
        if (task->has_thread && pthread_join(task->thread, NULL) == 0)
            result = gn_worse(result, task->result);
        task->has_thread = false;
    }
    return result;
}

static ncclResult_t run_apart(struct gn_batch *batches, size_t count, bool tuned)
{
    struct task *tasks = calloc(count, sizeof *tasks), *end = tasks;
    ncclResult_t result = ncclSuccess;

    if (!tasks)
        return gn_out_of_memory();
    for (size_t i = 0; !result && i < count; i++)
        if (is_to_serve(&batches[i], tuned) && (result = join(&batches[i], false)) == ncclSuccess)
            end++->batch = &batches[i];
    for (struct task *task = tasks; !result && task < end; task++)
        if (!task->is_done)
            result = run_ranks(task, end);
    for (const struct task *task = tasks; task < end; task++)
        result = gn_worse(result, join(task->batch, true));
    free(tasks);
    return result;
}

ncclResult_t gn_serve(struct gn_batch *batches, size_t count, bool tuned)
{
    struct gn_batch *found = NULL;

    for (size_t i = 0; i < count; i++) {
        if (!is_to_serve(&batches[i], tuned))
            continue;
        if (found || !has_one_stream(&batches[i]))
            return run_apart(batches, count, tuned);
        found = &batches[i];
    }
    return found ? run_batch(found, found->calls->stream) : ncclSuccess;
}
