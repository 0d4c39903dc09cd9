/* The mock driver: entry points by name, devices and contexts. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/mock/cuda_driver.h"

enum { STACK_MAX = 32 };

struct CUctx_st {
    int gpu;
    int users;
    unsigned resets;
    bool stopped; /* by a reset, until it is retained again */
};

static struct CUctx_st contexts[GPUS_MAX]; /* by ordinal */
static int device_count;
static pid_t initialised_by;
static _Thread_local gc_CUcontext stack[STACK_MAX];
static _Thread_local int depth;
_Thread_local bool in_host_function;

int driver_version(void)
{
    return (int)number_from("MOCK_DRIVER_VERSION", 13000);
}

int current_gpu(void)
{
    return depth > 0 ? stack[depth - 1]->gpu : -1;
}

int ordinal_of(int gpu)
{
    for (int i = 0; i < device_count; i++)
        if (contexts[i].gpu == gpu)
            return i;
    return -1;
}

unsigned resets_of(int gpu)
{
    return contexts[ordinal_of(gpu)].resets;
}

void become_stream_thread(int gpu)
{
    stack[depth++] = &contexts[ordinal_of(gpu)];
}

enum link link_between(int gpu, int other)
{
    static const char *const names[] = {[SLOW_LINK] = "slow",
                                        [PCIE_LINK] = "pcie",
                                        [NO_LINK] = "none",
                                        [LOSING_LINK] = "loses",
                                        [CORRUPTING_LINK] = "corrupts"};
    const char *name = getenv("MOCK_LINK");
    const int last = gpu_count() - 1;

    if (!name || gpu == other || (gpu != last && other != last))
        return NVLINK;
    for (enum link link = SLOW_LINK; link < COUNT_OF(names); link++)
        if (strcmp(name, names[link]) == 0)
            return link;
    crash("MOCK_LINK cannot be %s", name);
}

int enter(const char *function)
{
    /* This error is how a library learns that the program has loaded CUDA and not yet started it. */
    if (!__atomic_load_n(&initialised_by, __ATOMIC_ACQUIRE) && strcmp(function, "cuPointerGetAttributes") == 0)
        return NOT_INITIALIZED;
    if (__atomic_load_n(&initialised_by, __ATOMIC_ACQUIRE) != getpid())
        return misuse(NOT_INITIALIZED, "%s before cuInit, or after a fork", function);
    if (in_host_function)
        return misuse(NOT_PERMITTED, "%s inside a host function", function);
    if (told_to_fail(function))
        return strstr(function, "Alloc") || strstr(function, "HostRegister") ? OUT_OF_MEMORY : UNKNOWN;
    return 0;
}

int enter_context(const char *function)
{
    int error = enter(function);

    if (!error && (depth == 0 || __atomic_load_n(&stack[depth - 1]->users, __ATOMIC_RELAXED) == 0))
        return misuse(INVALID_CONTEXT, "%s with no current context", function);
    return !error && stack[depth - 1]->stopped ? CONTEXT_IS_DESTROYED : error;
}

int enter_uncaptured(const char *function)
{
    int error = enter_context(function);

    return error ? error : check_no_capture(function);
}

static int enter_device(const char *function, int device)
{
    int error = enter(function);

    return !error && (device < 0 || device >= device_count) ? INVALID_DEVICE : error;
}

/* The GPU that an entry of CUDA_VISIBLE_DEVICES names, by its index or the start of its UUID, or -1. */
static int gpu_named(const char *entry, size_t length)
{
    int found = -1;

    if (length > 0 && strspn(entry, "0123456789") == length) {
        long index = strtol(entry, NULL, 10);

        return index < gpu_count() ? (int)index : -1;
    }
    for (int gpu = 0; gpu < gpu_count() && length > strlen("GPU-"); gpu++) {
        char uuid[UUID_TEXT];

        gpu_uuid_text(gpu, uuid);
        if (strncmp(uuid, entry, length) != 0)
            continue;
        if (found >= 0)
            return -1;
        found = gpu;
    }
    return found;
}

static void list_devices(void)
{
    const char *entry = getenv("CUDA_VISIBLE_DEVICES");

    for (int gpu = 0; !entry && gpu < gpu_count(); gpu++)
        contexts[device_count++].gpu = gpu;
    while (entry) {
        size_t length = strcspn(entry, ",");
        int gpu = gpu_named(entry, length);

        if (gpu < 0)
            break;
        if (ordinal_of(gpu) >= 0) { /* a repeat spoils the whole list */
            device_count = 0;
            break;
        }
        contexts[device_count++].gpu = gpu;
        entry = entry[length] ? entry + length + 1 : NULL;
    }
    if (device_count > 0)
        __atomic_store_n(&initialised_by, getpid(), __ATOMIC_RELEASE);
}

/* A real driver takes many ticks of the coarse clock to start, and the MPI interposer counts on one. */
static void start(void)
{
    struct timespec first, now;

    clock_gettime(CLOCK_MONOTONIC_COARSE, &first);
    do {
        sleep_ns(200000);
        clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    } while (now.tv_sec == first.tv_sec && now.tv_nsec == first.tv_nsec);
    list_devices();
}

int cuInit(unsigned flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    if (flags)
        return misuse(INVALID_VALUE, "cuInit takes no flags");
    if (told_to_fail(__func__))
        return UNKNOWN;
    pthread_once(&once, start);
    if (device_count == 0)
        return NO_DEVICE;
    return initialised_by == getpid() ? 0 : NOT_INITIALIZED;
}

int cuDriverGetVersion(int *version)
{
    *version = driver_version();
    return 0;
}

int cuGetErrorName(int error, const char **text)
{
#define X(name, value) {value, "CUDA_ERROR_" #name},
    static const struct {
        int value;
        const char *text;
    } names[] = {{0, "CUDA_SUCCESS"}, ERRORS(X)};
#undef X

    *text = NULL;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (names[i].value == error)
            *text = names[i].text;
    return *text ? 0 : INVALID_VALUE;
}

int cuGetErrorString(int error, const char **text)
{
    return cuGetErrorName(error, text);
}

/* Whether the real driver would hand out, at this version, a function with other parameters than ours. */
static bool signature_changed(const char *name, int version)
{
    return ((version < 11030 || version >= 12030) && strcmp(name, "cuStreamGetCaptureInfo") == 0) ||
           (version >= 12030 && strcmp(name, "cuGraphAddDependencies") == 0) ||
           (version >= 13000 && (strcmp(name, "cuCtxGetDevice") == 0 || strcmp(name, "cuCtxSynchronize") == 0));
}

EXPORT int cuGetProcAddress_v2(const char *name, void **address, int version, uint64_t flags, int *found)
{
#define X(name, version, parameters) {#name, version, (void *)(name)},
    static const struct {
        const char *name;
        int version;
        void *address;
    } functions[] = {ALL_FUNCTIONS(X)};
#undef X

    *address = NULL;
    if (version > driver_version() || flags > 1)
        return INVALID_VALUE;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcmp(functions[i].name, name) != 0)
            continue;
        if (signature_changed(name, version))
            return misuse(INVALID_VALUE, "%s has other parameters at version %d", name, version);
        if (version >= functions[i].version)
            *address = functions[i].address;
    }
    if (found)
        *found = *address ? 0 : 1;
    return 0;
}

EXPORT int cuGetProcAddress(const char *name, void **address, int version, uint64_t flags)
{
    return cuGetProcAddress_v2(name, address, version, flags, NULL);
}

int cuDeviceGetCount(int *count)
{
    int error = enter(__func__);

    *count = error ? 0 : device_count;
    return error;
}

int cuDeviceGet(int *device, int ordinal)
{
    int error = enter_device(__func__, ordinal);

    if (!error)
        *device = ordinal;
    return error;
}

int cuDeviceGetName(char *name, int size, int device)
{
    int error = enter_device(__func__, device);

    if (!error)
        snprintf(name, (size_t)size, GPU_NAME);
    return error;
}

int cuDeviceGetUuid(gc_CUuuid *uuid, int device)
{
    int error = enter_device(__func__, device);

    if (!error)
        gpu_uuid(contexts[device].gpu, (unsigned char *)uuid->bytes);
    return error;
}

int cuDeviceGetPCIBusId(char *id, int size, int device)
{
    int error = enter_device(__func__, device);

    if (!error)
        snprintf(id, (size_t)size, "0000:%02X:00.0", gpu_bus(contexts[device].gpu));
    return error;
}

int cuDeviceGetAttribute(int *value, int attribute, int device)
{
    enum { PCI_BUS_ID = 33, PCI_DEVICE_ID = 34, PCI_DOMAIN_ID = 50 };
    int error = enter_device(__func__, device);

    if (error)
        return error;
    switch (attribute) {
    case GC_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
        *value = 132;
        return 0;
    case GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        *value = (int)number_from("MOCK_CAPABILITY", 9);
        return 0;
    case GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    case PCI_DEVICE_ID:
    case PCI_DOMAIN_ID:
        *value = 0;
        return 0;
    case PCI_BUS_ID:
        *value = (int)gpu_bus(contexts[device].gpu);
        return 0;
    case GC_CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS:
        *value = 1;
        return 0;
    case GC_CU_DEVICE_ATTRIBUTE_MPS_ENABLED:
        *value = (int)number_from("MOCK_MPS", 0);
        return driver_version() >= 12030 ? 0 : INVALID_VALUE;
    default:
        return INVALID_VALUE;
    }
}

int cuDeviceGetP2PAttribute(int *value, int attribute, int from, int to)
{
    int error = enter_device(__func__, from);

    if (error || (error = enter_device(__func__, to)))
        return error;
    if (from == to)
        return misuse(INVALID_DEVICE, "cuDeviceGetP2PAttribute of a GPU and itself");

    const enum link link = link_between(contexts[from].gpu, contexts[to].gpu);

    switch (attribute) {
    case GC_CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK:
        *value = link == SLOW_LINK;
        return 0;
    case GC_CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED:
        *value = link != NO_LINK;
        return 0;
    case GC_CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED:
        *value = link != NO_LINK && link != PCIE_LINK;
        return 0;
    default:
        return misuse(INVALID_VALUE, "the mock lacks P2P attribute %d", attribute);
    }
}

int cuDevicePrimaryCtxRetain(gc_CUcontext *context, int device)
{
    int error = enter_device(__func__, device);

    if (error)
        return error;
    *context = &contexts[device];
    contexts[device].stopped = false;
    __atomic_add_fetch(&contexts[device].users, 1, __ATOMIC_RELAXED);
    return 0;
}

int cuDevicePrimaryCtxRelease(int device)
{
    int error = enter_device(__func__, device);

    if (!error && __atomic_sub_fetch(&contexts[device].users, 1, __ATOMIC_RELAXED) < 0)
        return misuse(INVALID_CONTEXT, "a primary context was released more often than retained");
    return error;
}

/* It stays current wherever it is, in the state in which the CUDA 11 runtime's cudaSetDevice leaves a new one. */
int cuDevicePrimaryCtxReset(int device)
{
    int error = enter_device(__func__, device);

    if (error)
        return error;
    destroy_streams_and_events(contexts[device].gpu);
    destroy_modules(contexts[device].gpu);
    destroy_memory(contexts[device].gpu);
    contexts[device].resets++;
    contexts[device].stopped = true;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    int error = enter_device(__func__, device);

    *flags = 0;
    *active = !error && !contexts[device].stopped && __atomic_load_n(&contexts[device].users, __ATOMIC_RELAXED) > 0;
    return error;
}

int cuCtxGetCurrent(gc_CUcontext *context)
{
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return initialised_by ? enter(__func__) : NOT_INITIALIZED;
}

int cuCtxSetCurrent(gc_CUcontext context)
{
    int error = enter(__func__);

    if (error)
        return error;
    if (depth > 0)
        depth--;
    if (context)
        stack[depth++] = context;
    return 0;
}

int cuCtxPushCurrent(gc_CUcontext context)
{
    int error = enter(__func__);

    if (error)
        return error;
    if (!context || depth == STACK_MAX)
        return misuse(INVALID_VALUE, "cuCtxPushCurrent of no context, or with no pop to match");
    stack[depth++] = context;
    return 0;
}

int cuCtxPopCurrent(gc_CUcontext *context)
{
    int error = depth > 0 ? enter(__func__) : enter_context(__func__);

    if (error)
        return error;
    depth--;
    if (context)
        *context = stack[depth];
    return 0;
}

int cuCtxGetId(gc_CUcontext context, unsigned long long *id)
{
    *id = 1 + (unsigned long long)context->resets * GPUS_MAX + (unsigned)context->gpu;
    return context->stopped ? GC_CUDA_ERROR_CONTEXT_IS_DESTROYED : enter(__func__);
}

int cuCtxGetDevice(int *device)
{
    int error = depth > 0 ? enter(__func__) : INVALID_CONTEXT;

    if (!error)
        *device = ordinal_of(current_gpu());
    return error;
}

int cuCtxGetStreamPriorityRange(int *least, int *greatest)
{
    if (least)
        *least = 0;
    if (greatest)
        *greatest = -5;
    return enter_context(__func__);
}

int cuCtxSynchronize(void)
{
    int error = enter_uncaptured(__func__);

    if (!error)
        drain_context();
    return error;
}

static int gpu_of(int ordinal)
{
    return contexts[ordinal].gpu;
}

static int push_device(int ordinal)
{
    gc_CUcontext context = NULL;
    int error = __atomic_load_n(&initialised_by, __ATOMIC_ACQUIRE) ? 0 : cuInit(0);

    if (error || ordinal < 0 || ordinal >= device_count || depth == STACK_MAX)
        return error ? error : INVALID_DEVICE;
    if (__atomic_load_n(&contexts[ordinal].users, __ATOMIC_RELAXED) == 0)
        cuDevicePrimaryCtxRetain(&context, ordinal);
    stack[depth++] = &contexts[ordinal];
    return 0;
}

static void pop_device(void)
{
    depth--;
}

EXPORT const struct services mock_services = {
    .current_gpu = current_gpu,
    .gpu_of = gpu_of,
    .ordinal_of = ordinal_of,
    .push_device = push_device,
    .pop_device = pop_device,
    .reach = reach,
    .launch = launch,
    .passed = passed,
    .follow = follow,
    .capture_of = capture_of,
    .when_graph_ends = when_graph_ends,
    .allocate = allocate_virtual,
    .free = free_virtual,
    .is_virtual = is_virtual,
    .check_no_capture = check_no_capture,
    .resets_of = resets_of,
};
