/* Buffers that the ranks can reach, and copies between any two kinds of memory. */
#include <stdlib.h>
#include <string.h>

#include "collectives/backends/nccl/register.h"
#include "collectives/core/setup.h"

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

/* Another process cannot map the program's own host memory, and calls need not look at such a region. */
static struct gc_buffer_index *index_for(gpucoll_comm_t comm, const struct gc_registered_buffer *region)
{
    return region->borrowed && region->space == GC_HOST ? &comm->idle_buffers : &comm->buffers[region->space];
}

/* An address may have been another kind of memory, too. */
static void note_change(gpucoll_comm_t comm)
{
    for (int space = 0; space < GC_SPACE_COUNT; space++)
        comm->regions[space] = gc_buffer_index_newest(&comm->buffers[space]);
    memset(&comm->pointers, 0, sizeof comm->pointers);
}

static bool wants_symmetric(gpucoll_comm_t comm)
{
    return comm->settings.symmetric && gc_comm_plans_nccl(comm);
}

/* Collective. NCCL waits for the GPU as it makes a window, so calls in flight must end first. */
static gpucoll_status_t open_region(gpucoll_comm_t comm, struct gc_registered_buffer *region)
{
    const struct gc_engine *engine = comm->routes[GC_DEVICE].engine;
    gpucoll_status_t status;

    if (region->space == GC_HOST || !wants_symmetric(comm) || !engine || !engine->native)
        return gc_registered_buffer_open(region, &comm->team);
    status = gc_team_agree(&comm->team, gc_comm_drain(comm));
    return status ? status : gc_nccl_open_buffer(engine->native, region, &comm->team);
}

static gpucoll_status_t add_region(gpucoll_comm_t comm, struct gc_registered_buffer *wanted)
{
    struct gc_registered_buffer *region = gc_team_calloc(&comm->team, sizeof *region);
    gpucoll_status_t status;

    if (!region)
        return GPUCOLL_ERR_MEMORY;
    *region = *wanted;
    region->id = ++comm->regions_made;
    region->sharing = gc_route_has_peer(&comm->routes[GC_DEVICE]) ? &gc_same_host_sharing : &gc_same_gpu_sharing;
    status = gc_team_agree(&comm->team, gc_buffer_index_reserve(index_for(comm, region)));
    if (!status)
        status = open_region(comm, region);
    if (status) {
        free(region);
        return status;
    }
    gc_buffer_index_add(index_for(comm, region), region);
    note_change(comm);
    wanted->base = region->base;
    return GPUCOLL_OK;
}

/* Collective. `spaces` has a bit for this rank's, or none if any will do. `own` is how this rank has fared so far. */
static gpucoll_status_t share(gpucoll_comm_t comm, const char *function, gpucoll_status_t own, unsigned spaces,
                              struct gc_registered_buffer *wanted)
{
    const unsigned way = 1U << (GC_SPACE_COUNT + wanted->borrowed), both = 1U << GC_HOST | 1U << GC_DEVICE;
    unsigned flags = spaces | way;
    gpucoll_status_t status = gc_setup_begin(comm, GC_SETUP_ALLOC, &flags);
    bool pushed = false;

    if (!status && ((flags & both) == both || (flags & ~both) != way))
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: the ranks differ in memory.\nPass the same kind on every rank.",
                         function);
    wanted->space = flags & 1U << GC_DEVICE ? GC_DEVICE : GC_HOST;
    if (!status && wanted->space == GC_DEVICE && wants_symmetric(comm) && !comm->routes[GC_DEVICE].engine)
        gc_meeting_join(comm, GC_WANTS_ROUTE << GC_DEVICE);
    if (!status && !own)
        own = gc_comm_enter(comm, &pushed);
    if (!status)
        status = gc_team_agree(&comm->team, own || wanted->space == GC_HOST ? own : gc_gpu_anchor(&comm->gpu));
    if (!status)
        status = add_region(comm, wanted);
    gc_gpu_leave(pushed);
    return gc_setup_end(comm, status);
}

gpucoll_status_t gpucoll_alloc(gpucoll_comm_t comm, size_t bytes, gpucoll_memory_t memory, void **buffer)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    struct gc_registered_buffer region = {.bytes = bytes};

    gc_comm_note_site(comm, GC_CALLER);
    if (buffer)
        *buffer = NULL;
    else
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: buffer is NULL.\nPass the address of a pointer.", __func__);
    if (!status)
        status = choose_space(comm, memory, &region.space);
    if (status)
        return gc_comm_refuse(comm, status);
    status = share(comm, __func__, GPUCOLL_OK, 1U << region.space, &region);
    *buffer = status ? NULL : region.base;
    return status;
}

gpucoll_status_t gpucoll_register(gpucoll_comm_t comm, void *buffer, size_t bytes)
{
    gpucoll_status_t status = gc_comm_check(comm, __func__);
    struct gc_registered_buffer region = {.base = buffer, .bytes = bytes, .borrowed = true};
    struct gc_residence residence = {.space = GC_HOST};

    gc_comm_note_site(comm, GC_CALLER);
    if (!status && !buffer && bytes)
        status = gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: buffer is NULL.\nPass one of %zu bytes.", __func__, bytes);
    if (status)
        return gc_comm_refuse(comm, status);
    if (bytes && comm->team.gpu)
        status = gc_gpu_locate(buffer, &residence);
    if (!status && residence.space == GC_DEVICE)
        status = gc_pointer_cache_check(&comm->pointers, &comm->gpu, NULL, buffer, __func__, "buffer");
    if (status == GPUCOLL_ERR_ARGUMENT)
        return gc_comm_refuse(comm, status);
    return share(comm, __func__, status, !status && bytes && !residence.managed ? 1U << residence.space : 0, &region);
}

/* The newest, if there are several. */
static struct gc_registered_buffer *find_region(gpucoll_comm_t comm, const void *buffer, bool borrowed)
{
    struct gc_registered_buffer *device = gc_buffer_index_at(&comm->buffers[GC_DEVICE], buffer, borrowed);
    struct gc_registered_buffer *host =
        gc_buffer_index_at(borrowed ? &comm->idle_buffers : &comm->buffers[GC_HOST], buffer, borrowed);

    return !device || (host && host->id > device->id) ? host : device;
}

static gpucoll_status_t remove_region(gpucoll_comm_t comm, const char *function, struct gc_registered_buffer *region)
{
    gpucoll_status_t status = gc_comm_drain(comm);

    if (status)
        return status;
    status = gc_setup_begin(comm, GC_SETUP_FREE, NULL);
    if (status)
        return gc_setup_end(comm, status);
    if (!gc_team_is_unanimous(&comm->team, region->id))
        return gc_setup_end(comm, gc_fail(GPUCOLL_ERR_ARGUMENT,
                                          "%s: the ranks differ in which buffer they pass.\n"
                                          "Give buffers up in the same order on every rank.",
                                          function));
    gc_buffer_index_remove(region);
    gc_registered_buffer_close(region, &comm->team);
    free(region);
    note_change(comm);
    return gc_setup_end(comm, GPUCOLL_OK);
}

static gpucoll_status_t give_up(gpucoll_comm_t comm, const char *function, void *buffer, bool borrowed, gc_site site)
{
    gpucoll_status_t status = gc_comm_check(comm, function);
    struct gc_registered_buffer *region;
    bool pushed;

    if (status || (!buffer && !borrowed))
        return status;
    status = gc_group_check_empty(&comm->group, function);
    if (status)
        return gc_comm_refuse(comm, status);
    region = find_region(comm, buffer, borrowed);
    gc_comm_note_site(comm, site);
    if (!region)
        return gc_comm_refuse(comm, gc_fail(GPUCOLL_ERR_ARGUMENT,
                                            "%s: buffer (%p) is not one that %s on communicator \"%s\".\n"
                                            "Pass each buffer once, with the communicator that has it.",
                                            function, buffer, borrowed ? "is registered" : "gpucoll_alloc gave",
                                            comm->settings.name));
    status = gc_comm_enter(comm, &pushed);
    if (!status)
        status = remove_region(comm, function, region);
    gc_gpu_leave(pushed);
    return status;
}

gpucoll_status_t gpucoll_free(gpucoll_comm_t comm, void *buffer)
{
    return give_up(comm, __func__, buffer, false, GC_CALLER);
}

gpucoll_status_t gpucoll_deregister(gpucoll_comm_t comm, void *buffer)
{
    return give_up(comm, __func__, buffer, true, GC_CALLER);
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
            status = gc_stream_order_sync(&comm->device, queue);
    }
    if (status)
        return status;
    if (!on_device) {
        memcpy(to, from, bytes);
        return GPUCOLL_OK;
    }
    status = GC_CU(cuMemcpyAsync, gc_address(to), gc_address(from), bytes, queue);
    return status ? status : gc_stream_order_sync(&comm->device, queue);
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
