/* The client's way to the CUDA driver, real or mock. It needs no toolkit. */
#ifndef CLIENT_GPU_H
#define CLIENT_GPU_H

#include <stdbool.h>

#include "tests/nccl/api.h"

/* X(name, the suffix of its symbol, parameters). Device addresses are written as pointers. */
/* clang-format off */
#define DRIVER_FUNCTIONS(X) \
    X(cuCtxGetCurrent, "", (void **)) \
    X(cuCtxSetCurrent, "", (void *)) \
    X(cuDeviceGetAttribute, "", (int *, int, int)) \
    X(cuDevicePrimaryCtxRetain, "", (void **, int)) \
    X(cuGraphDestroy, "", (void *)) \
    X(cuGraphExecDestroy, "", (void *)) \
    X(cuGraphInstantiateWithFlags, "", (void **, void *, unsigned long long)) \
    X(cuGraphLaunch, "", (void *, cudaStream_t)) \
    X(cuInit, "", (unsigned)) \
    X(cuLaunchHostFunc, "", (cudaStream_t, void (*)(void *), void *)) \
    X(cuMemAlloc, "_v2", (void **, size_t)) \
    X(cuMemAllocHost, "_v2", (void **, size_t)) \
    X(cuMemFreeHost, "", (void *)) \
    X(cuMemFree, "_v2", (void *)) \
    X(cuMemGetInfo, "_v2", (size_t *, size_t *)) \
    X(cuMemcpyAsync, "", (void *, const void *, size_t, cudaStream_t)) \
    X(cuStreamBeginCapture, "_v2", (cudaStream_t, int)) \
    X(cuStreamCreate, "", (cudaStream_t *, unsigned)) \
    X(cuStreamEndCapture, "", (cudaStream_t, void **)) \
    X(cuStreamSynchronize, "", (cudaStream_t))
/* clang-format on */

extern struct cuda {
#define X(name, suffix, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    DRIVER_FUNCTIONS(X)
#undef X
    bool is_mock;
} cuda;

#define CU(name, ...) require_cuda(cuda.name(__VA_ARGS__), #name, __FILE__, __LINE__)
void require_cuda(int result, const char *name, const char *file, int line);

enum { FIRST_STREAM, SECOND_STREAM, LEGACY_STREAM, STREAMS };

/* What one rank has of a GPU. */
struct gpu {
    int device;
    void *context;
    cudaStream_t streams[STREAMS];
    char *arena;  /* taken once, since cuMemFree would wait for the streams of other ranks in the process */
    char *images; /* on the host and twice as large, kept because touching new pages would take most of the time */
    size_t used;
    int borrowers;
};

void load_cuda(void);
int device_of(int rank);
void *context_of(int device);
/* `sibling` lends its streams, unless it is NULL. */
void gpu_open(struct gpu *gpu, int device, const struct gpu *sibling);
void gpu_use(const struct gpu *gpu);

/* The arena is used again once all has been returned. */
char *gpu_borrow(struct gpu *gpu, size_t bytes);
void gpu_return(struct gpu *gpu);

#endif
