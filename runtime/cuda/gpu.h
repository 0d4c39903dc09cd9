/* A communicator's GPU: which one it is, its context, and small helpers over the driver. */
#ifndef GC_CUDA_GPU_H
#define GC_CUDA_GPU_H

#include <stdatomic.h>

#include "runtime/base/settings.h"
#include "runtime/cuda/loader.h"

enum gc_space { GC_HOST, GC_DEVICE, GC_SPACE_COUNT };

struct gc_gpu {
    int ordinal; /* -1 if there is none */
    gc_CUcontext context;
    gc_CUuuid uuid;
    int capability; /* 90 for 9.0 */
    int multiprocessors;
    int sharers; /* ranks that are known to use it */
    bool has_mps, has_memops;
    char bus_id[16];
    const void *anchor;            /* see gc_gpu_anchor() */
    unsigned long long context_id; /* when it was anchored */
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

/*
 * With the context current, before anything is made in it. cudaDeviceReset() destroys all that a context holds, and
 * hands the same handles and addresses out again. The anchor is a pinned page, which shows whether that has happened.
 */
gpucoll_status_t gc_gpu_anchor(struct gc_gpu *gpu);
bool gc_gpu_was_reset(const struct gc_gpu *gpu);

/* Give something back to the driver, unless a reset has taken it. */
#define GC_CU_RELEASE(gpu, function, handle) ((void)((handle) && !gc_gpu_was_reset(gpu) && gc_cuda.function(handle)))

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
    bool known, managed;
    int ordinal;
};

gpucoll_status_t gc_gpu_locate(const void *pointer, struct gc_residence *residence);

/* Where device memory comes from: cudaMalloc, the virtual memory API, or neither, as when it is managed or a pool's. */
enum gc_allocation { GC_OTHER_ALLOCATION, GC_PLAIN_ALLOCATION, GC_VIRTUAL_ALLOCATION };

enum gc_allocation gc_gpu_allocation_of(const void *pointer);

/* Whether `stream` is being captured into a graph, and the id of that capture. `function` is for the error. */
gpucoll_status_t gc_gpu_capture(gc_CUstream stream, const char *function, bool *captured, uint64_t *id);

/* Count the graph that `stream` is being captured into in `holds`, until it and all its instances are destroyed. */
gpucoll_status_t gc_gpu_count_graph(gc_CUstream stream, atomic_int *holds);

/* Let this thread make the calls that another stream's capture would forbid. Returns what the second takes. */
int gc_gpu_ignore_captures(void);
void gc_gpu_heed_captures(int mode);

/* Have `stream` wait for the work that is now in `other`. */
gpucoll_status_t gc_gpu_follow(gc_CUstream stream, gc_CUstream other, gc_CUevent event);

gpucoll_status_t gc_gpu_event(gc_CUevent *event);

/*
 * A number for `stream`, never 0. A handle may be reused, or mean a different stream on each thread, so equal numbers
 * prove that two streams are the same only where the driver has cuStreamGetId.
 */
uint64_t gc_gpu_stream_id(gc_CUstream stream);

/* A stream that does not wait for the legacy one, and whose kernels go before the program's. */
gpucoll_status_t gc_gpu_stream(gc_CUstream *stream);

/* Device memory, of which the first `zeroed` bytes are zero on return. */
gpucoll_status_t gc_gpu_alloc(gc_CUdeviceptr *address, size_t bytes, size_t zeroed);

/* Copy from the host, or write zeros if `from` is NULL, and wait for that alone. */
gpucoll_status_t gc_gpu_write(gc_CUdeviceptr address, const void *from, size_t bytes);

/* Pin whole pages, and find where the GPU sees them. `address` stays 0 on failure. */
gpucoll_status_t gc_gpu_pin(void *memory, size_t bytes, gc_CUdeviceptr *address);

#endif
