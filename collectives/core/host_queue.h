/*
 * A sequence of calls that hold a thread until they have ended. Those with a request go to a worker; the others wait
 * their turn. A communicator has one for its host calls, and one for the device calls that its route cannot just
 * enqueue.
 */
#ifndef GC_CORE_HOST_QUEUE_H
#define GC_CORE_HOST_QUEUE_H

#include "collectives/core/request.h"
#include "collectives/routing/route.h"
#include "runtime/base/worker.h"
#include "runtime/trace/journal.h"

struct gc_host_queue {
    const struct gc_route *route;
    gpucoll_status_t (*serve)(struct gpucoll_request *request);
    struct gc_worker worker; /* started for the first request */
    struct gc_requests *pool;
    struct gc_journal *journal;
    struct gpucoll_request *first, **end; /* what the worker has yet to begin, under the pool's lock */
    gc_CUdeviceptr served;                /* the GPU's address of the worker's count, once a stream has needed it */
};

void gc_host_queue_init(struct gc_host_queue *order, const struct gc_route *route, struct gc_requests *pool,
                        struct gc_journal *journal, gpucoll_status_t (*serve)(struct gpucoll_request *));
void gc_host_queue_close(struct gc_host_queue *order);

static inline void gc_host_queue_drain(struct gc_host_queue *order)
{
    gc_worker_drain(&order->worker);
}

/* Run `call`, whose turn it is. One that fails stays open in the journal. */
static inline gpucoll_status_t gc_host_queue_execute(struct gc_host_queue *order, const struct gc_call *call)
{
    struct gc_engine *engine = order->route->engine;
    gpucoll_status_t status = gc_fault_check(order->worker.fault);

    if (!status)
        status = engine->run(engine, call);
    if (!status && call->is_p2p)
        gc_waiting_set(order->worker.fault->stalled, GC_AWAITS_NOTHING);
    else if (!status)
        gc_journal_finish(order->journal, GC_HOST_CALLS);
    return status;
}

/* Run `call` on this thread, after those in flight. */
static inline gpucoll_status_t gc_host_queue_run(struct gc_host_queue *order, const struct gc_call *call)
{
    gc_host_queue_drain(order);
    return gc_host_queue_execute(order, call);
}

/* Have the worker serve `request`, with a copy of the list of its call. */
gpucoll_status_t gc_host_queue_start(struct gc_host_queue *order, struct gpucoll_request *request);

static inline bool gc_host_queue_is_done(const struct gc_host_queue *order, const struct gpucoll_request *request)
{
    return !request->queued || gc_worker_has_served(&order->worker, request->ticket);
}

void gc_host_queue_wait(struct gc_host_queue *order, const struct gpucoll_request *request);

/* Hold `stream` until the request is done. The context must be current. */
gpucoll_status_t gc_host_queue_hold(struct gc_host_queue *order, const struct gpucoll_request *request,
                                    gpucoll_stream_t stream);

#endif
