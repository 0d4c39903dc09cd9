#include "runtime/region.h"

#include <stdlib.h>

#include "runtime/process.h"

/* The driver packs smaller buffers into blocks of this size, and exports only whole blocks. */
enum { DEVICE_BLOCK = 2 << 20 };

struct exported {
    gc_CUipcMemHandle handle;
    uint64_t offset; /* of the buffer, in the allocation that the handle opens */
    int valid;
};

static gpucoll_status_t open_on_host(struct gc_region *region, const struct gc_team *group)
{
    const size_t bytes = region->bytes ? region->bytes : 1;
    void *memory = NULL;

    if (region->borrowed)
        return GPUCOLL_OK;
    if (group->size > 1) {
        if (gc_segment_open(&region->segment, group, bytes) == GPUCOLL_OK) {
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

/* The driver exports only whole allocations, and neither managed memory nor that of a pool. */
static struct exported export(const struct gc_region *region)
{
    int attributes[] = {GC_CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, GC_CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        GC_CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    const gc_CUdeviceptr address = gc_address(region->base);
    gc_CUdeviceptr start = address;
    struct exported mine = {0};
    unsigned capable = !region->borrowed;
    size_t size = region->bytes;
    void *values[] = {&capable, &start, &size};

    if (region->borrowed &&
        (!region->bytes || gc_cuda.cuPointerGetAttributes(3, attributes, values, address) != GC_CUDA_SUCCESS))
        return mine;
    mine.offset = address - start;
    mine.valid = capable && region->bytes <= size - mine.offset &&
                 gc_cuda.cuIpcGetMemHandle(&mine.handle, start) == GC_CUDA_SUCCESS;
    return mine;
}

static void import_on_leader(struct gc_region *region, const struct gc_team *group)
{
    struct exported mine = {0};
    struct exported *all;

    if (group->rank > 0)
        mine = export(region);
    all = gc_team_gather(group, &mine, sizeof mine);
    region->imports = gc_team_calloc(group, (size_t)group->size * sizeof *region->imports);
    if (all && region->imports) {
        region->import_count = group->size;
        for (int rank = 1; group->rank == 0 && rank < group->size; rank++)
            if (!all[rank].valid ||
                gc_cuda.cuIpcOpenMemHandle(&region->imports[rank], all[rank].handle,
                                           GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != GC_CUDA_SUCCESS)
                region->imports[rank] = 0;
        MPI_Scatter(region->imports, 1, MPI_UINT64_T, &region->on_leader, 1, MPI_UINT64_T, 0, group->mpi);
        region->on_leader += region->on_leader ? mine.offset : 0;
    }
    free(all);
}

static gpucoll_status_t open_on_device(struct gc_region *region, const struct gc_team *group)
{
    size_t bytes = region->bytes ? region->bytes : 1;
    gc_CUdeviceptr address = gc_address(region->base);
    gpucoll_status_t status = GPUCOLL_OK;

    if (group->size > 1 && bytes < DEVICE_BLOCK)
        bytes = DEVICE_BLOCK;
    if (!region->borrowed)
        status = gc_team_agree(group, gc_gpu_alloc(&address, bytes, 0));
    region->base = gc_pointer(address);
    if (!status && group->size > 1)
        import_on_leader(region, group);
    return status;
}

gpucoll_status_t gc_region_open(struct gc_region *region, const struct gc_team *team)
{
    struct gc_team group;
    gpucoll_status_t status;

    gc_team_split(team, team->group[region->space == GC_HOST ? GC_SAME_HOST : GC_SAME_GPU], &group);
    status = region->space == GC_HOST ? open_on_host(region, &group) : open_on_device(region, &group);
    gc_team_free(&group);
    status = gc_team_agree(team, status);
    if (status) {
        gc_region_detach(region, team);
        gc_region_release(region);
    }
    return status;
}

void gc_region_detach(struct gc_region *region, const struct gc_team *team)
{
    if (region->space == GC_HOST)
        return;
    for (int rank = 0; rank < region->import_count; rank++)
        if (region->imports[rank])
            gc_cuda.cuIpcCloseMemHandle(region->imports[rank]);
    free(region->imports);
    region->imports = NULL;
    region->import_count = 0;
    /* Freeing a buffer that another process has open is undefined. */
    if (!gc_team_leave(team) && region->on_leader)
        region->base = NULL;
}

void gc_region_release(struct gc_region *region)
{
    if (region->borrowed)
        return;
    if (region->space == GC_DEVICE && region->base)
        gc_cuda.cuMemFree(gc_address(region->base));
    else if (region->segment.base)
        gc_segment_close(&region->segment);
    else
        free(region->base);
    region->base = NULL;
}
