/* Mapping the ranks' registered buffers into the leader, whose kernel can then use them where they lie. */
#include <stdlib.h>

#include "collectives/backends/ipc/ipc.h"
#include "runtime/memory/registered_buffer.h"

/* The allocations that the leader has opened, by rank. 0 stands for one that it could not. */
struct imports {
    int count;
    gc_CUdeviceptr bases[];
};

struct exported {
    gc_CUipcMemHandle handle;
    uint64_t offset; /* of the buffer, in the allocation that the handle opens */
    int valid;
};

/* The driver exports only whole allocations, and neither managed memory nor that of a pool. */
static struct exported export(const struct gc_registered_buffer *region)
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

static void import_all(struct imports *imports, const struct exported *all, int ranks)
{
    imports->count = ranks;
    for (int rank = 1; rank < ranks; rank++)
        if (!all[rank].valid || gc_cuda.cuIpcOpenMemHandle(&imports->bases[rank], all[rank].handle,
                                                           GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != GC_CUDA_SUCCESS)
            imports->bases[rank] = 0;
}

static void attach(struct gc_registered_buffer *region, const struct gc_team *team)
{
    const size_t table_bytes = (size_t)team->size * sizeof(gc_CUdeviceptr);
    const struct exported mine = team->rank > 0 ? export(region) : (struct exported){0};
    struct exported *all = gc_team_gather(team, &mine, sizeof mine);
    struct imports *imports = gc_team_calloc(team, sizeof *imports + table_bytes);

    if (all && imports) {
        if (team->rank == 0)
            import_all(imports, all, team->size);
        gc_team_broadcast(team, imports->bases, table_bytes, 0);
        if (imports->bases[team->rank])
            region->remote_base = imports->bases[team->rank] + mine.offset;
    }
    region->is_exported = mine.valid;
    region->attachment = imports;
    free(all);
}

static void detach(struct gc_registered_buffer *region)
{
    struct imports *imports = region->attachment;

    for (int rank = 0; rank < imports->count; rank++)
        GC_CU_RELEASE(region->gpu, cuIpcCloseMemHandle, imports->bases[rank]);
    free(imports);
}

const struct gc_buffer_sharing gc_same_gpu_sharing = {attach, detach};
