/* The CUDA driver, loaded at run time. */
#ifndef GC_CUDA_LOADER_H
#define GC_CUDA_LOADER_H

#include <stdbool.h>

#include "gpucoll.h"
#include "runtime/cuda/api.h"

enum { GC_CUDA_OLDEST = 11080 };

/* The ways in which cuInit fails that have a remedy of their own. */
#define GC_CUDA_START_ERRORS(X)               \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)          \
    X(CUDA_ERROR_SYSTEM_NOT_READY, 802)       \
    X(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803) \
    X(CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804)

#define X(name, value) GC_##name = (value),
enum { GC_CUDA_START_ERRORS(X) };
#undef X

struct gc_cuda {
#define X(name, version, parameters) int(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    GC_CUDA_FUNCTIONS(X)
    GC_CUDA_OPTIONAL_FUNCTIONS(X)
#undef X
    const char *path;      /* NULL if no real driver was found */
    int version;           /* 12040 for 12.4; 0 if no real driver was found */
    char version_text[16]; /* "12.4" */
    int device_count;
    bool broken; /* there is a driver, and it failed for another reason than having no GPU: worth a warning */
};

/* Filled by gc_cuda_load(), and constant from then on. */
extern struct gc_cuda gc_cuda;

/*
 * Load and initialise the driver, once in a process, from any thread, in silence. Without a usable driver and a GPU,
 * every call gives GPUCOLL_ERR_UNAVAILABLE with the reason and the remedy.
 */
gpucoll_status_t gc_cuda_load(void);

/* The newest CUDA that the driver supports, or 0 with no real driver. It loads the driver, and does not start it. */
int gc_cuda_driver_version(void);

/* Set this thread's error for the failed driver call `what`: GPUCOLL_ERR_MEMORY or GPUCOLL_ERR_SYSTEM. */
gpucoll_status_t gc_cuda_fail(int result, const char *what);

static inline gpucoll_status_t gc_cuda_check(int result, const char *what)
{
    return result == GC_CUDA_SUCCESS ? GPUCOLL_OK : gc_cuda_fail(result, what);
}

/* Call a driver function, and evaluate to a status. */
#define GC_CU(function, ...) gc_cuda_check(gc_cuda.function(__VA_ARGS__), #function)

#endif
