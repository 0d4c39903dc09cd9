/* Requests, and the pool that each communicator reuses them from. */
#ifndef GC_CORE_REQUEST_H
#define GC_CORE_REQUEST_H

#include <pthread.h>

#include "collectives/call/call.h"
#include "runtime/cuda/gpu.h"
#include "runtime/debug/site.h"
#include "runtime/trace/device_log.h"

/* What the host waits for on the device. Zeroed but for its first group, to begin with. */
struct gc_device_goal {
    gc_CUevent event;
    gc_CUstream stream;  /* if there is no event */
    uint64_t submission; /* the latest that is known to come before it, or 0 */

    bool reached;
    struct gc_log_position needed; /* from then on: what must be compared */
};

struct gpucoll_request {
    gpucoll_comm_t comm;      /* NULL once that is destroyed */
    gpucoll_status_t outcome; /* from then on */
    enum gc_space space;
    struct gc_call call;
    gc_site site;
    uint64_t number;               /* in the journal; for a message, that of the call before */
    bool queued;                   /* it was given to a worker, as every one on the host is */
    struct gc_transfers transfers; /* if so, a copy of the call's */
    uint32_t ticket;               /* and the worker's */
    gc_CUevent event;              /* on the device: recorded after the call */
    struct gc_device_goal goal;

    /* Under the pool's lock. */
    int holders;                     /* the program, the worker, both or neither */
    struct gpucoll_request *next;    /* that is spare, or that the worker will run */
    struct gpucoll_request *sibling; /* of all that the pool has made */
};

struct gc_requests {
    pthread_mutex_t lock;
    struct gpucoll_request *all, *spare;
};

void gc_requests_open(struct gc_requests *pool);

/* With every call ended. Requests that the program still holds live on, with `outcome`, until they are dropped. */
void gc_requests_close(struct gc_requests *pool, const struct gc_gpu *gpu, gpucoll_status_t outcome);

/* A request with one holder. For the device, the context must be current. */
gpucoll_status_t gc_request_take(struct gc_requests *pool, enum gc_space space, struct gpucoll_request **request);

/* Let go of it. `pool` is NULL if it has been closed. */
void gc_request_drop(struct gc_requests *pool, struct gpucoll_request *request);

#endif
