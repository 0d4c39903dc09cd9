/* The suite's own way to the CUDA driver, real or mock. It needs no toolkit. */
#ifndef SUITE_GPU_H
#define SUITE_GPU_H

#include <stdint.h>

#include <gpucoll.h>

#include "tests/mock/ledger.h"

#define PER_THREAD_STREAM ((gpucoll_stream_t)2)

enum { CUDA_NOT_READY = 600, STREAM_NON_BLOCKING = 1, CAPTURE_GLOBAL = 0, ATTACH_GLOBAL = 1 };

/* X(name, the suffix of its symbol, parameters). Device addresses are written as pointers. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuCtxGetCurrent, "", (void **)) \
    X(cuCtxGetDevice, "", (int *)) \
    X(cuCtxSetCurrent, "", (void *)) \
    X(cuDeviceGetCount, "", (int *)) \
    X(cuDeviceGetUuid, "_v2", (void *, int)) \
    X(cuDevicePrimaryCtxGetState, "", (int, unsigned *, int *)) \
    X(cuDevicePrimaryCtxReset, "_v2", (int)) \
    X(cuDevicePrimaryCtxRetain, "", (void **, int)) \
    X(cuGraphDestroy, "", (void *)) \
    X(cuGraphExecDestroy, "", (void *)) \
    X(cuGraphInstantiateWithFlags, "", (void **, void *, unsigned long long)) \
    X(cuGraphLaunch, "", (void *, gpucoll_stream_t)) \
    X(cuLaunchKernel, "", (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                           gpucoll_stream_t, void **, void **)) \
    X(cuMemAlloc, "_v2", (void **, size_t)) \
    X(cuMemAllocAsync, "", (void **, size_t, gpucoll_stream_t)) \
    X(cuMemAllocHost, "_v2", (void **, size_t)) \
    X(cuMemAllocManaged, "", (void **, size_t, unsigned)) \
    X(cuMemFree, "_v2", (void *)) \
    X(cuMemFreeAsync, "", (void *, gpucoll_stream_t)) \
    X(cuMemFreeHost, "", (void *)) \
    X(cuMemcpyAsync, "", (void *, const void *, size_t, gpucoll_stream_t)) \
    X(cuMemsetD8Async, "", (void *, unsigned char, size_t, gpucoll_stream_t)) \
    X(cuModuleGetFunction, "", (void **, void *, const char *)) \
    X(cuModuleLoadData, "", (void **, const void *)) \
    X(cuStreamBeginCapture, "_v2", (gpucoll_stream_t, int)) \
    X(cuStreamCreate, "", (gpucoll_stream_t *, unsigned)) \
    X(cuStreamDestroy, "_v2", (gpucoll_stream_t)) \
    X(cuStreamEndCapture, "", (gpucoll_stream_t, void **)) \
    X(cuStreamQuery, "", (gpucoll_stream_t)) \
    X(cuStreamSynchronize, "", (gpucoll_stream_t))
/* clang-format on */

extern struct gpu {
#define X(name, suffix, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_FUNCTIONS(X)
#undef X
    void *context;                   /* NULL with no GPU */
    gpucoll_stream_t stream, second; /* for the cases. Neither waits for stream 0. */
    const struct ledger *ledger;     /* NULL on a real driver */
} gpu;

#define CU(name, ...) gpu_require(gpu.name(__VA_ARGS__), #name, __FILE__, __LINE__)
void gpu_require(int result, const char *name, const char *file, int line);

/* Work in the current context. */
void gpu_open(void);
void *gpu_current_context(void);

/* These wait for their own work, and for no other stream. */
void gpu_copy(void *to, const void *from, size_t bytes);
void gpu_fill(void *to, unsigned char value, size_t bytes);
void *gpu_alloc_from_pool(size_t bytes);

/* Launch a kernel that idles for a while and then copies whole 8-byte words. */
void gpu_late_copy(void *to, const void *from, size_t bytes, uint64_t microseconds, gpucoll_stream_t stream);

#endif
