#include "bindings/mpi/shared_block.h"

#include <dlfcn.h>
#include <string.h>

#include "runtime/cuda/api.h"

enum {
    LEAST_BYTES = 4 << 20, /* a multiple of the driver's granularity */
    OUR_SHARE = 16,        /* a process's blocks take at most this fraction of the GPU's memory */
    SPARE_SHARE = 4,       /* and leave this fraction free */
};

/* X(name, the suffix of its symbol) */
/* clang-format off */
#define FUNCTIONS(X) \
    X(cuDeviceGetUuid, "_v2") \
    X(cuMemAddressFree, "") \
    X(cuMemAddressReserve, "") \
    X(cuMemCreate, "") \
    X(cuMemExportToShareableHandle, "") \
    X(cuMemGetInfo, "_v2") \
    X(cuMemImportFromShareableHandle, "") \
    X(cuMemMap, "") \
    X(cuMemRelease, "") \
    X(cuMemSetAccess, "") \
    X(cuMemUnmap, "")
/* clang-format on */

static struct {
#define X(name, suffix) gc_##name##_fn *name; /* NOLINT(bugprone-macro-parentheses) */
    FUNCTIONS(X)
#undef X
} driver;

static size_t bytes_created;

bool gm_shared_blocks_identify(int device, uint64_t uuid[static 2])
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    bool whole = library != NULL;
    gc_CUuuid found;

#define X(name, suffix) whole = whole && (*(void **)&driver.name = dlsym(library, #name suffix)) != NULL;
    FUNCTIONS(X)
#undef X
    if (!whole || driver.cuDeviceGetUuid(&found, device) != 0)
        return false;
    memcpy(uuid, &found, sizeof found);
    return true;
}

static bool map_at(gc_CUdeviceptr address, int device, size_t bytes, gc_CUmemGenericAllocationHandle handle)
{
    const gc_CUmemAccessDesc access = {{GC_CU_MEM_LOCATION_TYPE_DEVICE, device}, GC_CU_MEM_ACCESS_FLAGS_PROT_READWRITE};

    if (driver.cuMemMap(address, bytes, 0, handle, 0) != 0)
        return false;
    if (driver.cuMemSetAccess(address, bytes, &access, 1) == 0)
        return true;
    driver.cuMemUnmap(address, bytes);
    return false;
}

static bool map(struct gm_shared_block *block, int device, size_t bytes, gc_CUmemGenericAllocationHandle handle)
{
    gc_CUdeviceptr address;

    if (driver.cuMemAddressReserve(&address, bytes, 0, 0, 0) != 0)
        return false;
    if (!map_at(address, device, bytes, handle)) {
        driver.cuMemAddressFree(address, bytes);
        return false;
    }
    *block = (struct gm_shared_block){(char *)(uintptr_t)address, .bytes = bytes};
    return true;
}

/* At most a quarter more, so that a message that grows seldom needs a new block. */
static size_t round_up(size_t bytes)
{
    size_t step = LEAST_BYTES;

    while (8 * step < bytes)
        step *= 2;
    return (bytes + step - 1) / step * step;
}

static bool can_spare(size_t bytes, size_t replaced)
{
    size_t available, total;

    return driver.cuMemGetInfo(&available, &total) == 0 && bytes_created - replaced + bytes <= total / OUR_SHARE &&
           available >= bytes + total / SPARE_SHARE;
}

int gm_shared_block_create(struct gm_shared_block *block, int device, size_t bytes, const struct gm_shared_block *old)
{
    const gc_CUmemAllocationProp properties = {.type = GC_CU_MEM_ALLOCATION_TYPE_PINNED,
                                               .requestedHandleTypes = GC_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                               .location = {GC_CU_MEM_LOCATION_TYPE_DEVICE, device}};
    gc_CUmemGenericAllocationHandle handle;
    int fd = -1;

    bytes = round_up(bytes);
    if (!can_spare(bytes, old->bytes) || driver.cuMemCreate(&handle, bytes, &properties, 0) != 0)
        return -1;
    if (map(block, device, bytes, handle)) {
        block->is_ours = true;
        bytes_created += bytes;
        if (driver.cuMemExportToShareableHandle(&fd, handle, GC_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0) != 0)
            gm_shared_block_free(block);
    }
    driver.cuMemRelease(handle);
    return fd;
}

bool gm_shared_block_import(struct gm_shared_block *block, int device, size_t bytes, int fd)
{
    gc_CUmemGenericAllocationHandle handle;
    bool is_mapped;

    if (driver.cuMemImportFromShareableHandle(&handle, (void *)(uintptr_t)fd,
                                              GC_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) != 0)
        return false;
    is_mapped = map(block, device, bytes, handle);
    driver.cuMemRelease(handle);
    return is_mapped;
}

void gm_shared_block_free(struct gm_shared_block *block)
{
    if (!block->base)
        return;
    driver.cuMemUnmap((uintptr_t)block->base, block->bytes);
    driver.cuMemAddressFree((uintptr_t)block->base, block->bytes);
    bytes_created -= block->is_ours ? block->bytes : 0;
    *block = (struct gm_shared_block){0};
}
