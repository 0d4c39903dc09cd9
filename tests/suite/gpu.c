#include "tests/suite/gpu.h"

#include <dlfcn.h>

#include "tests/suite/check.h"

enum { BLOCKS = 32, THREADS = 256 };

struct gpu gpu;
static gpucoll_stream_t own_stream;
static void *late_copy;

static const char ptx[] = ".version 6.0\n"
                          ".target sm_70\n"
                          ".address_size 64\n"
                          ".visible .entry suite_late_copy(.param .u64 to, .param .u64 from, .param .u64 bytes,\n"
                          "                                .param .u64 delay)\n"
                          "{\n"
                          "    .reg .pred %p;\n"
                          "    .reg .u32 %block, %width, %index;\n"
                          "    .reg .u64 %to, %from, %bytes, %end, %now, %at, %step, %address, %word;\n"
                          "    ld.param.u64 %to, [to];\n"
                          "    ld.param.u64 %from, [from];\n"
                          "    ld.param.u64 %bytes, [bytes];\n"
                          "    ld.param.u64 %end, [delay];\n"
                          "    mov.u64 %now, %globaltimer;\n"
                          "    add.u64 %end, %end, %now;\n"
                          "IDLE:\n"
                          "    mov.u64 %now, %globaltimer;\n"
                          "    setp.lt.u64 %p, %now, %end;\n"
                          "    @%p bra IDLE;\n"
                          "    mov.u32 %block, %ctaid.x;\n"
                          "    mov.u32 %width, %ntid.x;\n"
                          "    mov.u32 %index, %tid.x;\n"
                          "    mad.lo.u32 %index, %block, %width, %index;\n"
                          "    mul.wide.u32 %at, %index, 8;\n"
                          "    mov.u32 %block, %nctaid.x;\n"
                          "    mul.lo.u32 %width, %width, %block;\n"
                          "    mul.wide.u32 %step, %width, 8;\n"
                          "COPY:\n"
                          "    setp.ge.u64 %p, %at, %bytes;\n"
                          "    @%p ret;\n"
                          "    add.u64 %address, %from, %at;\n"
                          "    ld.volatile.u64 %word, [%address];\n"
                          "    add.u64 %address, %to, %at;\n"
                          "    st.u64 [%address], %word;\n"
                          "    add.u64 %at, %at, %step;\n"
                          "    bra COPY;\n"
                          "}\n";

void gpu_require(int result, const char *name, const char *file, int line)
{
    if (result != 0)
        give_up(file, line, "%s gives CUDA error %d", name, result);
}

static void *symbol(void *driver, const char *name)
{
    void *address = dlsym(driver, name);

    if (!address)
        GIVE_UP("the CUDA driver lacks %s", name);
    return address;
}

void gpu_open(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    void *module;

    if (!driver)
        GIVE_UP("the communicator has a GPU, but libcuda.so.1 is not loaded");
#define X(name, suffix, parameters) *(void **)&gpu.name = symbol(driver, #name suffix);
    DRIVER_FUNCTIONS(X)
#undef X
    gpu.ledger = dlsym(driver, "mock_ledger");
    gpu.context = gpu_current_context();
    if (!gpu.context)
        GIVE_UP("the communicator has a GPU, but no context is current");
    CU(cuStreamCreate, &gpu.stream, STREAM_NON_BLOCKING);
    CU(cuStreamCreate, &gpu.second, STREAM_NON_BLOCKING);
    CU(cuStreamCreate, &own_stream, STREAM_NON_BLOCKING);
    CU(cuModuleLoadData, &module, ptx);
    CU(cuModuleGetFunction, &late_copy, module, "suite_late_copy");
    /* A kernel's first launch may wait for the whole context. */
    gpu_late_copy(NULL, NULL, 0, 0, own_stream);
    CU(cuStreamSynchronize, own_stream);
}

void *gpu_current_context(void)
{
    void *context = NULL;

    if (gpu.cuCtxGetCurrent)
        CU(cuCtxGetCurrent, &context);
    return context;
}

void gpu_copy(void *to, const void *from, size_t bytes)
{
    CU(cuMemcpyAsync, to, from, bytes, own_stream);
    CU(cuStreamSynchronize, own_stream);
}

void gpu_fill(void *to, unsigned char value, size_t bytes)
{
    CU(cuMemsetD8Async, to, value, bytes, own_stream);
    CU(cuStreamSynchronize, own_stream);
}

void *gpu_alloc_from_pool(size_t bytes)
{
    void *buffer;

    CU(cuMemAllocAsync, &buffer, bytes, own_stream);
    CU(cuStreamSynchronize, own_stream);
    return buffer;
}

void gpu_late_copy(void *to, const void *from, size_t bytes, uint64_t microseconds, gpucoll_stream_t stream)
{
    uint64_t words[] = {(uintptr_t)to, (uintptr_t)from, bytes, microseconds * 1000};
    void *parameters[] = {&words[0], &words[1], &words[2], &words[3]};

    CU(cuLaunchKernel, late_copy, BLOCKS, 1, 1, THREADS, 1, 1, 0, stream, parameters, NULL);
}
