/*
 * The mock driver: memory.
 *
 * A device address lies in a mapping with no access, so the host faults on it. The bytes are in a memfd that is mapped
 * somewhere else, and that another process opens through /proc to import it. Registered host memory gets a device
 * address of its own in the same way, as it does on some real machines.
 */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/mock/cuda_memory.h"

#define CAPACITY ((size_t)8 << 30)

enum { LITTER = 1 << 18 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block *blocks;
static bool has_used_bad_link;
struct ledger mock_ledger;

static bool within(uint64_t address, uint64_t start, size_t size)
{
    return address - start < size;
}

struct block find_block(uint64_t address)
{
    struct block found = {0};

    pthread_mutex_lock(&lock);
    for (struct block *block = blocks; block && !found.size; block = block->next)
        if (within(address, block->address, block->size + (block->kind == DEVICE ? GAP : 0)) ||
            (block->origin == REGISTERED && within(address, (uintptr_t)block->bytes, block->size)))
            found = *block;
    pthread_mutex_unlock(&lock);
    return found;
}

static void *part_of(const struct block *block, uint64_t offset, size_t bytes)
{
    return offset < block->size && bytes <= block->size - offset ? block->bytes + offset : NULL;
}

void *reach(int gpu, uint64_t address, size_t bytes)
{
    struct block block = find_block(address);

    if (block.link == CORRUPTING_LINK)
        __atomic_store_n(&has_used_bad_link, true, __ATOMIC_RELAXED);
    return block.kind == DEVICE && block.gpu != gpu ? NULL : part_of(&block, address - block.address, bytes);
}

/* Which bytes crossed the link depends on the kernel's protocol. So the damage is done where a program looks. */
bool is_result_corrupt(void)
{
    static long results;

    return __atomic_exchange_n(&has_used_bad_link, false, __ATOMIC_RELAXED) &&
           __atomic_fetch_add(&results, 1, __ATOMIC_RELAXED) >= number_from("MOCK_LINK_AFTER", 0);
}

void *reach_or_crash(const char *what, uint64_t address, size_t bytes)
{
    void *memory = reach(current_gpu(), address, bytes);

    if (!memory)
        crash("%s uses %zu bytes at %#llx, which its GPU cannot reach", what, bytes, (unsigned long long)address);
    return memory;
}

void *reach_for_copy(uint64_t address, size_t bytes, enum memory_kind *kind)
{
    struct block block = find_block(address);

    *kind = block.kind;
    if (!block.size)
        return (void *)(uintptr_t)address;
    if (block.origin == REGISTERED && within(address, (uintptr_t)block.bytes, block.size))
        return part_of(&block, address - (uintptr_t)block.bytes, bytes);
    return part_of(&block, address - block.address, bytes);
}

static size_t bytes_in_use(int gpu)
{
    size_t total = 0;

    pthread_mutex_lock(&lock);
    for (struct block *block = blocks; block; block = block->next)
        if ((block->origin == ALLOCATED || block->origin == VIRTUAL) && block->gpu == gpu)
            total += block->size;
    pthread_mutex_unlock(&lock);
    return total;
}

void *map_or_crash(size_t size, int access, int fd)
{
    void *memory = mmap(NULL, size, access, fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        crash("cannot map %zu bytes", size);
    return memory;
}

static bool has_own_address(const struct block *block)
{
    return block->kind == DEVICE || block->origin == REGISTERED;
}

void attach_block(struct block block)
{
    struct block *kept = zeroed(sizeof *kept);

    *kept = block;
    pthread_mutex_lock(&lock);
    kept->next = blocks;
    blocks = kept;
    pthread_mutex_unlock(&lock);
}

uint64_t add_block(struct block block)
{
    block.gpu = current_gpu();
    block.address = (uintptr_t)(has_own_address(&block) ? map_or_crash(block.size + GAP, PROT_NONE, -1) : block.bytes);
    mock_ledger.acquisitions++;
    mock_ledger.bytes += block.origin == IMPORTED ? 0 : (long)block.size;
    attach_block(block);
    return block.address;
}

/* New memory is not zeroed. Littering all of a large block would take most of a test's time. */
static void litter(const struct block *block)
{
    const size_t bytes = block->size < LITTER ? block->size : LITTER;

    memset(block->bytes, 0xcd, bytes);
    memset(block->bytes + block->size - bytes, 0xcd, bytes);
}

static int create(const char *function, struct block block, gc_CUdeviceptr *address)
{
    const size_t size = block.size;

    block.fd = -1;
    if (size == 0)
        return misuse(INVALID_VALUE, "%s of 0 bytes", function);
    if (size > CAPACITY - bytes_in_use(current_gpu()))
        return OUT_OF_MEMORY;
    if (block.kind == DEVICE) {
        block.fd = memfd_create("mock GPU", MFD_CLOEXEC);
        if (block.fd < 0 || ftruncate(block.fd, (off_t)size) != 0)
            crash("cannot make a file of %zu bytes", size);
    }
    block.bytes = map_or_crash(size, PROT_READ | PROT_WRITE, block.fd);
    litter(&block);
    *address = add_block(block);
    return 0;
}

static int allocate(const char *function, enum memory_kind kind, enum origin origin, size_t size,
                    gc_CUdeviceptr *address)
{
    const int error = enter_uncaptured(function);

    return error ? error : create(function, (struct block){.size = size, .kind = kind, .origin = origin}, address);
}

static int dispose(struct block *block)
{
    int error = 0;

    mock_ledger.bytes -= block->origin == IMPORTED ? 0 : (long)block->size;
    if (has_own_address(block))
        munmap((void *)(uintptr_t)block->address, block->size + GAP);
    if (block->origin != REGISTERED)
        munmap(block->bytes, block->size);
    if (block->fd >= 0) {
        /* A process that still has it mapped now faults, where a real GPU might do anything. */
        error = ftruncate(block->fd, 0) == 0 ? 0 : UNKNOWN;
        close(block->fd);
    }
    free(block);
    return error;
}

void destroy_memory(int gpu)
{
    pthread_mutex_lock(&lock);
    for (struct block **link = &blocks, *block; (block = *link) != NULL;) {
        if (block->gpu == gpu && block->origin != MAPPED) {
            *link = block->next;
            dispose(block);
        } else {
            link = &block->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

static struct block *take(enum origin origin, uint64_t address)
{
    struct block **link = &blocks;
    struct block *block = NULL;

    pthread_mutex_lock(&lock);
    while (*link && (origin == REGISTERED ? (uintptr_t)(*link)->bytes : (*link)->address) != address)
        link = &(*link)->next;
    if (*link && (*link)->origin == origin) {
        block = *link;
        *link = block->next;
    }
    pthread_mutex_unlock(&lock);
    return block;
}

void detach_block(uint64_t address)
{
    free(take(MAPPED, address));
}

int release_block(const char *function, enum origin origin, uint64_t address)
{
    const int error = enter_uncaptured(function);

    if (error)
        return error;
    drain_context();

    struct block *block = take(origin, address);

    if (!block)
        return misuse(origin == REGISTERED ? HOST_MEMORY_NOT_REGISTERED : INVALID_VALUE,
                      "%s of %#llx, which starts no block of that kind", function, (unsigned long long)address);
    return dispose(block);
}

int cuMemAlloc(gc_CUdeviceptr *address, size_t size)
{
    return allocate(__func__, DEVICE, ALLOCATED, size, address);
}

int cuMemAllocManaged(gc_CUdeviceptr *address, size_t size, unsigned flags)
{
    if (flags != 1 && flags != 2)
        return misuse(INVALID_VALUE, "cuMemAllocManaged with flags %u", flags);
    return allocate(__func__, MANAGED, ALLOCATED, size, address);
}

int cuMemFree(gc_CUdeviceptr address)
{
    return address ? release_block(__func__, ALLOCATED, address) : 0;
}

int allocate_virtual(gc_CUdeviceptr *address, size_t size)
{
    return allocate("ncclMemAlloc", DEVICE, VIRTUAL, size, address);
}

/* Unlike cuMemFree, this waits for no stream. */
int free_virtual(gc_CUdeviceptr address)
{
    struct block *block = take(VIRTUAL, address);

    return block ? dispose(block) : misuse(INVALID_VALUE, "ncclMemFree of what ncclMemAlloc did not give");
}

bool is_virtual(gc_CUdeviceptr address)
{
    return find_block(address).origin == VIRTUAL;
}

/*
 * A pool's memory cannot be exported. It is littered when its stream reaches the allocation, and goes when a stream
 * reaches the free. In a graph the free only litters it again, and it goes with the graph.
 */
static void run_litter(const void *payload)
{
    const struct block block = find_block(*(const uint64_t *)payload);

    if (!block.size)
        crash("memory from a pool was freed before its stream had allocated it");
    litter(&block);
}

static void free_pooled(void *address)
{
    struct block *block = take(POOLED, (uintptr_t)address);

    if (block)
        dispose(block);
}

static void run_free(const void *payload)
{
    free_pooled((void *)(uintptr_t) * (const uint64_t *)payload);
}

static int enter_pool(const char *function, gc_CUstream stream, bool *captured)
{
    const int error = enter_context(function);

    *captured = !error && capture_of(stream);
    return error || *captured ? error : check_no_capture(function);
}

int cuMemAllocAsync(gc_CUdeviceptr *address, size_t size, gc_CUstream stream)
{
    struct block block = {.size = size, .kind = DEVICE, .origin = POOLED};
    int error = enter_pool(__func__, stream, &block.in_graph);

    if (error || (error = create(__func__, block, address)))
        return error;
    return enqueue(__func__, stream, (struct work){run_litter, address, sizeof *address}, NULL);
}

/* False unless this is the first free of such a block. */
static bool doom(uint64_t address, bool captured)
{
    struct block *block;

    pthread_mutex_lock(&lock);
    for (block = blocks; block && block->address != address;)
        block = block->next;

    const bool may = block && block->origin == POOLED && !block->doomed && (block->in_graph || !captured);

    if (may)
        block->doomed = true;
    pthread_mutex_unlock(&lock);
    return may;
}

int cuMemFreeAsync(gc_CUdeviceptr address, gc_CUstream stream)
{
    bool captured;
    const int error = enter_pool(__func__, stream, &captured);

    if (error)
        return error;
    if (!doom(address, captured))
        return misuse(INVALID_VALUE, "cuMemFreeAsync of %#llx, which starts no block of a pool%s",
                      (unsigned long long)address, captured ? " that a graph allocates" : "");
    when_graph_ends(stream, free_pooled, (void *)(uintptr_t)address);
    return enqueue(__func__, stream, (struct work){captured ? run_litter : run_free, &address, sizeof address}, NULL);
}

static int allocate_host(const char *function, void **memory, size_t size)
{
    gc_CUdeviceptr address = 0;
    int error = allocate(function, PINNED, HOST_ALLOCATED, size, &address);

    *memory = (void *)(uintptr_t)address;
    return error;
}

int cuMemAllocHost(void **memory, size_t size)
{
    return allocate_host(__func__, memory, size);
}

int cuMemHostAlloc(void **memory, size_t size, unsigned flags)
{
    return flags < 8 ? allocate_host(__func__, memory, size) : misuse(INVALID_VALUE, "cuMemHostAlloc: bad flags");
}

int cuMemFreeHost(void *memory)
{
    return memory ? release_block(__func__, HOST_ALLOCATED, (uintptr_t)memory) : 0;
}

int cuMemHostRegister(void *memory, size_t size, unsigned flags)
{
    int error = enter_uncaptured(__func__);

    if (error)
        return error;
    if (!memory || size == 0 || flags > 15)
        return misuse(INVALID_VALUE, "cuMemHostRegister of %zu bytes at %p, with flags %u", size, memory, flags);
    if (find_block((uintptr_t)memory).size || find_block((uintptr_t)memory + size - 1).size)
        return misuse(HOST_MEMORY_ALREADY_REGISTERED, "cuMemHostRegister of memory that the driver already knows");
    add_block((struct block){.bytes = memory, .size = size, .kind = PINNED, .origin = REGISTERED, .fd = -1});
    return 0;
}

int cuMemHostUnregister(void *memory)
{
    return release_block(__func__, REGISTERED, (uintptr_t)memory);
}

int cuMemHostGetDevicePointer(gc_CUdeviceptr *address, void *memory, unsigned flags)
{
    struct block block = find_block((uintptr_t)memory);
    int error = enter_context(__func__);

    if (error)
        return error;
    if (block.kind != PINNED || flags)
        return misuse(INVALID_VALUE, "cuMemHostGetDevicePointer of memory that is not pinned, or with flags");
    *address = block.address + ((uintptr_t)memory - (uintptr_t)block.bytes);
    return 0;
}

int cuDeviceTotalMem(size_t *total, int device)
{
    *total = CAPACITY;
    return cuDeviceGet(&device, device);
}

int cuMemGetInfo(size_t *available, size_t *total)
{
    *available = CAPACITY - bytes_in_use(current_gpu());
    *total = CAPACITY;
    return enter_context(__func__);
}

int cuMemGetAddressRange(gc_CUdeviceptr *start, size_t *size, gc_CUdeviceptr address)
{
    struct block block = find_block(address);
    int error = enter_context(__func__);

    if (start)
        *start = block.address;
    if (size)
        *size = block.size;
    return !error && !block.size ? NOT_FOUND : error;
}

static int describe(const struct block *block, int attribute, void *value)
{
    static const unsigned types[] = {
        [PINNED] = GC_CU_MEMORYTYPE_HOST, [MANAGED] = GC_CU_MEMORYTYPE_DEVICE, [DEVICE] = GC_CU_MEMORYTYPE_DEVICE};

    switch (attribute) {
    case GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)value = types[block->kind];
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = block->kind == MANAGED;
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        *(int *)value = block->size ? ordinal_of(block->gpu) : -2;
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        *(unsigned *)value = block->kind == DEVICE && block->origin == ALLOCATED;
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        *(void **)value = block->origin == POOLED ? (void *)&blocks : NULL;
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        *(gc_CUdeviceptr *)value = block->address;
        return 0;
    case GC_CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        *(size_t *)value = block->size;
        return 0;
    default:
        return misuse(INVALID_VALUE, "the mock lacks pointer attribute %d", attribute);
    }
}

int cuPointerGetAttributes(unsigned count, int *attributes, void **values, gc_CUdeviceptr address)
{
    struct block block = find_block(address);
    int error = enter(__func__);

    if (block.in_graph) /* the driver knows it only while the graph runs */
        block = (struct block){0};
    for (unsigned i = 0; i < count && !error; i++)
        error = describe(&block, attributes[i], values[i]);
    return error;
}
