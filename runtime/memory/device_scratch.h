/* Device memory that grows with the calls that use it. What it outgrows is kept, since graphs may still use that. */
#ifndef GC_MEMORY_DEVICE_SCRATCH_H
#define GC_MEMORY_DEVICE_SCRATCH_H

#include "runtime/cuda/gpu.h"

/* Zeroed, it is empty. */
struct gc_device_scratch {
    gc_CUdeviceptr address;
    size_t bytes;
    struct gc_device_scratch *outgrown;
};

/* Move on to at least `bytes`, and to at least twice as much as before. It works during a capture, and never waits. */
gpucoll_status_t gc_device_scratch_grow(struct gc_device_scratch *scratch, size_t bytes);

void gc_device_scratch_close(struct gc_device_scratch *scratch, const struct gc_gpu *gpu);

#endif
