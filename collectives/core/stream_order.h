/*
 * The sequence of a communicator's device calls. Each that is not captured is a submission: it records an event, and
 * the next waits for that if it is on another stream. Those with a request run on a stream of ours. Every function here
 * needs the context to be current.
 */
#ifndef GC_CORE_STREAM_ORDER_H
#define GC_CORE_STREAM_ORDER_H

#include "collectives/core/call_log.h"
#include "collectives/core/comparison.h"
#include "collectives/core/device_monitor.h"
#include "collectives/core/device_timer.h"
#include "collectives/core/graph_order.h"
#include "collectives/core/request.h"
#include "collectives/routing/route.h"
#include "runtime/trace/journal.h"

struct gc_submission {
    gc_CUevent end;
    _Atomic uint64_t stream; /* the id of the program's that waits for it; 0 if none does yet */
    atomic_bool needs_all;   /* it cannot end before every rank has made it */
    bool has_empty_receive;  /* which can end before its send has been made */
};

/* Zeroed but for its first group, to begin with. */
struct gc_stream_order {
    const struct gc_route *route;
    struct gc_journal *journal;
    const struct gc_gpu *gpu;
    struct gc_timer *timer; /* NULL unless its calls are profiled */

    gc_CUstream side;
    gc_CUevent fork; /* from the program's stream to ours */
    /* The latest GC_LOGGED_CALLS. Each has an event of its own, so that a wait can tell how many have ended. */
    struct gc_submission *submissions;
    _Atomic uint64_t submitted;
    atomic_bool is_submitting;
    _Atomic uint64_t settled; /* the activity at which all work was last seen to have ended, and with no fault */
    uint64_t last_stream;     /* the id of the one that the latest ran on; 0 if that is not known */
    struct gc_graph_order graphs;
    atomic_bool has_graphs;
    bool is_shared;              /* another library runs some of the calls, and the route's engine the rest */
    struct gc_capture *observed; /* that has the calls which another library is enqueueing; NULL if they are plain */
    struct gc_call_log log;
    struct gc_comparison comparison; /* used if the log is complete */
    struct gc_device_monitor monitor;
    struct gc_device_timer *device_timer; /* the same */
};

static inline struct gc_submission *gc_submission(const struct gc_stream_order *order, uint64_t number)
{
    return &order->submissions[number % GC_LOGGED_CALLS];
}

/* A number that changes whenever a call is submitted, or a graph moves. From any thread, with no context. */
static inline uint64_t gc_stream_order_activity(const struct gc_stream_order *order)
{
    return atomic_load(&order->submitted) + __atomic_load_n(&order->log.entries->activity, __ATOMIC_RELAXED);
}

/* Collective, with the same result on every rank: before the route is set up. Does nothing once it has succeeded. */
gpucoll_status_t gc_stream_order_open(struct gc_stream_order *order);

/* Collective: once it is. */
void gc_stream_order_start(struct gc_stream_order *order);

/* Collective, once all ranks have ended their calls or there is a fault. This needs no context. */
void gc_stream_order_stop(struct gc_stream_order *order);

void gc_stream_order_close(struct gc_stream_order *order);

/*
 * Put `call` in its stream, or beside it if there is a request. `capture` counts only if call->captured. A request that
 * was queued has the start of the call recorded in its event already.
 */
gpucoll_status_t gc_stream_order_run(struct gc_stream_order *order, struct gc_call *call, gc_site site,
                                     uint64_t capture, struct gpucoll_request *request);

/*
 * Where another library runs the calls: before each of those that it will put in one stream together, and once after
 * them all. The first sets call->captured.
 */
gpucoll_status_t gc_stream_order_announce(struct gc_stream_order *order, struct gc_call *call, gc_site site);
gpucoll_status_t gc_stream_order_mark(struct gc_stream_order *order, gc_CUstream stream);

/* Hold later work in `stream` until the request has ended. */
gpucoll_status_t gc_stream_order_join(const struct gc_stream_order *order, const struct gpucoll_request *request,
                                      gc_CUstream stream);

/* The rest are in stream_wait.c. */

/* Turn a failure of the route into a fault, once the watchdog has had the time to find its cause. */
gpucoll_status_t gc_stream_order_fail(const struct gc_stream_order *order, gpucoll_status_t status);

/* Turn what the GPU or NCCL has reported since the last call into a fault. From any thread, with no context. */
gpucoll_status_t gc_stream_order_check(const struct gc_stream_order *order);

/* The same, unless all work is known to have ended before. With `idle` it also asks the GPU, and needs the context. */
gpucoll_status_t gc_stream_order_poll(struct gc_stream_order *order, bool *idle);

/* From any thread: whether any call or graph has yet to end, and how many submissions have. */
bool gc_stream_order_is_busy(const struct gc_stream_order *order);
uint64_t gc_stream_order_finished(const struct gc_stream_order *order);

/* Ask whether `goal` has been reached, and the calls before it compared. */
gpucoll_status_t gc_stream_order_test(struct gc_stream_order *order, struct gc_device_goal *goal, bool *done);

/* Wait for the same. Unlike the driver's own waits, this keeps MPI moving and ends at a fault. */
gpucoll_status_t gc_stream_order_wait(struct gc_stream_order *order, struct gc_device_goal *goal);

static inline gpucoll_status_t gc_stream_order_sync(struct gc_stream_order *order, gc_CUstream stream)
{
    return gc_stream_order_wait(order, &(struct gc_device_goal){.stream = stream});
}

/* Wait for every call, and every graph that has been launched. */
gpucoll_status_t gc_stream_order_drain(struct gc_stream_order *order);

/* After a fault: stop waiting for other ranks, and let what is in the streams run out. */
void gc_stream_order_halt(const struct gc_stream_order *order);

#endif
