/* Buffers that the ranks can reach, and copies between any two kinds of memory. */
#include <stdlib.h>
#include <string.h>

#include "collectives/comm.h"

/* Collective: whether every rank passes the same `value`, which is not negative. */
static bool is_unanimous(gpucoll_comm_t comm, int value)
{
    int extremes[] = {value, -value};

    MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_INT, MPI_MAX, comm->team.mpi);
    return extremes[0] == -extremes[1];
}

static gpucoll_status_t choose_space(gpucoll_comm_t comm, gpucoll_memory_t memory, enum gc_space *space)
{
    *space = memory == GPUCOLL_MEMORY_HOST || !comm->team.gpu ? GC_HOST : GC_DEVICE;
    if ((unsigned)memory > GPUCOLL_MEMORY_DEVICE)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "gpucoll_alloc: memory %d is unknown.\nPass GPUCOLL_MEMORY_AUTO, _HOST or _DEVICE.",
                       (int)memory);
    if (memory == GPUCOLL_MEMORY_DEVICE && !comm->team.gpu)
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                       "gpucoll_alloc: communicator \"%s\" has no GPU for device memory.\n"
                       "Pass GPUCOLL_MEMORY_AUTO to run anywhere. gpucoll-info says which GPUs can be used.",
                       comm->settings.name);
    return GPUCOLL_OK;
}

static gpucoll_status_t add_region(gpucoll_comm_t comm, enum gc_space space, size_t bytes, void **buffer)
{
    struct gc_region *region = gc_team_calloc(&comm->team, sizeof *region);
    gpucoll_status_t status;

    if (!region)
        return GPUCOLL_ERR_MEMORY;
    *region = (struct gc_region){comm->regions[space], ++comm->regions_made, space, .bytes = bytes};
    status = gc_region_open(region, &comm->team);
    if (status) {
        free(region);
        return status;
    }
    /* Calls in flight keep the list as it was, and the new address may have been another kind of memory. */
    comm->regions[space] = region;
    memset(&comm->pointers, 0, sizeof comm->pointers);
    *buffer = region->base;
    return GPUCOLL_OK;
}

static gpucoll_status_t allocate(gpucoll_comm_t comm, enum gc_space space, size_t bytes, void **buffer)
{
    unsigned spaces = 1U << space;
    gpucoll_status_t status = gc_comm_convene(comm, GC_SETUP_ALLOC, &spaces);
    bool pushed = false;

    if (!status && spaces != 1U << space)
        status =
            gc_fail(GPUCOLL_ERR_ARGUMENT, "gpucoll_alloc: the ranks differ in memory.\nPass the same on every rank.");
    if (!status)
        status = gc_team_agree(&comm->team, gc_comm_enter(comm, &pushed));
    if (!status)
        status = add_region(comm, space, bytes, buffer);
    gc_gpu_leave(pushed);
    return gc_comm_adjourn(comm, status);
}

gpucoll_status_t gpucoll_alloc(gpucoll_comm_t comm, size_t bytes, gpucoll_memory_t memory, void **buffer)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    enum gc_space space = GC_HOST;

    if (buffer)
        *buffer = NULL;
    else
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: buffer is NULL.\nPass the address of a pointer.", __func__);
    if (!status)
        status = choose_space(comm, memory, &space);
    return status ? gc_comm_refuse(comm, status) : allocate(comm, space, bytes, buffer);
}

static struct gc_region **link_to(gpucoll_comm_t comm, const void *buffer)
{
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        for (struct gc_region **link = &comm->regions[space]; *link; link = &(*link)->next)
            if ((*link)->base == buffer)
                return link;
    return NULL;
}

static gpucoll_status_t remove_region(gpucoll_comm_t comm, struct gc_region **link)
{
    struct gc_region *region = *link;
    gpucoll_status_t status = gc_comm_drain(comm);

    if (status)
        return status;
    status = gc_comm_convene(comm, GC_SETUP_FREE, NULL);
    if (status)
        return status;
    if (!is_unanimous(comm, (int)(region->id & INT32_MAX)))
        return gc_comm_adjourn(comm, gc_fail(GPUCOLL_ERR_ARGUMENT,
                                             "gpucoll_free: the ranks differ in which buffer they free.\n"
                                             "Free buffers in the same order on every rank."));
    *link = region->next;
    gc_region_detach(region, &comm->team);
    gc_region_release(region);
    free(region);
    memset(&comm->pointers, 0, sizeof comm->pointers);
    return gc_comm_adjourn(comm, GPUCOLL_OK);
}

gpucoll_status_t gpucoll_free(gpucoll_comm_t comm, void *buffer)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    struct gc_region **link;
    bool pushed;

    if (status || !buffer)
        return status;
    link = link_to(comm, buffer);
    if (!link)
        return gc_comm_refuse(comm,
                              gc_fail(GPUCOLL_ERR_ARGUMENT,
                                      "%s: buffer (%p) is not one that gpucoll_alloc gave on communicator \"%s\".\n"
                                      "Free each buffer once, on the communicator that made it.",
                                      __func__, buffer, comm->settings.name));
    status = gc_comm_enter(comm, &pushed);
    if (!status)
        status = remove_region(comm, link);
    gc_gpu_leave(pushed);
    return status;
}

static gpucoll_status_t count_device_ends(const void *to, const void *from, int *count)
{
    struct gc_residence target, source;
    gpucoll_status_t status = gc_gpu_locate(to, &target);

    if (!status)
        status = gc_gpu_locate(from, &source);
    if (!status)
        *count = (target.space == GC_DEVICE || target.managed) + (source.space == GC_DEVICE || source.managed);
    return status;
}

static gpucoll_status_t copy_with_gpu(gpucoll_comm_t comm, void *to, const void *from, size_t bytes,
                                      gpucoll_stream_t stream)
{
    gc_CUstream queue = stream == GPUCOLL_HOST ? NULL : stream;
    int on_device = 0;
    gpucoll_status_t status = count_device_ends(to, from, &on_device);
    bool captured = false;

    if (!status && on_device == 2 && stream != GPUCOLL_HOST)
        return GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes, queue);
    if (!status && (on_device || stream != GPUCOLL_HOST)) {
        status = gc_gpu_capture(queue, "gpucoll_copy", &captured, &(uint64_t){0});
        if (captured)
            return gc_fail(GPUCOLL_ERR_ARGUMENT, "gpucoll_copy: stream is in a graph capture, and one side is host "
                                                 "memory.\nCapture cudaMemcpyAsync with pinned memory instead.");
        /* The driver would wait for the stream itself, with MPI standing still. */
        if (!status)
            status = gc_device_order_wait(&comm->device, NULL, queue);
    }
    if (status)
        return status;
    if (!on_device) {
        memcpy(to, from, bytes);
        return GPUCOLL_OK;
    }
    status = GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes, queue);
    return status ? status : gc_device_order_wait(&comm->device, NULL, queue);
}

gpucoll_status_t gpucoll_copy(gpucoll_comm_t comm, void *to, const void *from, size_t bytes, gpucoll_stream_t stream)
{
    const uintptr_t distance = to < from ? (uintptr_t)from - (uintptr_t)to : (uintptr_t)to - (uintptr_t)from;
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    enum gc_space space = GC_HOST;
    bool pushed;

    if (!status)
        status = gc_comm_space(comm, stream, __func__, &space);
    if (status || bytes == 0)
        return status;
    if (!to || !from)
        return gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: %s is NULL.\nPass a buffer of %zu bytes.", __func__,
                       to ? "from" : "to", bytes);
    if (distance == 0)
        return GPUCOLL_OK;
    if (distance < bytes)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "%s: to (%p) and from (%p) overlap within %zu bytes.\nUse separate buffers.", __func__, to, from,
                       bytes);
    if (comm->gpu.ordinal < 0) {
        memcpy(to, from, bytes);
        return GPUCOLL_OK;
    }
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = copy_with_gpu(comm, to, from, bytes, space == GC_HOST ? GPUCOLL_HOST : stream);
    gc_gpu_leave(pushed);
    return status;
}
