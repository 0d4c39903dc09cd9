/*
 * The mock driver: virtual memory management. An allocation is a memfd, and its handle is a descriptor of it, so it
 * lasts while any process has a handle, a descriptor or a mapping. A range of addresses takes one whole allocation.
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mock/cuda_memory.h"

enum { GRANULARITY = 2 << 20 };

struct range {
    struct range *next;
    struct block block; /* its bytes are NULL until it is mapped */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range *ranges;

static bool is_whole(size_t size)
{
    return size > 0 && size % GRANULARITY == 0;
}

static bool is_device(gc_CUmemLocation location)
{
    return location.type == GC_CU_MEM_LOCATION_TYPE_DEVICE && location.id == ordinal_of(current_gpu());
}

int cuMemCreate(gc_CUmemGenericAllocationHandle *handle, size_t size, const gc_CUmemAllocationProp *properties,
                unsigned long long flags)
{
    const int error = enter_context(__func__);
    int fd;

    if (error)
        return error;
    if (!is_whole(size) || flags || properties->type != GC_CU_MEM_ALLOCATION_TYPE_PINNED ||
        properties->requestedHandleTypes != GC_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR ||
        !is_device(properties->location))
        return misuse(INVALID_VALUE, "cuMemCreate of %zu bytes, with a bad size, flags or properties", size);
    fd = memfd_create("mock GPU", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0)
        crash("cannot make a file of %zu bytes", size);
    mock_ledger.acquisitions++;
    *handle = (unsigned)fd;
    return 0;
}

int cuMemRelease(gc_CUmemGenericAllocationHandle handle)
{
    return close((int)handle) == 0 ? 0 : misuse(INVALID_VALUE, "cuMemRelease of a bad handle");
}

static int duplicate(const char *function, int fd, unsigned type, int *copy)
{
    const int error = enter(function);

    if (error)
        return error;
    if (type != GC_CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR || (*copy = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return misuse(INVALID_VALUE, "%s of a bad handle or type", function);
    return 0;
}

int cuMemExportToShareableHandle(void *fd, gc_CUmemGenericAllocationHandle handle, unsigned type,
                                 unsigned long long flags)
{
    return flags ? misuse(INVALID_VALUE, "%s with flags", __func__) : duplicate(__func__, (int)handle, type, fd);
}

int cuMemImportFromShareableHandle(gc_CUmemGenericAllocationHandle *handle, void *fd, unsigned type)
{
    int copy = -1;
    const int error = duplicate(__func__, (int)(uintptr_t)fd, type, &copy);

    *handle = (unsigned)copy;
    return error;
}

int cuMemAddressReserve(gc_CUdeviceptr *address, size_t size, size_t alignment, gc_CUdeviceptr wanted,
                        unsigned long long flags)
{
    struct range *range;

    if (!is_whole(size) || alignment || wanted || flags)
        return misuse(INVALID_VALUE, "cuMemAddressReserve of %zu bytes, with a bad size or with options", size);
    *address = (uintptr_t)map_or_crash(size + GAP, PROT_NONE, -1);
    range = zeroed(sizeof *range);
    range->block = (struct block){.address = *address, .size = size, .kind = DEVICE, .origin = MAPPED, .fd = -1};
    pthread_mutex_lock(&lock);
    range->next = ranges;
    ranges = range;
    pthread_mutex_unlock(&lock);
    return 0;
}

/* NULL unless that is a whole range which is mapped or not, as `is_mapped` says. */
static struct range *find_range(gc_CUdeviceptr address, size_t size, bool is_mapped, bool removes)
{
    struct range **link = &ranges, *range;

    pthread_mutex_lock(&lock);
    while ((range = *link) != NULL &&
           (range->block.address != address || range->block.size != size || !range->block.bytes == is_mapped))
        link = &range->next;
    if (range && removes)
        *link = range->next;
    pthread_mutex_unlock(&lock);
    return range;
}

int cuMemAddressFree(gc_CUdeviceptr address, size_t size)
{
    struct range *range = find_range(address, size, false, true);

    if (!range)
        return misuse(INVALID_VALUE, "cuMemAddressFree of what is not a range, or is still mapped");
    munmap((void *)(uintptr_t)address, size + GAP);
    free(range);
    return 0;
}

int cuMemMap(gc_CUdeviceptr address, size_t size, size_t offset, gc_CUmemGenericAllocationHandle handle,
             unsigned long long flags)
{
    struct range *range = find_range(address, size, false, false);
    struct stat status;

    if (!range || offset || flags || fstat((int)handle, &status) != 0 || (size_t)status.st_size != size)
        return misuse(INVALID_VALUE, "cuMemMap of other than a whole allocation to a whole free range");
    range->block.bytes = map_or_crash(size, PROT_READ | PROT_WRITE, (int)handle);
    return 0;
}

/* Until this, no kernel or copy can reach the memory. */
int cuMemSetAccess(gc_CUdeviceptr address, size_t size, const gc_CUmemAccessDesc *access, size_t count)
{
    struct range *range = find_range(address, size, true, false);

    if (!range || count != 1 || access->flags != GC_CU_MEM_ACCESS_FLAGS_PROT_READWRITE || !is_device(access->location))
        return misuse(INVALID_VALUE, "cuMemSetAccess of what is not mapped, or with a bad description");
    range->block.gpu = current_gpu();
    attach_block(range->block);
    return 0;
}

int cuMemUnmap(gc_CUdeviceptr address, size_t size)
{
    struct range *range = find_range(address, size, true, false);

    if (!range)
        return misuse(INVALID_VALUE, "cuMemUnmap of what is not mapped");
    detach_block(address);
    munmap(range->block.bytes, size);
    range->block.bytes = NULL;
    return 0;
}
