#include "tests/nccl/gpu.h"

#include <dlfcn.h>
#include <sys/mman.h>

#include "tests/nccl/check.h"
#include "tests/nccl/job.h"

enum { ARENA = 320 << 20, ALIGNMENT = 4096, STREAM_NON_BLOCKING = 1 };

struct cuda cuda;

void require_cuda(int result, const char *name, const char *file, int line)
{
    if (result != 0)
        fail_at(file, line, "%s gives CUDA error %d", name, result);
}

static void *symbol(void *driver, const char *name)
{
    void *address = dlsym(driver, name);

    if (!address)
        FAIL("the CUDA driver lacks %s", name);
    return address;
}

void load_cuda(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);

    if (!driver)
        FAIL("%s", dlerror());
#define X(name, suffix, parameters) *(void **)&cuda.name = symbol(driver, #name suffix);
    DRIVER_FUNCTIONS(X)
#undef X
    cuda.is_mock = dlsym(driver, "mock_ledger") != NULL;
    CU(cuInit, 0);
}

int device_of(int rank)
{
    return rank * options.gpus / options.ranks;
}

void *context_of(int device)
{
    void *context;

    CU(cuDevicePrimaryCtxRetain, &context, device);
    return context;
}

void gpu_open(struct gpu *gpu, int device, const struct gpu *sibling)
{
    *gpu = (struct gpu){.device = device, .context = context_of(device)};
    gpu_use(gpu);
    CU(cuMemAlloc, (void **)&gpu->arena, ARENA);
    gpu->images = mmap(NULL, 2 * ARENA, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(gpu->images != MAP_FAILED);
    for (int i = FIRST_STREAM; i <= SECOND_STREAM; i++) {
        if (sibling)
            gpu->streams[i] = sibling->streams[i];
        else
            CU(cuStreamCreate, &gpu->streams[i], STREAM_NON_BLOCKING);
    }
}

void gpu_use(const struct gpu *gpu)
{
    CU(cuCtxSetCurrent, gpu->context);
}

char *gpu_borrow(struct gpu *gpu, size_t bytes)
{
    char *memory = gpu->arena + gpu->used;

    gpu->used += (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    gpu->borrowers++;
    CHECK(gpu->used <= ARENA);
    return memory;
}

void gpu_return(struct gpu *gpu)
{
    if (--gpu->borrowers == 0)
        gpu->used = 0;
}
