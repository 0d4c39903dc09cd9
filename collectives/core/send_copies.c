/*
 * A Fortran compiler frees the value of an expression when the procedure returns, and the procedure cannot tell it
 * from a variable. So a host call that runs later sends a copy, unless the array is known to be a variable.
 */
#include "collectives/core/send_copies.h"

#include <errno.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>

#include "collectives/core/comm.h"
#include "gpucoll_handles.h"

struct gc_copy {
    struct gc_copy *next;
    gpucoll_request_t request; /* which it holds, once it is tied */
    const void *recv;
    size_t recv_bytes;
    _Alignas(max_align_t) char send[];
};

static void free_first(gpucoll_comm_t comm, struct gc_copy **list)
{
    struct gc_copy *copy = *list;

    *list = copy->next;
    if (copy->request)
        gc_request_drop(&comm->requests, copy->request);
    free(copy);
}

static void free_finished(gpucoll_comm_t comm)
{
    for (struct gc_copy **link = &comm->copies.tied; *link;) {
        if (gc_host_queue_is_done(&comm->host, (*link)->request))
            free_first(comm, link);
        else
            link = &(*link)->next;
    }
}

void gc_copies_free(gpucoll_comm_t comm)
{
    while (comm->copies.untied)
        free_first(comm, &comm->copies.untied);
    while (comm->copies.tied)
        free_first(comm, &comm->copies.tied);
}

static bool is_on_gpu(gpucoll_comm_t comm, const void *buffer)
{
    struct gc_residence residence;

    return comm->gpu.ordinal >= 0 && !gc_gpu_locate(buffer, &residence) &&
           (residence.space == GC_DEVICE || residence.managed);
}

/* This also keeps a call from sending a stale copy of what an earlier one has yet to write. */
static bool is_known(gpucoll_comm_t comm, const void *buffer, size_t bytes)
{
    free_finished(comm);
    for (const struct gc_copy *copy = comm->copies.tied; copy; copy = copy->next)
        if (gc_overlap(buffer, bytes, copy->recv, copy->recv_bytes))
            return true;
    return gc_registered_buffer_find(comm->regions[GC_HOST], buffer, bytes) ||
           gc_registered_buffer_find(gc_buffer_index_newest(&comm->idle_buffers), buffer, bytes) ||
           is_on_gpu(comm, buffer);
}

static int object_holds(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];

        if (segment->p_type == PT_LOAD &&
            *(uintptr_t *)address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return 1;
    }
    return 0;
}

int gpucoll_comm_in_group(gpucoll_comm_t comm)
{
    return comm && comm->group.depth > 0;
}

int gpucoll_comm_is_variable(gpucoll_comm_t comm, const void *buffer, size_t bytes)
{
    uintptr_t address = (uintptr_t)buffer;

    return dl_iterate_phdr(object_holds, &address) || (comm && is_known(comm, buffer, bytes));
}

gpucoll_status_t gpucoll_comm_copy_send(gpucoll_comm_t comm, const void **send, size_t send_bytes, const void *recv,
                                        size_t recv_bytes, gpucoll_stream_t stream)
{
    struct gc_copy *copy;

    if (!comm || (stream != GPUCOLL_HOST && comm->team.gpu))
        return GPUCOLL_OK;
    if (send_bytes && (gc_overlap(*send, send_bytes, recv, recv_bytes) || is_known(comm, *send, send_bytes)))
        send_bytes = 0;
    copy = malloc(sizeof *copy + send_bytes);
    if (!copy)
        return gc_fault_raise(&comm->fault, gc_fail_errno(ENOMEM, "copy the array that a call sends"));
    *copy = (struct gc_copy){.next = comm->copies.untied, .recv = recv, .recv_bytes = recv_bytes};
    comm->copies.untied = copy;
    if (send_bytes)
        *send = memcpy(copy->send, *send, send_bytes);
    return GPUCOLL_OK;
}

static void tie_first(gpucoll_comm_t comm, gpucoll_request_t request)
{
    struct gc_copy *copy = comm->copies.untied;

    pthread_mutex_lock(&comm->requests.lock);
    request->holders++;
    pthread_mutex_unlock(&comm->requests.lock);
    comm->copies.untied = copy->next;
    copy->request = request;
    copy->next = comm->copies.tied;
    comm->copies.tied = copy;
}

void gpucoll_comm_tie_copies(gpucoll_comm_t comm, const gpucoll_request_t *request)
{
    if (!comm || comm->group.depth > 0)
        return;
    while (comm->copies.untied) {
        if (request && *request && (*request)->space == GC_HOST)
            tie_first(comm, *request);
        else
            free_first(comm, &comm->copies.untied);
    }
    free_finished(comm);
}
