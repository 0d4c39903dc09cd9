/* Mapping registered buffers into the ranks whose kernels can then use them where they lie. */
#include <stdlib.h>

#include "collectives/backends/ipc/ipc.h"
#include "runtime/memory/buffer_index.h"

struct imports {
    gc_CUdeviceptr table;               /* see gc_ipc_bases_on_peers() */
    gc_CUdeviceptr bases[GC_IPC_RANKS]; /* the allocations that this rank has opened; 0 for one that it could not */
};

struct exported {
    gc_CUipcMemHandle handle;
    uint64_t offset; /* of the buffer, in the allocation that the handle opens */
    int valid;
};

/* The driver exports only whole allocations, and no managed memory, nor that of a pool or of NCCL's. */
static struct exported export(const struct gc_registered_buffer *region)
{
    int attributes[] = {GC_CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, GC_CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                        GC_CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    const gc_CUdeviceptr address = gc_address(region->base);
    gc_CUdeviceptr start = address;
    struct exported mine = {0};
    const bool is_plain = !region->borrowed && !region->allocator;
    unsigned capable = is_plain;
    size_t size = region->bytes;
    void *values[] = {&capable, &start, &size};

    if (!is_plain &&
        (!region->bytes || gc_cuda.cuPointerGetAttributes(3, attributes, values, address) != GC_CUDA_SUCCESS))
        return mine;
    mine.offset = address - start;
    mine.valid = capable && region->bytes <= size - mine.offset &&
                 gc_cuda.cuIpcGetMemHandle(&mine.handle, start) == GC_CUDA_SUCCESS;
    return mine;
}

static void import_all(struct imports *imports, const struct exported *all, const struct gc_team *team)
{
    for (int rank = 0; rank < team->size; rank++)
        if (rank == team->rank || !all[rank].valid ||
            gc_cuda.cuIpcOpenMemHandle(&imports->bases[rank], all[rank].handle,
                                       GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) != GC_CUDA_SUCCESS)
            imports->bases[rank] = 0;
}

/* Collective: fill `table` with the address of this rank's buffer, at `offset` in its allocation, on every rank. */
static void find_on_peers(const struct imports *imports, const struct gc_team *team, uint64_t offset,
                          gc_CUdeviceptr *table)
{
    gc_CUdeviceptr *all = gc_team_gather(team, imports->bases, (size_t)team->size * sizeof *all);

    for (int rank = 0; all && rank < team->size; rank++) {
        const gc_CUdeviceptr base = all[rank * team->size + team->rank];

        table[rank] = base ? base + offset : 0;
    }
    free(all);
}

/* Ranks must agree on whether a call needs copies, so a buffer that one of them cannot reach gets no table. */
static void write_table(struct imports *imports, const gc_CUdeviceptr *table, int ranks)
{
    const size_t bytes = (size_t)ranks * sizeof *table;

    for (int rank = 0; rank < ranks; rank++)
        if (!table[rank])
            return;
    if (gc_gpu_alloc(&imports->table, bytes, 0) == GPUCOLL_OK && gc_gpu_write(imports->table, table, bytes)) {
        gc_cuda.cuMemFree(imports->table);
        imports->table = 0;
    }
}

/* Ranks that take turns on a GPU leave all the work to the first. */
static void attach(struct gc_registered_buffer *region, const struct gc_team *team)
{
    const bool all_import = gc_team_all(team, team->gpu->has_mps || region->sharing->scope == GC_SAME_HOST);
    const struct exported mine = all_import || team->rank > 0 ? export(region) : (struct exported){0};
    struct exported *all = team->size <= GC_IPC_RANKS ? gc_team_gather(team, &mine, sizeof mine) : NULL;
    struct imports *imports = gc_team_calloc(team, sizeof *imports);
    gc_CUdeviceptr table[GC_IPC_RANKS] = {0};

    if (all && imports) {
        if (all_import || team->rank == 0)
            import_all(imports, all, team);
        find_on_peers(imports, team, mine.offset, table);
        region->remote_base = table[0];
        table[team->rank] = gc_address(region->base);
        if (all_import)
            write_table(imports, table, team->size);
    }
    region->is_exported = mine.valid;
    region->attachment = imports;
    free(all);
}

static void detach(struct gc_registered_buffer *region)
{
    struct imports *imports = region->attachment;

    for (int rank = 0; rank < GC_IPC_RANKS; rank++)
        GC_CU_RELEASE(region->gpu, cuIpcCloseMemHandle, imports->bases[rank]);
    GC_CU_RELEASE(region->gpu, cuMemFree, imports->table);
    free(imports);
}

gc_CUdeviceptr gc_ipc_bases_on_peers(const struct gc_registered_buffer *region)
{
    const struct imports *imports = region->attachment;

    return imports ? imports->table : 0;
}

const struct gc_buffer_sharing gc_same_gpu_sharing = {GC_SAME_GPU, attach, detach};
const struct gc_buffer_sharing gc_same_host_sharing = {GC_SAME_HOST, attach, detach};
