/* The sequence of a communicator's host calls. Those with a request go to a worker; the others wait their turn. */
#ifndef GC_HOST_ORDER_H
#define GC_HOST_ORDER_H

#include "collectives/request.h"
#include "collectives/route.h"
#include "runtime/watch/journal.h"
#include "runtime/worker.h"

struct gc_host_order {
    const struct gc_route *route;
    struct gc_worker worker; /* started for the first request */
    struct gc_requests *pool;
    struct gc_journal *journal;
    struct gpucoll_request *first, **end; /* what the worker has yet to begin, under the pool's lock */
    gc_CUdeviceptr served;                /* the GPU's address of the worker's count, once a stream has needed it */
};

void gc_host_order_init(struct gc_host_order *order, const struct gc_route *route, struct gc_requests *pool,
                        struct gc_journal *journal);
void gc_host_order_close(struct gc_host_order *order);

static inline void gc_host_order_drain(struct gc_host_order *order)
{
    gc_worker_drain(&order->worker);
}

/* Run `call`, whose turn it is. One that fails stays open in the journal. */
static inline gpucoll_status_t gc_host_order_execute(struct gc_host_order *order, const struct gc_call *call)
{
    struct gc_engine *engine = order->route->engine;
    gpucoll_status_t status = gc_health_check(order->worker.health);

    if (!status)
        status = engine->run(engine, call);
    if (!status && call->uncounted)
        gc_calls_await(order->worker.health->stalled, GC_AWAITS_NOTHING);
    else if (!status)
        gc_journal_finish(order->journal, GC_HOST_CALLS);
    return status;
}

/* Run `call` on this thread, after those in flight. */
static inline gpucoll_status_t gc_host_order_run(struct gc_host_order *order, const struct gc_call *call)
{
    gc_host_order_drain(order);
    return gc_host_order_execute(order, call);
}

/* Run request->call in the background if the route allows a thread, and at once if not. */
gpucoll_status_t gc_host_order_start(struct gc_host_order *order, struct gpucoll_request *request);

static inline bool gc_host_order_is_done(const struct gc_host_order *order, const struct gpucoll_request *request)
{
    return !request->queued || gc_worker_has_served(&order->worker, request->ticket);
}

void gc_host_order_wait(struct gc_host_order *order, const struct gpucoll_request *request);

/* Hold `stream` until the request is done. The context must be current. */
gpucoll_status_t gc_host_order_hold(struct gc_host_order *order, const struct gpucoll_request *request,
                                    gpucoll_stream_t stream);

#endif
