#include "bench/common/gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>

#include "bench/common/job.h"
#include "runtime/cuda/api.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuGetErrorString) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetPCIBusId) X(cuMemAlloc) X(cuMemFree) \
    X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) \
    X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuLaunchKernel) X(cuStreamBeginCapture) \
    X(cuStreamEndCapture) X(cuGraphInstantiateWithFlags) X(cuGraphDestroy) X(cuGraphLaunch) X(cuGraphExecDestroy) \
    X(cuMemGetInfo) X(cuStreamQuery) X(cuEventCreate) X(cuEventRecord) X(cuEventElapsedTime) \
    X(cuEventDestroy)
/* clang-format on */

static struct {
#define X(name) gc_##name##_fn *name; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_FUNCTIONS(X)
#undef X
} driver;

static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static _Thread_local gc_CUmodule module;
static _Thread_local gc_CUfunction delay;
static _Thread_local gc_CUstream stream;

/* An old ISA, so that every driver that gpucoll supports can compile it. */
static const char delay_ptx[] = ".version 6.0\n"
                                ".target sm_70\n"
                                ".address_size 64\n"
                                ".visible .entry bench_delay(.param .u64 nanoseconds)\n"
                                "{\n"
                                "    .reg .pred %more;\n"
                                "    .reg .u64 %length, %start, %passed;\n"
                                "    ld.param.u64 %length, [nanoseconds];\n"
                                "    mov.u64 %start, %globaltimer;\n"
                                "AGAIN:\n"
                                "    mov.u64 %passed, %globaltimer;\n"
                                "    sub.u64 %passed, %passed, %start;\n"
                                "    setp.lt.u64 %more, %passed, %length;\n"
                                "    @%more bra AGAIN;\n"
                                "    ret;\n"
                                "}\n";

static void check(int result, const char *function)
{
    if (result == 0)
        return;
    const char *text = NULL;
    driver.cuGetErrorString(result, &text);
    bench_fail("%s failed: %s (%d)", function, text ? text : "unknown error", result);
}

#define CALL(function, ...) check(driver.function(__VA_ARGS__), #function)

static void *find(void *library, const char *name, int version)
{
    int (*look_up)(const char *, void **, int, uint64_t) = NULL;
    void *function = NULL;
    *(void **)&look_up = dlsym(library, "cuGetProcAddress");
    if (!look_up || look_up(name, &function, version, 0) != 0 || !function)
        bench_fail("the CUDA driver lacks %s. Update the driver, or use --host.", name);
    return function;
}

static void load(void)
{
    const char *path = NULL;
    bench_check(gpucoll_library("cuda", &path, NULL));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library)
        bench_fail("%s", dlerror());
#define X(name) *(void **)&driver.name = find(library, #name, GC_##name##_VERSION);
    DRIVER_FUNCTIONS(X)
#undef X
}

void bench_gpu_open(void)
{
    pthread_once(&loaded, load);
    CALL(cuModuleLoadData, &module, delay_ptx);
    CALL(cuModuleGetFunction, &delay, module, "bench_delay");
    CALL(cuStreamCreate, &stream, GC_CU_STREAM_NON_BLOCKING);
    bench_job.stream = stream;

    /* A kernel's first launch may wait for all streams, so it must not come while one of them waits for a peer. */
    bench_gpu_delay(0);
    bench_gpu_wait();
}

void bench_gpu_close(void)
{
    CALL(cuStreamDestroy, stream);
    CALL(cuModuleUnload, module);
}

void bench_gpu_describe(int ordinal, char *name, int name_size, char *bus_id, int bus_id_size)
{
    int device = 0;
    CALL(cuDeviceGet, &device, ordinal);
    CALL(cuDeviceGetName, name, name_size, device);
    CALL(cuDeviceGetPCIBusId, bus_id, bus_id_size, device);
}

struct bench_gpu_memory bench_gpu_memory(void)
{
    struct bench_gpu_memory memory;
    CALL(cuMemGetInfo, &memory.free, &memory.total);
    return memory;
}

void *bench_gpu_alloc(size_t bytes)
{
    gc_CUdeviceptr address = 0;
    int result = driver.cuMemAlloc(&address, bytes);
    if (result == GC_CUDA_ERROR_OUT_OF_MEMORY)
        return NULL;
    check(result, "cuMemAlloc");
    return (void *)(uintptr_t)address;
}

void *bench_gpu_alloc_pinned(size_t bytes)
{
    void *memory = NULL;
    int result = driver.cuMemHostAlloc(&memory, bytes, 0);
    if (result == GC_CUDA_ERROR_OUT_OF_MEMORY)
        return NULL;
    check(result, "cuMemHostAlloc");
    return memory;
}

void bench_gpu_free(void *memory)
{
    CALL(cuMemFree, (uintptr_t)memory);
}

void bench_gpu_free_pinned(void *memory)
{
    CALL(cuMemFreeHost, memory);
}

void bench_gpu_copy(void *to, const void *from, size_t bytes)
{
    if (bytes > 0)
        CALL(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, bench_job.stream);
}

void bench_gpu_delay(uint64_t nanoseconds)
{
    void *parameters[] = {&nanoseconds};
    CALL(cuLaunchKernel, delay, 1, 1, 1, 1, 1, 1, 0, bench_job.stream, parameters, NULL);
}

void bench_gpu_wait(void)
{
    /* The driver spins, and a launcher may have bound all the ranks of this process to one core. */
    while (bench_job.has_siblings && driver.cuStreamQuery(bench_job.stream) == GC_CUDA_ERROR_NOT_READY)
        sched_yield();
    CALL(cuStreamSynchronize, bench_job.stream);
}

struct CUevent_st *bench_event_create(void)
{
    gc_CUevent event = NULL;
    CALL(cuEventCreate, &event, 0);
    return event;
}

void bench_event_record(struct CUevent_st *event)
{
    CALL(cuEventRecord, event, bench_job.stream);
}

void bench_event_destroy(struct CUevent_st *event)
{
    CALL(cuEventDestroy, event);
}

double bench_event_span(struct CUevent_st *start, struct CUevent_st *end)
{
    float milliseconds = 0;
    CALL(cuEventElapsedTime, &milliseconds, start, end);
    return 1000.0 * milliseconds;
}

void bench_graph_begin(void)
{
    CALL(cuStreamBeginCapture, bench_job.stream, GC_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

struct CUgraphExec_st *bench_graph_end(void)
{
    struct CUgraph_st *captured = NULL;
    struct CUgraphExec_st *graph = NULL;
    CALL(cuStreamEndCapture, bench_job.stream, &captured);
    CALL(cuGraphInstantiateWithFlags, &graph, captured, 0);
    CALL(cuGraphDestroy, captured);
    return graph;
}

void bench_graph_launch(struct CUgraphExec_st *graph)
{
    CALL(cuGraphLaunch, graph, bench_job.stream);
}

void bench_graph_destroy(struct CUgraphExec_st *graph)
{
    CALL(cuGraphExecDestroy, graph);
}
