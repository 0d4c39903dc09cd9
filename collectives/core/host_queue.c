#include "collectives/core/host_queue.h"

#include "runtime/base/host_info.h"
#include "runtime/cuda/memops.h"
#include "runtime/mpi/progress.h"
#include "runtime/mpi/task.h"

static void serve_next(void *context)
{
    struct gc_host_queue *order = context;
    struct gpucoll_request *request;
    gpucoll_status_t status;

    pthread_mutex_lock(&order->pool->lock);
    request = order->first;
    order->first = request->next;
    if (!order->first)
        order->end = &order->first;
    pthread_mutex_unlock(&order->pool->lock);
    status = order->serve(request);
    if (status)
        gc_fault_raise(order->worker.fault, status);
    gc_request_drop(order->pool, request);
}

void gc_host_queue_init(struct gc_host_queue *order, const struct gc_route *route, struct gc_requests *pool,
                        struct gc_journal *journal, gpucoll_status_t (*serve)(struct gpucoll_request *))
{
    *order = (struct gc_host_queue){
        .route = route,
        .serve = serve,
        .worker = {.serve = serve_next, .context = order, .fault = route->team->fault},
        .pool = pool,
        .journal = journal,
        .end = &order->first,
    };
}

void gc_host_queue_close(struct gc_host_queue *order)
{
    if (order->served)
        GC_CU_RELEASE(order->route->team->gpu, cuMemHostUnregister, (void *)order->worker.served);
    order->served = 0;
    gc_worker_stop(&order->worker);
}

static gpucoll_status_t start_worker(struct gc_host_queue *order)
{
    const struct gc_route *route = order->route;

    if ((!route->threaded || route->engine->blocking) && !gc_mpi_is_multithreaded())
        gc_mpi_tasks_prepare();
    return gc_worker_start(&order->worker, "gpucoll-host");
}

gpucoll_status_t gc_host_queue_start(struct gc_host_queue *order, struct gpucoll_request *request)
{
    struct gc_call *call = &request->call;
    gpucoll_status_t status;

    request->transfers.count = 0;
    status = gc_transfers_append(&request->transfers, call->transfers, call->transfer_count);
    call->transfers = request->transfers.items;
    if (!status && !order->worker.served)
        status = start_worker(order);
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

void gc_host_queue_wait(struct gc_host_queue *order, const struct gpucoll_request *request)
{
    if (request->queued)
        gc_worker_wait(&order->worker, request->ticket);
}

gpucoll_status_t gc_host_queue_hold(struct gc_host_queue *order, const struct gpucoll_request *request,
                                    gpucoll_stream_t stream)
{
    gpucoll_status_t status = GPUCOLL_OK;
    struct gc_memops batch;

    if (gc_host_queue_is_done(order, request))
        return GPUCOLL_OK;
    if (!order->served && (status = gc_gpu_anchor(order->route->team->gpu)) == GPUCOLL_OK)
        status = gc_gpu_pin((void *)order->worker.served, gc_page_size(), &order->served);
    batch.count = 0;
    gc_memops_add(&batch, GC_CU_STREAM_MEM_OP_WAIT_VALUE_32, order->served, request->ticket,
                  GC_CU_STREAM_WAIT_VALUE_GEQ);
    return status ? status : gc_memops_flush(&batch, stream);
}
