/* The mock driver: modules and launches. It knows each kernel by name, and runs it on the stream's thread. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/mock/cuda_driver.h"

#define GC_KERNELS_ON_HOST
#include "collectives/reduce/gpu/target.h"

/* The analyser cannot follow the loops that fill shared memory, and would take all of it for uninitialised. */
#ifdef __clang_analyzer__
#undef SHARED
#define SHARED static
#endif

#include "collectives/reduce/gpu/kernels.cu"

enum { PARAMETERS_MAX = 4096 };

struct kernel {
    const char *name;
    void (*run)(const void *parameters);
    size_t count, size; /* of its parameters, which are all of one size */
};

void *gc_host_kernel_memory(uint64_t address, size_t bytes)
{
    return reach_or_crash("a kernel", address, bytes);
}

void gc_host_kernel_pause(void)
{
    sleep_ns(20000);
}

#define X(name, tag)                               \
    static void run_##name(const void *parameters) \
    {                                              \
        name(*(const struct tag *)parameters);     \
    }
GC_KERNELS(X)
#undef X

static void run_bench_delay(const void *parameters)
{
    sleep_ns(*(const uint64_t *)parameters);
}

/* to, from, the bytes between rows and between columns of each, the length of an edge */
static void run_bench_copy_face(const void *parameters)
{
    const uint64_t *words = parameters;

    for (uint64_t row = 0; row < words[6]; row++)
        for (uint64_t column = 0; column < words[6]; column++)
            memcpy(gc_host_kernel_memory(words[0] + row * words[2] + column * words[3], sizeof(double)),
                   gc_host_kernel_memory(words[1] + row * words[4] + column * words[5], sizeof(double)),
                   sizeof(double));
}

/* to, from, bytes, nanoseconds */
static void run_suite_late_copy(const void *parameters)
{
    const uint64_t *words = parameters;

    sleep_ns(words[3]);
    if (words[2] > 0)
        memcpy(gc_host_kernel_memory(words[0], words[2]), gc_host_kernel_memory(words[1], words[2]), words[2]);
}

#define X(name, tag) {#name, run_##name, 1, sizeof(struct tag)},
static const struct kernel kernels[] = {{"bench_copy_face", run_bench_copy_face, 7, 8},
                                        {"bench_delay", run_bench_delay, 1, 8},
                                        {"suite_late_copy", run_suite_late_copy, 4, 8},
                                        GC_KERNELS(X)};
#undef X

struct CUfunc_st {
    const struct kernel *kernel; /* NULL once the module is unloaded */
    int gpu;
};

/* Never freed, so that a launch from a module that was unloaded is caught. */
struct CUmod_st {
    gc_CUmodule next;
    struct CUfunc_st functions[COUNT_OF(kernels)];
};

static gc_CUmodule modules;

/* PTX 7.8 came with CUDA 11.8, 8.0 with 12.0, and 9.0 with 13.0. */
static int check_ptx(const char *text)
{
    const char *version = strstr(text, ".version ");
    char *dot = NULL;

    if (!version)
        return misuse(INVALID_IMAGE, "cuModuleLoadData of neither PTX, a cubin nor a fatbin");

    long major = strtol(version + strlen(".version "), &dot, 10);

    return (major + 4) * 1000 + strtol(dot + 1, NULL, 10) * 10 > driver_version() ? UNSUPPORTED_PTX_VERSION : 0;
}

static bool has_entry(const char *ptx, const char *name)
{
    char entry[128];

    snprintf(entry, sizeof entry, ".entry %s(", name);
    return strstr(ptx, entry) != NULL;
}

int cuModuleLoadData(gc_CUmodule *result, const void *image)
{
    bool is_binary = memcmp(image,
                            "\x7f"
                            "ELF",
                            4) == 0 ||
                     memcmp(image, "\x50\xed\x55\xba", 4) == 0;
    int error = enter_uncaptured(__func__);

    if (error || (!is_binary && (error = check_ptx(image))))
        return error;

    gc_CUmodule module = zeroed(sizeof *module);

    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (is_binary || has_entry(image, kernels[i].name))
            module->functions[i] = (struct CUfunc_st){&kernels[i], current_gpu()};
    module->next = __atomic_exchange_n(&modules, module, __ATOMIC_RELAXED);
    mock_ledger.acquisitions++;
    *result = module;
    return 0;
}

int cuModuleUnload(gc_CUmodule module)
{
    int error = enter_uncaptured(__func__);
    bool is_loaded = false;

    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        is_loaded |= module->functions[i].kernel != NULL;
    if (!is_loaded)
        crash("cuModuleUnload of a module that does not exist");
    if (error)
        return error;
    drain_context();
    memset(module->functions, 0, sizeof module->functions);
    return 0;
}

void destroy_modules(int gpu)
{
    for (gc_CUmodule module = modules; module; module = module->next)
        for (size_t i = 0; i < COUNT_OF(kernels); i++)
            if (module->functions[i].gpu == gpu)
                module->functions[i].kernel = NULL;
}

int cuModuleGetFunction(gc_CUfunction *function, gc_CUmodule module, const char *name)
{
    int error = enter_context(__func__);

    if (error)
        return error;
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        if (module->functions[i].kernel && strcmp(kernels[i].name, name) == 0) {
            *function = &module->functions[i];
            return 0;
        }
    }
    return misuse(NOT_FOUND, "the module or the mock lacks the kernel %s", name);
}

int launch(const char *function, gc_CUstream stream, struct work work, struct mark *order)
{
    int error = enqueue(function, stream, work, order);
    int status = 0;

    if (error || !number_from("CUDA_LAUNCH_BLOCKING", 0))
        return error;
    error = cuStreamIsCapturing(stream, &status);
    return error || status ? error : synchronize(function, stream);
}

struct work work_of_node(const gc_CUDA_KERNEL_NODE_PARAMS_v1 *node)
{
    const struct kernel *kernel = node->func->kernel;

    if (!kernel || kernel->count != 1)
        crash("the mock's kernel nodes take a loaded kernel with one parameter");
    return (struct work){kernel->run, node->kernelParams[0], kernel->size};
}

int cuLaunchKernel(gc_CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared, gc_CUstream stream, void **parameters,
                   void **extra)
{
    uint64_t threads = (uint64_t)block_x * block_y * block_z;
    char values[PARAMETERS_MAX];
    int error = enter_context(__func__);

    if (error)
        return error;
    if (!function || !function->kernel || function->gpu != current_gpu())
        return misuse(INVALID_HANDLE, "cuLaunchKernel of a function that is not loaded in this context");

    const struct kernel *kernel = function->kernel;

    if (grid_x - 1 >= INT32_MAX || grid_y - 1 >= 65535 || grid_z - 1 >= 65535 || threads - 1 >= 1024 ||
        shared > 48 << 10 || !parameters || extra)
        return misuse(INVALID_VALUE, "%s is launched with a bad shape or parameters", kernel->name);
    for (size_t i = 0; i < kernel->count; i++)
        memcpy(values + i * kernel->size, parameters[i], kernel->size);
    return launch(__func__, stream, (struct work){kernel->run, values, kernel->count * kernel->size}, NULL);
}
