/* What the entry points share: the first checks of a call, and handing it to an open group or to the dispatcher. */
#ifndef GC_API_SUBMIT_H
#define GC_API_SUBMIT_H

#include "collectives/core/dispatch.h"

/* The first checks of any `function`. */
static inline gpucoll_status_t gc_admit(gpucoll_comm_t comm, const char *function, gc_site caller,
                                        gpucoll_stream_t stream, gpucoll_request_t *request, enum gc_space *space)
{
    const gpucoll_status_t status = gc_comm_check(comm, function);

    gc_comm_note_site(comm, caller);
    if (request)
        *request = NULL;
    return status ? status : gc_comm_space(comm, stream, function, space);
}

/* On a rank with a GPU. Where another rank has none, stream 0 stands for the host. */
static inline gpucoll_status_t gc_admit_memory(gpucoll_comm_t comm, gpucoll_stream_t stream, const char *function,
                                               const char *name, const void *buffer)
{
    return gc_pointer_cache_check(&comm->pointers, &comm->gpu, comm->team.gpu ? stream : GPUCOLL_HOST, buffer, function,
                                  name);
}

/* Check the argument `name`, of which `bytes` are used, and its kind of memory. */
static inline gpucoll_status_t gc_admit_buffer(gpucoll_comm_t comm, gpucoll_stream_t stream, const char *function,
                                               const char *name, const void *buffer, gpucoll_type_t type, size_t bytes)
{
    const gpucoll_status_t status = gc_call_check_buffer(function, name, buffer, type, bytes);

    return status || bytes == 0 || comm->gpu.ordinal < 0 ? status
                                                         : gc_admit_memory(comm, stream, function, name, buffer);
}

/* Pass on the `status` of a call that failed its checks. It spoils an open group. */
static inline gpucoll_status_t gc_reject(gpucoll_comm_t comm, gpucoll_status_t status)
{
    if (comm)
        gc_group_spoil(&comm->group, status);
    return gc_comm_refuse(comm, status);
}

static inline gpucoll_status_t gc_submit(gpucoll_comm_t comm, struct gc_call *call, enum gc_space space,
                                         gpucoll_request_t *request)
{
    gpucoll_status_t status;

    if (!comm->group.depth)
        return gc_dispatch(comm, call, space, request);
    status = gc_group_add(&comm->group, call, space, request);
    return status ? gc_reject(comm, status) : GPUCOLL_OK;
}

#endif
