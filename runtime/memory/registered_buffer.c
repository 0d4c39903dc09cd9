#include "runtime/memory/registered_buffer.h"

#include <stdlib.h>

#include "runtime/base/host_info.h"

/* The driver packs smaller buffers into blocks of this size, and exports only whole blocks. */
enum { DEVICE_BLOCK = 2 << 20 };

static gpucoll_status_t open_on_host(struct gc_registered_buffer *region, const struct gc_team *group)
{
    const size_t bytes = region->bytes ? region->bytes : 1;
    void *memory = NULL;

    if (region->borrowed)
        return GPUCOLL_OK;
    if (group->size > 1) {
        if (gc_shm_segment_open(&region->segment, group, bytes, 0) == GPUCOLL_OK) {
            region->base = region->segment.parts[group->rank];
            return GPUCOLL_OK;
        }
        gc_log(GC_LOG_INFO, "not sharing a buffer: %s", gpucoll_last_error());
    }
    if (bytes > gc_memory_size() || posix_memalign(&memory, gc_page_size(), gc_round_up(bytes, gc_page_size())) != 0)
        return gc_fail(GPUCOLL_ERR_MEMORY, "cannot allocate %zu bytes of host memory.\nAsk for fewer.", bytes);
    region->base = memory;
    return GPUCOLL_OK;
}

static gpucoll_status_t open_on_device(struct gc_registered_buffer *region, const struct gc_team *group)
{
    size_t bytes = region->bytes ? region->bytes : 1;
    gc_CUdeviceptr address = gc_address(region->base);
    gpucoll_status_t status = GPUCOLL_OK;

    if (group->size > 1 && bytes < DEVICE_BLOCK)
        bytes = DEVICE_BLOCK;
    if (!region->borrowed)
        status = gc_team_agree(group, region->allocator ? region->allocator->allocate(&address, bytes)
                                                        : gc_gpu_alloc(&address, bytes, 0));
    region->base = gc_pointer(address);
    if (!status && group->size > 1)
        region->sharing->attach(region, group);
    return status;
}

gpucoll_status_t gc_registered_buffer_open(struct gc_registered_buffer *region, const struct gc_team *team)
{
    struct gc_team group;
    gpucoll_status_t status;

    region->gpu = team->gpu;
    status = gc_team_split(team, team->group[region->space == GC_HOST ? GC_SAME_HOST : region->sharing->scope], &group);
    if (!status)
        status = region->space == GC_HOST ? open_on_host(region, &group) : open_on_device(region, &group);
    gc_team_free(&group);
    status = gc_team_agree(team, status);
    if (status)
        gc_registered_buffer_close(region, team);
    return status;
}

void gc_registered_buffer_detach(struct gc_registered_buffer *region)
{
    if (region->attachment)
        region->sharing->detach(region);
    region->attachment = NULL;
    if (region->registration)
        region->registration->deregister(region->registration);
    region->registration = NULL;
}

/* Freeing a buffer that another process has open is undefined. */
void gc_registered_buffer_abandon(struct gc_registered_buffer *region)
{
    if (region->is_exported)
        region->base = NULL;
}

void gc_registered_buffer_close(struct gc_registered_buffer *region, const struct gc_team *team)
{
    gc_registered_buffer_detach(region);
    if (region->space == GC_DEVICE && gc_team_barrier(team))
        gc_registered_buffer_abandon(region);
    gc_registered_buffer_release(region);
}

static void release_on_device(const struct gc_registered_buffer *region)
{
    if (!region->allocator)
        GC_CU_RELEASE(region->gpu, cuMemFree, gc_address(region->base));
    else if (region->base && !gc_gpu_was_reset(region->gpu))
        region->allocator->release(gc_address(region->base));
}

void gc_registered_buffer_release(struct gc_registered_buffer *region)
{
    if (region->borrowed)
        return;
    if (region->space == GC_DEVICE)
        release_on_device(region);
    else if (region->segment.base)
        gc_shm_segment_close(&region->segment);
    else
        free(region->base);
    region->base = NULL;
}
