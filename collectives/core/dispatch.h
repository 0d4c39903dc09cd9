/* Sending a call that has passed its checks on its way: it is signed, recorded in the journal, ordered, and run. */
#ifndef GC_CORE_DISPATCH_H
#define GC_CORE_DISPATCH_H

#include "collectives/core/comm.h"

/* It runs on call->stream. Its route is set up first, if need be. */
gpucoll_status_t gc_dispatch(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                             gpucoll_request_t *request);

/* Whether these device collectives can be the members of one GC_GROUP. The route is set up first, if need be. */
gpucoll_status_t gc_dispatch_can_group(gpucoll_comm_t comm, struct gc_call *calls, size_t count, bool *can);

/* How the workers run a request's call. */
gpucoll_status_t gc_serve_host_request(gpucoll_request_t request);
gpucoll_status_t gc_serve_device_request(gpucoll_request_t request);

/* Record a device call that another library is about to run. */
gpucoll_status_t gc_dispatch_observed(gpucoll_comm_t comm, struct gc_call *call);

#endif
