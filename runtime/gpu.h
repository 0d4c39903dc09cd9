/* A communicator's GPU: which one it is, its context, and small helpers over the driver. */
#ifndef GC_GPU_H
#define GC_GPU_H

#include "runtime/cuda_loader.h"
#include "runtime/settings.h"

enum gc_space { GC_HOST, GC_DEVICE, GC_SPACE_COUNT };

struct gc_gpu {
    int ordinal; /* -1 if there is none */
    gc_CUcontext context;
    gc_CUuuid uuid;
    int capability; /* 90 for 9.0 */
    int multiprocessors;
    bool has_mps, has_memops;
    char bus_id[16];
};

/*
 * Choose the GPU and make it current: the one that `device` names, else the thread's current one, else number
 * `local_rank` modulo those in sight. With none in sight and none named, the ordinal is -1.
 */
gpucoll_status_t gc_gpu_choose(struct gc_gpu *gpu, int device, int local_rank);

/* Fails if `device` is the ordinal of a GPU that this process cannot have. */
gpucoll_status_t gc_gpu_check_device(int device);

/* Call `visitor` in the context of the GPU that would be chosen, and leave no trace. That GPU must exist. */
gpucoll_status_t gc_gpu_visit(int device, int local_rank, gpucoll_status_t (*visitor)(const struct gc_gpu *));

/* GPUCOLL_ERR_UNAVAILABLE unless the GPU's streams can wait on memory. */
gpucoll_status_t gc_gpu_check_memops(const struct gc_gpu *gpu);

/* Make the GPU's context current if it is not. gc_gpu_leave() takes what this left in `pushed`. */
gpucoll_status_t gc_gpu_enter(const struct gc_gpu *gpu, bool *pushed);
void gc_gpu_leave(bool pushed);

static inline gc_CUdeviceptr gc_address(const void *pointer)
{
    return (uintptr_t)pointer;
}

static inline void *gc_pointer(gc_CUdeviceptr address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

/* What the driver knows of a pointer. Pinned memory counts as the host's. */
struct gc_residence {
    enum gc_space space;
    bool managed;
    int ordinal;
};

gpucoll_status_t gc_gpu_locate(const void *pointer, struct gc_residence *residence);

/* Whether `stream` is being captured into a graph, and the id of that capture. `function` is for the error. */
gpucoll_status_t gc_gpu_capture(gc_CUstream stream, const char *function, bool *captured, uint64_t *id);

/* A stream that does not wait for the legacy one, and whose kernels go before the program's. */
gpucoll_status_t gc_gpu_stream(gc_CUstream *stream);

/* Device memory, of which the first `zeroed` bytes are zero on return. */
gpucoll_status_t gc_gpu_alloc(gc_CUdeviceptr *address, size_t bytes, size_t zeroed);

/* Copy from the host, or write zeros if `from` is NULL, and wait for that alone. */
gpucoll_status_t gc_gpu_write(gc_CUdeviceptr address, const void *from, size_t bytes);

/* Pin whole pages, and find where the GPU sees them. `address` stays 0 on failure. */
gpucoll_status_t gc_gpu_pin(void *memory, size_t bytes, gc_CUdeviceptr *address);

#endif
