/* What the entry points share: how a call that has been described is checked, held back in a group, and sent on. */
#ifndef GC_SUBMIT_H
#define GC_SUBMIT_H

#include "collectives/comm.h"

/* The first checks of any `function`. */
static inline gpucoll_status_t gc_admit(gpucoll_comm_t comm, const char *function, gpucoll_stream_t stream,
                                        gpucoll_request_t *request, enum gc_space *space)
{
    const gpucoll_status_t status = gc_comm_check(comm, function);

    if (request)
        *request = NULL;
    return status ? status : gc_comm_space(comm, stream, function, space);
}

/* Check the argument `name`, of which `bytes` are used, and its kind of memory. */
gpucoll_status_t gc_admit_buffer(gpucoll_comm_t comm, enum gc_space space, const char *function, const char *name,
                                 const void *buffer, gpucoll_type_t type, size_t bytes);

/* Pass on the `status` of a call that failed its checks. It spoils an open group. */
gpucoll_status_t gc_reject(gpucoll_comm_t comm, gpucoll_status_t status);

/* Sign a call that has passed its checks, and run it on call->stream. */
gpucoll_status_t gc_dispatch(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                             gpucoll_request_t *request);

/* Keep such a call for the end of the group that is open. */
gpucoll_status_t gc_group_add(gpucoll_comm_t comm, const struct gc_call *call, enum gc_space space,
                              const gpucoll_request_t *request);

static inline gpucoll_status_t gc_submit(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                                         gpucoll_request_t *request)
{
    return comm->group.depth ? gc_group_add(comm, call, space, request) : gc_dispatch(comm, call, space, request);
}

#endif
