/*
 * The sequence of a communicator's device calls. Each records an event, and the next waits for that if it is on another
 * stream. Those with a request run on a stream of ours. Every function here needs the context to be current.
 */
#ifndef GC_DEVICE_ORDER_H
#define GC_DEVICE_ORDER_H

#include "collectives/request.h"
#include "collectives/route.h"
#include "runtime/watch/journal.h"

/* Zeroed but for its route and journal, to begin with. */
struct gc_device_order {
    const struct gc_route *route;
    struct gc_journal *journal;
    gc_CUstream side;
    gc_CUevent fork; /* from the program's stream to ours */

    /* Calls that run now form one chain, and those of a graph under capture another. */
    struct gc_chain {
        gc_CUevent end;
        bool begun;
        bool identified;       /* whether `id` is known */
        unsigned long long id; /* of the last call's stream, or of its capture */
    } live, captured;
};

/* Does nothing the second time. */
gpucoll_status_t gc_device_order_open(struct gc_device_order *order);
void gc_device_order_close(struct gc_device_order *order);

/* Put `call` in its stream, or beside it if there is a request. `capture` counts only if call->captured. */
gpucoll_status_t gc_device_order_run(struct gc_device_order *order, struct gc_call *call, uint64_t capture,
                                     const struct gpucoll_request *request);

/* Turn what the GPU or NCCL has reported since the last call into a fault. */
gpucoll_status_t gc_device_order_check(const struct gc_device_order *order);

/* Ask whether `event`, or `stream` if that is NULL, has been reached. */
gpucoll_status_t gc_device_order_test(const struct gc_device_order *order, gc_CUevent event, gc_CUstream stream,
                                      bool *done);

/* Wait for the same. Unlike the driver's own waits, this keeps MPI moving and ends at a fault. */
gpucoll_status_t gc_device_order_wait(const struct gc_device_order *order, gc_CUevent event, gc_CUstream stream);

gpucoll_status_t gc_device_order_drain(const struct gc_device_order *order);

/* After a fault: stop waiting for other ranks, and let what is in the streams run out. */
void gc_device_order_halt(const struct gc_device_order *order);

#endif
