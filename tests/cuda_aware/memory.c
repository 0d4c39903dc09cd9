#include "tests/cuda_aware/memory.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { ATTACH_GLOBAL = 1, NON_BLOCKING = 1, CAPTURE_RELAXED = 2 };

const char *const memory_names[MEMORY_KINDS] = {"device", "malloc", "pinned", "managed"};
bool host_only;
static void *driver, *context, *stream;
static int device;

static void start_context(void)
{
    CU(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CU(cuCtxSetCurrent, (void *), context);
    CU(cuStreamCreate, (void **, unsigned), &stream, NON_BLOCKING);
}

void load_cuda(void)
{
    int devices = 0;

    if (host_only)
        return;
    if (driver) {
        if (stream)
            CU(cuCtxSetCurrent, (void *), context);
        else
            start_context();
        return;
    }
    driver = dlopen("libcuda.so.1", RTLD_LAZY);
    CHECK(driver);
    CU(cuInit, (unsigned), 0);
    CU(cuDeviceGetCount, (int *), &devices);
    CHECK(devices > 0);
    device = rank % devices;
    start_context();
}

void *cuda_function(const char *name)
{
    return dlsym(driver, name);
}

bool has_cuda(void)
{
    return driver != NULL;
}

void check_context(void)
{
    void *current = NULL;

    if (driver)
        CU(cuCtxGetCurrent, (void **), &current);
    CHECK(current == context);
}

void reset_device(void)
{
    if (host_only)
        return;
    CU(cuDevicePrimaryCtxReset_v2, (int), device);
    stream = NULL;
}

struct memory create_memory(size_t bytes, enum memory_kind kind)
{
    struct memory memory = {.bytes = bytes, .kind = host_only ? MALLOC : kind};

    if (memory.kind == DEVICE)
        CU(cuMemAlloc_v2, (char **, size_t), &memory.at, bytes);
    else if (memory.kind == PINNED)
        CU(cuMemAllocHost_v2, (char **, size_t), &memory.at, bytes);
    else if (memory.kind == MANAGED)
        CU(cuMemAllocManaged, (char **, size_t, unsigned), &memory.at, bytes, ATTACH_GLOBAL);
    else
        memory.at = allocate(bytes);
    return memory;
}

void free_memory(const struct memory *memory)
{
    if (memory->kind == MALLOC)
        free(memory->at);
    else if (memory->kind == PINNED)
        CU(cuMemFreeHost, (void *), memory->at);
    else
        CU(cuMemFree_v2, (void *), memory->at);
}

/* The stream waits for no other, so it shows data that is still on its way when MPI calls a request complete. */
static void copy(const struct memory *memory, void *to, const void *from)
{
    int mode = CAPTURE_RELAXED;

    if (memory->kind != DEVICE) {
        memcpy(to, from, memory->bytes);
        return;
    }
    CU(cuThreadExchangeStreamCaptureMode, (int *), &mode);
    CU(cuMemcpyAsync, (void *, const void *, size_t, void *), to, from, memory->bytes, stream);
    CU(cuStreamSynchronize, (void *), stream);
    CU(cuThreadExchangeStreamCaptureMode, (int *), &mode);
}

void write_memory(const struct memory *memory, const void *from)
{
    copy(memory, memory->at, from);
}

void read_memory(const struct memory *memory, void *to)
{
    copy(memory, to, memory->at);
}
