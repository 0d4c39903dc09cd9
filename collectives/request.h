/* Requests, and the pool that each communicator reuses them from. */
#ifndef GC_REQUEST_H
#define GC_REQUEST_H

#include <pthread.h>

#include "collectives/call.h"
#include "runtime/gpu.h"

struct gpucoll_request {
    gpucoll_comm_t comm;      /* NULL once that is destroyed */
    gpucoll_status_t outcome; /* from then on */
    enum gc_space space;
    struct gc_call call;
    uint64_t number;               /* in the journal; for a message, that of the call before */
    struct gc_transfers transfers; /* on the host: a copy of the call's */
    uint32_t ticket;               /* on the host: the worker's; unused if the call ran at once */
    bool queued;                   /* on the host: it was given to the worker */
    gc_CUevent event;              /* on the device: recorded after the call */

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
void gc_requests_close(struct gc_requests *pool, gpucoll_status_t outcome);

/* A request with one holder. For the device, the context must be current. */
gpucoll_status_t gc_request_take(struct gc_requests *pool, enum gc_space space, struct gpucoll_request **request);

/* Let go of it. `pool` is NULL if it has been closed. */
void gc_request_drop(struct gc_requests *pool, struct gpucoll_request *request);

#endif
