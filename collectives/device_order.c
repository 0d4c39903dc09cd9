#include "collectives/device_order.h"

#include "runtime/wait.h"

enum { LONG_WAIT_NS = 20000000 };

static gpucoll_status_t make_event(gc_CUevent *event)
{
    return *event ? GPUCOLL_OK : GC_CU(cuEventCreate, event, GC_CU_EVENT_DISABLE_TIMING);
}

gpucoll_status_t gc_device_order_open(struct gc_device_order *order)
{
    gpucoll_status_t status = order->side ? GPUCOLL_OK : gc_gpu_stream(&order->side);

    if (!status)
        status = make_event(&order->fork);
    if (!status)
        status = make_event(&order->live.end);
    return status ? status : make_event(&order->captured.end);
}

void gc_device_order_close(struct gc_device_order *order)
{
    gc_CUevent events[] = {order->captured.end, order->live.end, order->fork};

    for (size_t i = 0; i < sizeof events / sizeof(gc_CUevent); i++)
        if (events[i])
            gc_cuda.cuEventDestroy(events[i]);
    if (order->side)
        gc_cuda.cuStreamDestroy(order->side);
    *order = (struct gc_device_order){.route = order->route, .journal = order->journal};
}

/* A stream's handle may be reused, or mean a different stream on each thread, so only its id tells that it is the same.
 */
static gpucoll_status_t follow_live(struct gc_chain *chain, gc_CUstream stream)
{
    unsigned long long id = 0;
    const bool identified = gc_cuda.cuStreamGetId && gc_cuda.cuStreamGetId(stream, &id) == GC_CUDA_SUCCESS;
    const bool same = identified && chain->identified && id == chain->id;

    chain->identified = identified;
    chain->id = id;
    return chain->begun && !same ? GC_CU(cuStreamWaitEvent, stream, chain->end, 0) : GPUCOLL_OK;
}

static gpucoll_status_t follow_captured(struct gc_chain *chain, gc_CUstream stream, uint64_t capture)
{
    chain->begun = chain->begun && chain->id == capture;
    chain->id = capture;
    return chain->begun ? GC_CU(cuStreamWaitEvent, stream, chain->end, 0) : GPUCOLL_OK;
}

static gpucoll_status_t move_aside(const struct gc_device_order *order, struct gc_call *call)
{
    const gpucoll_status_t status = GC_CU(cuEventRecord, order->fork, call->stream);

    call->stream = order->side;
    return status ? status : GC_CU(cuStreamWaitEvent, order->side, order->fork, 0);
}

gpucoll_status_t gc_device_order_run(struct gc_device_order *order, struct gc_call *call, uint64_t capture,
                                     const struct gpucoll_request *request)
{
    struct gc_chain *chain = call->captured ? &order->captured : &order->live;
    struct gc_engine *engine = order->route->engine;
    gpucoll_status_t status = request ? move_aside(order, call) : GPUCOLL_OK;

    if (!status)
        status = call->captured ? follow_captured(chain, call->stream, capture) : follow_live(chain, call->stream);
    if (!status)
        status = engine->run(engine, call);
    if (!status)
        status = GC_CU(cuEventRecord, chain->end, call->stream);
    chain->begun |= !status;
    return status || !request ? status : GC_CU(cuEventRecord, request->event, call->stream);
}

gpucoll_status_t gc_device_order_check(const struct gc_device_order *order)
{
    struct gc_health *health = order->route->team->health;
    gpucoll_status_t status = gc_health_check(health);

    if (!status && (status = gc_engine_check(order->route->engine)) != GPUCOLL_OK)
        status = gc_health_raise(health, status);
    return status;
}

gpucoll_status_t gc_device_order_test(const struct gc_device_order *order, gc_CUevent event, gc_CUstream stream,
                                      bool *done)
{
    const int result = event ? gc_cuda.cuEventQuery(event) : gc_cuda.cuStreamQuery(stream);
    /* A fault lets streams run on, so it is looked for after them. */
    const gpucoll_status_t status = gc_device_order_check(order);

    *done = result == GC_CUDA_SUCCESS;
    return status || *done || result == GC_CUDA_ERROR_NOT_READY ? status : gc_cuda_fail(result, "work on the GPU");
}

static bool has_last_call(const struct gc_chain *chain, gc_CUstream stream)
{
    unsigned long long id = 0;

    return chain->identified && gc_cuda.cuStreamGetId(stream, &id) == GC_CUDA_SUCCESS && id == chain->id;
}

/* Show the watchdog what a long wait is for. The program's own kernels may take as long as they like. */
static void show_wait(const struct gc_device_order *order, gc_CUevent event, gc_CUstream stream)
{
    struct gc_calls *calls = &order->journal->calls[GC_DEVICE_CALLS];

    if (!event && has_last_call(&order->live, stream))
        gc_calls_join_all(calls);
    gc_calls_await(calls, gc_cuda.cuEventQuery(order->live.end) != GC_CUDA_ERROR_NOT_READY ? GC_AWAITS_NOTHING
                          : calls->message_before > calls->started                         ? GC_AWAITS_MESSAGES
                                                                                           : GC_AWAITS_CALLS);
}

gpucoll_status_t gc_device_order_wait(const struct gc_device_order *order, gc_CUevent event, gc_CUstream stream)
{
    /* On one CPU, spinning would starve the thread that stages for this very stream. */
    struct gc_wait wait = {.health = order->route->team->health,
                           .for_sibling = gc_plan_stages_on_host(&order->route->plan) && !gc_wait_has_spare_cpu()};
    struct gc_calls *calls = &order->journal->calls[GC_DEVICE_CALLS];
    gpucoll_status_t status;
    bool done;

    while ((status = gc_device_order_test(order, event, stream, &done)) == GPUCOLL_OK && !done) {
        gc_pause(&wait, 0);
        if (order->live.begun && wait.started && gc_now() - wait.started > LONG_WAIT_NS)
            show_wait(order, event, stream);
    }
    gc_calls_await(calls, GC_AWAITS_NOTHING);
    return status;
}

gpucoll_status_t gc_device_order_drain(const struct gc_device_order *order)
{
    return order->live.begun ? gc_device_order_wait(order, order->live.end, NULL) : gc_device_order_check(order);
}

void gc_device_order_halt(const struct gc_device_order *order)
{
    struct gc_wait wait = {.health = order->route->team->health, .for_sibling = true};

    gc_health_halt(wait.health);
    while (order->live.begun && gc_cuda.cuEventQuery(order->live.end) == GC_CUDA_ERROR_NOT_READY)
        gc_pause(&wait, 0);
}
