#include "runtime/cuda/gpu.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/base/host_info.h"

static int attribute(int device, int which)
{
    int value = 0;

    /* A driver that does not know the attribute does not have the feature. */
    return gc_cuda.cuDeviceGetAttribute(&value, which, device) == GC_CUDA_SUCCESS ? value : 0;
}

/* Drivers before 12.3 cannot say. They use MPS wherever they find its daemon's pipe. */
static bool has_mps(int device)
{
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    char path[PATH_MAX];
    struct stat file;
    int value = 0;

    if (gc_cuda.cuDeviceGetAttribute(&value, GC_CU_DEVICE_ATTRIBUTE_MPS_ENABLED, device) == GC_CUDA_SUCCESS)
        return value;
    snprintf(path, sizeof path, "%s/control", folder && *folder ? folder : "/tmp/nvidia-mps");
    return stat(path, &file) == 0 && (S_ISSOCK(file.st_mode) || S_ISFIFO(file.st_mode));
}

static gpucoll_status_t describe(struct gc_gpu *gpu, int device)
{
    const gpucoll_status_t status = GC_CU(cuDeviceGetUuid, &gpu->uuid, device);

    gpu->capability = 10 * attribute(device, GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                      attribute(device, GC_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    gpu->multiprocessors = attribute(device, GC_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    gpu->has_mps = has_mps(device);
    gpu->has_memops = attribute(device, GC_CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS);
    return status ? status : GC_CU(cuDeviceGetPCIBusId, gpu->bus_id, sizeof gpu->bus_id, device);
}

gpucoll_status_t gc_gpu_check_device(int device)
{
    if (device < 0)
        return GPUCOLL_OK;
    if (gc_cuda_load())
        return gc_fail(GPUCOLL_ERR_UNAVAILABLE, "cannot use device %d: %s", device, gpucoll_last_error());
    if (device >= gc_cuda.device_count)
        return gc_fail(GPUCOLL_ERR_ARGUMENT,
                       "device %d does not exist: this process sees %d.\n"
                       "Choose one from 0 to %d, in GPUCOLL_DEVICE or in the call that makes the communicator.",
                       device, gc_cuda.device_count, gc_cuda.device_count - 1);
    return GPUCOLL_OK;
}

/* The CUDA 11 runtime makes a primary context current before it has started it, and a reset leaves it so. */
static bool is_started(void)
{
    return gc_cuda.cuCtxGetStreamPriorityRange(&(int){0}, &(int){0}) != GC_CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

/* Returns the ordinal. `context` gets the thread's current one if that is on this GPU and started, and else NULL. */
static int pick(int device, int local_rank, gc_CUcontext *context)
{
    int current = -1;

    if (gc_cuda.cuCtxGetCurrent(context) != GC_CUDA_SUCCESS || !*context ||
        gc_cuda.cuCtxGetDevice(&current) != GC_CUDA_SUCCESS)
        current = -1;
    if (device < 0)
        device = current >= 0 ? current : local_rank % gc_cuda.device_count;
    if (device != current || !is_started())
        *context = NULL;
    return device;
}

/* A primary context is retained and never released: the program may go on using the one that we made current. */
static gpucoll_status_t adopt(struct gc_gpu *gpu, int ordinal, gc_CUcontext context)
{
    int device = 0;
    gpucoll_status_t status = GC_CU(cuDeviceGet, &device, ordinal);

    if (!status && !context)
        status = GC_CU(cuDevicePrimaryCtxRetain, &context, device);
    if (!status)
        status = GC_CU(cuCtxSetCurrent, context);
    if (!status)
        status = describe(gpu, device);
    if (status)
        return status;
    gpu->ordinal = ordinal;
    gpu->context = context;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_gpu_choose(struct gc_gpu *gpu, int device, int local_rank)
{
    const gpucoll_status_t status = gc_gpu_check_device(device);
    gc_CUcontext context = NULL;

    *gpu = (struct gc_gpu){.ordinal = -1};
    if (status || device == GPUCOLL_DEVICE_NONE)
        return status;
    if (gc_cuda_load()) {
        if (gc_cuda.broken && local_rank == 0)
            gc_log(GC_LOG_WARN, "running without the GPUs of %s: %s", gc_host_name(), gpucoll_last_error());
        return GPUCOLL_OK;
    }
    device = pick(device, local_rank, &context);
    return adopt(gpu, device, context);
}

gpucoll_status_t gc_gpu_visit(int device, int local_rank, gpucoll_status_t (*visitor)(const struct gc_gpu *))
{
    struct gc_gpu gpu = {0};
    bool retained = false, pushed = false;
    gpucoll_status_t status;
    int cu_device = 0;

    gpu.ordinal = pick(device, local_rank, &gpu.context);
    status = GC_CU(cuDeviceGet, &cu_device, gpu.ordinal);
    if (!status)
        status = describe(&gpu, cu_device);
    if (!status && !gpu.context) {
        status = GC_CU(cuDevicePrimaryCtxRetain, &gpu.context, cu_device);
        retained = !status;
    }
    if (!status)
        status = gc_gpu_enter(&gpu, &pushed);
    if (!status)
        status = visitor(&gpu);
    gc_gpu_leave(pushed);
    if (retained)
        gc_cuda.cuDevicePrimaryCtxRelease(cu_device);
    return status;
}

gpucoll_status_t gc_gpu_check_memops(const struct gc_gpu *gpu)
{
    if (gpu->has_memops)
        return GPUCOLL_OK;
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "the streams of GPU %s cannot wait on memory.\nUse NCCL, with one rank on each GPU.", gpu->bus_id);
}

/* One for each life of each context. They are never freed, so that no other memory is ever pinned in their place. */
struct anchor {
    gc_CUcontext context;
    struct anchor *next;
};

/* Any other failure says nothing of a reset, and shows in the next call. */
static bool is_pinned(const void *page)
{
    int attribute = GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, type = 0;
    const int result = gc_cuda.cuPointerGetAttributes(1, &attribute, (void *[]){&type}, gc_address(page));

    return result == GC_CUDA_SUCCESS ? type == GC_CU_MEMORYTYPE_HOST : result != GC_CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

static gpucoll_status_t add_anchor(gc_CUcontext context, struct anchor **list)
{
    struct anchor *anchor = aligned_alloc(gc_page_size(), gc_page_size());
    const gpucoll_status_t status =
        anchor ? GC_CU(cuMemHostRegister, anchor, gc_page_size(), 0) : gc_fail_errno(ENOMEM, "set up the GPU");

    if (status || !anchor) {
        free(anchor);
        return status;
    }
    *anchor = (struct anchor){context, *list};
    *list = anchor;
    return GPUCOLL_OK;
}

static gpucoll_status_t report_reset(const struct gc_gpu *gpu)
{
    return gc_fail(GPUCOLL_ERR_UNAVAILABLE,
                   "GPU %s was reset, which destroyed what the communicator had on it.\n"
                   "Call cudaDeviceReset last, or make a new communicator after it.",
                   gpu->bus_id);
}

gpucoll_status_t gc_gpu_anchor(struct gc_gpu *gpu)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct anchor *anchors;
    gpucoll_status_t status = GPUCOLL_OK;
    const struct anchor *found;

    if (gpu->anchor)
        return gc_gpu_was_reset(gpu) ? report_reset(gpu) : GPUCOLL_OK;
    if (!is_started() && (status = adopt(gpu, gpu->ordinal, NULL)) != GPUCOLL_OK)
        return status;
    pthread_mutex_lock(&lock);
    for (found = anchors; found && !(found->context == gpu->context && is_pinned(found));)
        found = found->next;
    if (!found && (status = add_anchor(gpu->context, &anchors)) == GPUCOLL_OK)
        found = anchors;
    pthread_mutex_unlock(&lock);
    gpu->anchor = found;
    if (gc_cuda.cuCtxGetId)
        gc_cuda.cuCtxGetId(gpu->context, &gpu->context_id);
    return status;
}

/* Every call asks, and the id takes a third of the time. */
bool gc_gpu_was_reset(const struct gc_gpu *gpu)
{
    unsigned long long id = 0;

    if (!gpu->anchor ||
        (gc_cuda.cuCtxGetId && gc_cuda.cuCtxGetId(gpu->context, &id) == GC_CUDA_SUCCESS && id == gpu->context_id))
        return false;
    return !is_pinned(gpu->anchor);
}

gpucoll_status_t gc_gpu_enter(const struct gc_gpu *gpu, bool *pushed)
{
    gc_CUcontext current = NULL;
    gpucoll_status_t status = gc_gpu_was_reset(gpu) ? report_reset(gpu) : GC_CU(cuCtxGetCurrent, &current);

    *pushed = false;
    if (status || current == gpu->context)
        return status;
    status = GC_CU(cuCtxPushCurrent, gpu->context);
    *pushed = !status;
    return status;
}

void gc_gpu_leave(bool pushed)
{
    gc_CUcontext ours;

    if (pushed)
        gc_cuda.cuCtxPopCurrent(&ours);
}

gpucoll_status_t gc_gpu_locate(const void *pointer, struct gc_residence *residence)
{
    int attributes[] = {GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, GC_CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        GC_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    int type = 0, managed = 0, ordinal = -1;
    void *values[] = {&type, &managed, &ordinal};
    gpucoll_status_t status = GC_CU(cuPointerGetAttributes, 3, attributes, values, gc_address(pointer));

    *residence =
        (struct gc_residence){type == GC_CU_MEMORYTYPE_DEVICE ? GC_DEVICE : GC_HOST, type != 0, managed != 0, ordinal};
    return status;
}

enum gc_allocation gc_gpu_allocation_of(const void *pointer)
{
    int attributes[] = {GC_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, GC_CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        GC_CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, GC_CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE};
    int type = 0, managed = 0, is_plain = 0;
    void *pool = NULL, *values[] = {&type, &managed, (void *)&pool, &is_plain};

    if (gc_cuda.cuPointerGetAttributes(4, attributes, values, gc_address(pointer)) != GC_CUDA_SUCCESS ||
        type != GC_CU_MEMORYTYPE_DEVICE || managed || pool)
        return GC_OTHER_ALLOCATION;
    return is_plain ? GC_PLAIN_ALLOCATION : GC_VIRTUAL_ALLOCATION;
}

gpucoll_status_t gc_gpu_capture(gc_CUstream stream, const char *function, bool *captured, uint64_t *id)
{
    int state = GC_CU_STREAM_CAPTURE_STATUS_NONE;
    const gpucoll_status_t status = GC_CU(cuStreamGetCaptureInfo, stream, &state, id, NULL, NULL, NULL);

    *captured = !status && state != GC_CU_STREAM_CAPTURE_STATUS_NONE;
    return status ? gc_fail(GPUCOLL_ERR_ARGUMENT, "%s: stream cannot be used: %s", function, gpucoll_last_error())
                  : GPUCOLL_OK;
}

static void release_graph(void *holds)
{
    atomic_fetch_sub((atomic_int *)holds, 1);
}

gpucoll_status_t gc_gpu_count_graph(gc_CUstream stream, atomic_int *holds)
{
    gc_CUuserObject object = NULL;
    gc_CUgraph graph = NULL;
    gpucoll_status_t status = GC_CU(cuStreamGetCaptureInfo, stream, &(int){0}, NULL, &graph, NULL, NULL);

    if (!status)
        status = GC_CU(cuUserObjectCreate, &object, holds, release_graph, 1, GC_CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
    if (status)
        return status;
    atomic_fetch_add(holds, 1);
    return GC_CU(cuGraphRetainUserObject, graph, object, 1, GC_CU_GRAPH_USER_OBJECT_MOVE);
}

int gc_gpu_ignore_captures(void)
{
    int mode = GC_CU_STREAM_CAPTURE_MODE_RELAXED;

    gc_cuda.cuThreadExchangeStreamCaptureMode(&mode);
    return mode;
}

void gc_gpu_heed_captures(int mode)
{
    gc_cuda.cuThreadExchangeStreamCaptureMode(&mode);
}

gpucoll_status_t gc_gpu_follow(gc_CUstream stream, gc_CUstream other, gc_CUevent event)
{
    const gpucoll_status_t status = GC_CU(cuEventRecord, event, other);

    return status ? status : GC_CU(cuStreamWaitEvent, stream, event, 0);
}

gpucoll_status_t gc_gpu_event(gc_CUevent *event)
{
    return GC_CU(cuEventCreate, event, GC_CU_EVENT_DISABLE_TIMING);
}

uint64_t gc_gpu_stream_id(gc_CUstream stream)
{
    unsigned long long id = (uintptr_t)stream;

    if (gc_cuda.cuStreamGetId)
        gc_cuda.cuStreamGetId(stream, &id);
    return id + 1;
}

gpucoll_status_t gc_gpu_stream(gc_CUstream *stream)
{
    int least, greatest;
    gpucoll_status_t status = GC_CU(cuCtxGetStreamPriorityRange, &least, &greatest);

    return status ? status : GC_CU(cuStreamCreateWithPriority, stream, GC_CU_STREAM_NON_BLOCKING, greatest);
}

/* On a stream of its own, so as not to wait for the program's work. */
gpucoll_status_t gc_gpu_write(gc_CUdeviceptr address, const void *from, size_t bytes)
{
    gc_CUstream stream;
    gpucoll_status_t status = gc_gpu_stream(&stream);

    if (status)
        return status;
    status = from ? GC_CU(cuMemcpyAsync, address, gc_address(from), bytes, stream)
                  : GC_CU(cuMemsetD8Async, address, 0, bytes, stream);
    if (!status)
        status = GC_CU(cuStreamSynchronize, stream);
    gc_cuda.cuStreamDestroy(stream);
    return status;
}

gpucoll_status_t gc_gpu_alloc(gc_CUdeviceptr *address, size_t bytes, size_t zeroed)
{
    gpucoll_status_t status = GC_CU(cuMemAlloc, address, bytes);

    if (!status && zeroed && (status = gc_gpu_write(*address, NULL, zeroed)) != GPUCOLL_OK)
        gc_cuda.cuMemFree(*address);
    if (status)
        *address = 0;
    return status;
}

gpucoll_status_t gc_gpu_pin(void *memory, size_t bytes, gc_CUdeviceptr *address)
{
    gpucoll_status_t status =
        GC_CU(cuMemHostRegister, memory, bytes, GC_CU_MEMHOSTREGISTER_PORTABLE | GC_CU_MEMHOSTREGISTER_DEVICEMAP);

    if (!status && (status = GC_CU(cuMemHostGetDevicePointer, address, memory, 0)) != GPUCOLL_OK)
        gc_cuda.cuMemHostUnregister(memory);
    if (status)
        *address = 0;
    return status;
}
