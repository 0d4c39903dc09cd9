/* The CUDA driver, which is loaded when the first table needs it. */
#include <dlfcn.h>

#include "bench/messages/messages.h"
#include "runtime/cuda/api.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDevicePrimaryCtxRetain) X(cuCtxSetCurrent) X(cuMemAlloc) \
    X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuStreamSynchronize) X(cuModuleLoadData) \
    X(cuModuleGetFunction) X(cuLaunchKernel)
/* clang-format on */

static struct {
#define X(name) gc_##name##_fn *name; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_FUNCTIONS(X)
#undef X
    gc_CUfunction copy_face;
} driver;

/* A block for each row, and a thread for each column. */
static const char copy_face_ptx[] =
    ".version 6.0\n"
    ".target sm_70\n"
    ".address_size 64\n"
    ".visible .entry bench_copy_face(.param .u64 to, .param .u64 from, .param .u64 to_row, .param .u64 to_column,\n"
    "                                .param .u64 from_row, .param .u64 from_column, .param .u64 edge)\n"
    "{\n"
    "    .reg .pred %inside;\n"
    "    .reg .u32 %index;\n"
    "    .reg .u64 %row, %column, %to, %from, %step, %edge, %value;\n"
    "    mov.u32 %index, %ctaid.x;\n"
    "    cvt.u64.u32 %row, %index;\n"
    "    mov.u32 %index, %tid.x;\n"
    "    cvt.u64.u32 %column, %index;\n"
    "    ld.param.u64 %to, [to];\n"
    "    ld.param.u64 %step, [to_row];\n"
    "    mad.lo.u64 %to, %row, %step, %to;\n"
    "    ld.param.u64 %step, [to_column];\n"
    "    mad.lo.u64 %to, %column, %step, %to;\n"
    "    ld.param.u64 %from, [from];\n"
    "    ld.param.u64 %step, [from_row];\n"
    "    mad.lo.u64 %from, %row, %step, %from;\n"
    "    ld.param.u64 %step, [from_column];\n"
    "    mad.lo.u64 %from, %column, %step, %from;\n"
    "    ld.param.u64 %edge, [edge];\n"
    "    setp.lt.u64 %inside, %column, %edge;\n"
    "    @%inside ld.global.u64 %value, [%from];\n"
    "    @%inside st.global.u64 [%to], %value;\n"
    "    ret;\n"
    "}\n";

static void check(int result, const char *function)
{
    const char *text = NULL;

    if (result == 0)
        return;
    driver.cuGetErrorString(result, &text);
    fail("%s failed: %s (%d)", function, text ? text : "unknown error", result);
}

#define CALL(function, ...) check(driver.function(__VA_ARGS__), #function)

static void load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    int (*look_up)(const char *, void **, int, uint64_t);

    if (!library)
        fail("%s. Without a GPU, choose host-messages or host-collectives.", dlerror());
    *(void **)&look_up = dlsym(library, "cuGetProcAddress");
#define X(name)                                                                                         \
    if (!look_up || look_up(#name, (void **)&driver.name, GC_##name##_VERSION, 0) != 0 || !driver.name) \
        fail("the CUDA driver lacks " #name ". Update it.");
    DRIVER_FUNCTIONS(X)
#undef X
}

bool gpu_is_loaded(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL;
}

void gpu_open(void)
{
    gc_CUcontext context;
    gc_CUmodule module;
    int devices;

    if (driver.copy_face)
        return;
    load_driver();
    CALL(cuInit, 0);
    CALL(cuDeviceGetCount, &devices);
    CALL(cuDevicePrimaryCtxRetain, &context, rank % devices);
    CALL(cuCtxSetCurrent, context);
    CALL(cuModuleLoadData, &module, copy_face_ptx);
    CALL(cuModuleGetFunction, &driver.copy_face, module, "bench_copy_face");
}

void *gpu_allocate(size_t bytes)
{
    gc_CUdeviceptr address = 0;

    CALL(cuMemAlloc, &address, bytes);
    return (void *)(uintptr_t)address;
}

void *gpu_allocate_pinned(size_t bytes)
{
    void *memory = NULL;

    CALL(cuMemHostAlloc, &memory, bytes, 0);
    return memory;
}

void gpu_free(void *memory)
{
    CALL(cuMemFree, (uintptr_t)memory);
}

void gpu_free_pinned(void *memory)
{
    CALL(cuMemFreeHost, memory);
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    CALL(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, bytes, NULL);
}

void gpu_copy_face(struct face to, struct face from, size_t edge)
{
    void *parameters[] = {&to.start, &from.start, &to.row, &to.column, &from.row, &from.column, &edge};

    CALL(cuLaunchKernel, driver.copy_face, (unsigned)edge, 1, 1, (unsigned)edge, 1, 1, 0, NULL, parameters, NULL);
}

void gpu_wait(void)
{
    CALL(cuStreamSynchronize, NULL);
}
