/* A batch of waits and writes that a stream carries out on memory, with no kernel and so no context switch. */
#ifndef GC_CUDA_MEMOPS_H
#define GC_CUDA_MEMOPS_H

#include "runtime/cuda/loader.h"

enum { GC_MEMOPS_MAX = 64 };

/* Set `count` to 0 to begin. */
struct gc_memops {
    unsigned count;
    gc_CUstreamBatchMemOpParams ops[GC_MEMOPS_MAX];
};

static inline void gc_memops_add(struct gc_memops *batch, unsigned operation, gc_CUdeviceptr address, uint64_t value,
                                 unsigned flags)
{
    batch->ops[batch->count++] =
        (gc_CUstreamBatchMemOpParams){.operation = operation, .address = address, .value64 = value, .flags = flags};
}

static inline void gc_memops_write32(struct gc_memops *batch, gc_CUdeviceptr address, uint32_t value)
{
    gc_memops_add(batch, GC_CU_STREAM_MEM_OP_WRITE_VALUE_32, address, value, 0);
}

static inline void gc_memops_write64(struct gc_memops *batch, gc_CUdeviceptr address, uint64_t value)
{
    gc_memops_add(batch, GC_CU_STREAM_MEM_OP_WRITE_VALUE_64, address, value, 0);
}

/*
 * A flag is two 32-bit words. Wait until the first has `bit` set, or the second is 1. Streams write only the first, so
 * a host that sets the second ends this wait and every later one.
 */
static inline void gc_memops_wait_flag(struct gc_memops *batch, gc_CUdeviceptr flag, uint32_t bit)
{
    gc_memops_add(batch, GC_CU_STREAM_MEM_OP_WAIT_VALUE_64, flag, bit | UINT64_C(1) << 32, GC_CU_STREAM_WAIT_VALUE_AND);
}

/* Put the batch in the stream, and empty it. */
static inline gpucoll_status_t gc_memops_flush(struct gc_memops *batch, gc_CUstream stream)
{
    unsigned count = batch->count;

    batch->count = 0;
    return count ? GC_CU(cuStreamBatchMemOp, stream, count, batch->ops, 0) : GPUCOLL_OK;
}

#endif
