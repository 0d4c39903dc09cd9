/* Checks that a buffer is the right kind of memory, and remembers those that were: asking costs as much as a call. */
#ifndef GC_CUDA_POINTER_CACHE_H
#define GC_CUDA_POINTER_CACHE_H

#include "runtime/cuda/gpu.h"

enum { GC_POINTER_SET_BITS = 5 };

/* Zeroed, it knows nothing. */
struct gc_pointer_cache {
    const void *sets[GC_SPACE_COUNT][1 << GC_POINTER_SET_BITS][2]; /* the newer first */
    bool takes_any_mapped; /* as NCCL does, a stream also takes pinned memory and that of other GPUs */
};

static inline enum gc_space gc_space_of_stream(gpucoll_stream_t stream)
{
    return stream == GPUCOLL_HOST ? GC_HOST : GC_DEVICE;
}

static inline const void **gc_pointer_cache_set(struct gc_pointer_cache *known, enum gc_space space, const void *buffer)
{
    return known->sets[space][(uint64_t)(uintptr_t)buffer * UINT64_C(0x9e3779b97f4a7c15) >> (64 - GC_POINTER_SET_BITS)];
}

gpucoll_status_t gc_pointer_cache_ask(struct gc_pointer_cache *known, const struct gc_gpu *gpu, gpucoll_stream_t stream,
                                      const void *buffer, const char *call, const char *argument);

/* GPUCOLL_ERR_ARGUMENT unless `buffer`, which is not NULL, suits `stream`. Managed memory suits all. */
static inline gpucoll_status_t gc_pointer_cache_check(struct gc_pointer_cache *known, const struct gc_gpu *gpu,
                                                      gpucoll_stream_t stream, const void *buffer, const char *call,
                                                      const char *argument)
{
    const void **set = gc_pointer_cache_set(known, gc_space_of_stream(stream), buffer);

    return set[0] == buffer || set[1] == buffer ? GPUCOLL_OK
                                                : gc_pointer_cache_ask(known, gpu, stream, buffer, call, argument);
}

#endif
