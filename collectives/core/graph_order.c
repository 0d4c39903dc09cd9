#include "collectives/core/graph_order.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/base/error.h"

static bool is_over(const struct gc_capture *capture)
{
    int state = GC_CU_STREAM_CAPTURE_STATUS_NONE;

    return !capture->side ||
           (gc_cuda.cuStreamGetCaptureInfo(capture->side, &state, NULL, NULL, NULL, NULL) == GC_CUDA_SUCCESS &&
            state == GC_CU_STREAM_CAPTURE_STATUS_NONE);
}

static struct gc_capture *take_spare(struct gc_graph_order *order)
{
    struct gc_capture *capture = order->captures;

    while (capture && !is_over(capture))
        capture = capture->next;
    if (!capture && (capture = calloc(1, sizeof *capture)) != NULL) {
        capture->next = order->captures;
        order->captures = capture;
    }
    return capture;
}

static gpucoll_status_t enter_capture(struct gc_capture *capture, gc_CUstream stream, uint64_t id, gc_CUevent fork)
{
    gpucoll_status_t status = capture->end ? GPUCOLL_OK : gc_gpu_event(&capture->end);

    if (!status && !capture->side)
        status = gc_gpu_stream(&capture->side);
    if (!status)
        status = gc_gpu_follow(capture->side, stream, fork);
    if (status)
        return status;
    capture->id = id;
    capture->tail = capture->run.node = NULL;
    return gc_gpu_follow(stream, capture->side, fork);
}

gpucoll_status_t gc_graph_order_find(struct gc_graph_order *order, gc_CUstream stream, uint64_t id, gc_CUevent fork,
                                     struct gc_capture **capture)
{
    for (*capture = order->captures; *capture; *capture = (*capture)->next)
        if ((*capture)->side && (*capture)->id == id)
            return GPUCOLL_OK;
    *capture = take_spare(order);
    return *capture ? enter_capture(*capture, stream, id, fork) : gc_fail_errno(ENOMEM, "capture a call");
}

gpucoll_status_t gc_graph_order_begin(const struct gc_graph_order *order, const struct gc_capture *capture,
                                      gc_CUstream stream)
{
    return capture->tail ? GC_CU(cuStreamWaitEvent, stream, capture->end, 0)
                         : GC_CU(cuStreamWaitEvent, stream, order->serial, GC_CU_EVENT_WAIT_EXTERNAL);
}

static gpucoll_status_t add_tail(const struct gc_graph_order *order, const struct gc_call_log *log, gc_CUgraph graph,
                                 gc_CUgraphNode *tail)
{
    gc_CUgraphNode note = NULL;
    gpucoll_status_t status = gc_call_log_end_graph(log, graph, &note);

    if (!status)
        status = GC_CU(cuGraphAddEventRecordNode, tail, graph, note ? &note : NULL, note != NULL, order->serial);
    if (note)
        *tail = note;
    return status;
}

/*
 * Which call is the last is not known, and a node after each would slow the graph. So one node beside the stream comes
 * to depend on them all.
 */
gpucoll_status_t gc_graph_order_end(const struct gc_graph_order *order, const struct gc_call_log *log,
                                    struct gc_capture *capture, gc_CUstream stream)
{
    const gc_CUgraphNode *last = NULL;
    gc_CUgraph graph = NULL;
    size_t count = 0;
    gpucoll_status_t status = GC_CU(cuStreamGetCaptureInfo, stream, &(int){0}, NULL, &graph, &last, &count);

    if (!status && !capture->tail)
        status = add_tail(order, log, graph, &capture->tail);
    for (size_t i = 0; !status && i < count; i++) {
        const int result = gc_cuda.cuGraphAddDependencies(graph, &last[i], &capture->tail, 1);

        /* After a call that left no node, the dependency is there already. */
        if (result != GC_CUDA_ERROR_INVALID_VALUE)
            status = gc_cuda_check(result, "cuGraphAddDependencies");
    }
    return status ? status : GC_CU(cuEventRecord, capture->end, stream);
}

void gc_graph_order_close(struct gc_graph_order *order, const struct gc_gpu *gpu)
{
    for (struct gc_capture *capture; (capture = order->captures) != NULL; free(capture)) {
        order->captures = capture->next;
        GC_CU_RELEASE(gpu, cuStreamDestroy, capture->side);
        GC_CU_RELEASE(gpu, cuEventDestroy, capture->end);
    }
    GC_CU_RELEASE(gpu, cuEventDestroy, order->serial);
    order->serial = NULL;
}
