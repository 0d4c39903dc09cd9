#include "collectives/host_order.h"

#include "runtime/memops.h"
#include "runtime/process.h"

static void serve(void *context)
{
    struct gc_host_order *order = context;
    struct gpucoll_request *request;
    gpucoll_status_t status;

    pthread_mutex_lock(&order->pool->lock);
    request = order->first;
    order->first = request->next;
    if (!order->first)
        order->end = &order->first;
    pthread_mutex_unlock(&order->pool->lock);
    status = gc_host_order_execute(order, &request->call);
    if (status)
        gc_health_raise(order->worker.health, status);
    gc_request_drop(order->pool, request);
}

void gc_host_order_init(struct gc_host_order *order, const struct gc_route *route, struct gc_requests *pool,
                        struct gc_journal *journal)
{
    *order = (struct gc_host_order){
        .route = route,
        .worker = {.serve = serve, .context = order, .health = route->team->health},
        .pool = pool,
        .journal = journal,
        .end = &order->first,
    };
}

void gc_host_order_close(struct gc_host_order *order)
{
    if (order->served)
        gc_cuda.cuMemHostUnregister((void *)order->worker.served);
    order->served = 0;
    gc_worker_stop(&order->worker);
}

gpucoll_status_t gc_host_order_start(struct gc_host_order *order, struct gpucoll_request *request)
{
    gpucoll_status_t status = GPUCOLL_OK;

    if (!order->route->threaded)
        return gc_host_order_run(order, &request->call);
    if (!order->worker.served)
        status = gc_worker_start(&order->worker, "gpucoll-host");
    if (status)
        return status;
    pthread_mutex_lock(&order->pool->lock);
    request->holders++;
    request->next = NULL;
    *order->end = request;
    order->end = &request->next;
    pthread_mutex_unlock(&order->pool->lock);
    request->queued = true;
    request->ticket = gc_worker_issue(&order->worker);
    return GPUCOLL_OK;
}

void gc_host_order_wait(struct gc_host_order *order, const struct gpucoll_request *request)
{
    if (request->queued)
        gc_worker_wait(&order->worker, request->ticket);
}

gpucoll_status_t gc_host_order_hold(struct gc_host_order *order, const struct gpucoll_request *request,
                                    gpucoll_stream_t stream)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    if (gc_host_order_is_done(order, request))
        return GPUCOLL_OK;
    if (!order->served)
        status = gc_gpu_pin((void *)order->worker.served, gc_page_size(), &order->served);
    batch.count = 0;
    gc_memops_add(&batch, GC_CU_STREAM_MEM_OP_WAIT_VALUE_32, order->served, request->ticket,
                  GC_CU_STREAM_WAIT_VALUE_GEQ);
    return status ? status : gc_memops_flush(&batch, stream);
}
