/* This compiles if runtime/cuda/api.h agrees with the toolkit's headers. */
#include <cuda.h>
#include <cudaTypedefs.h>

#include "runtime/cuda/loader.h"
#include "tests/loaders/same_abi.hh"

/* What older headers call by another name, or lack. */
#if CUDA_VERSION < 12000
#define CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS_V2
#endif
#if CUDA_VERSION < 12030
#define CU_DEVICE_ATTRIBUTE_MPS_ENABLED GC_CU_DEVICE_ATTRIBUTE_MPS_ENABLED
#endif

GC_CUDA_CONSTANTS(SAME_CONSTANT)
GC_CUDA_START_ERRORS(SAME_CONSTANT)

PAIR(gc_CUuuid, CUuuid);
SAME_SIZE(gc_CUuuid, CUuuid);
PAIR(gc_CUipcMemHandle, CUipcMemHandle);
SAME_SIZE(gc_CUipcMemHandle, CUipcMemHandle);

PAIR(gc_CUDA_MEMCPY2D, CUDA_MEMCPY2D);
SAME_SIZE(gc_CUDA_MEMCPY2D, CUDA_MEMCPY2D);
#define COPY(field) SAME_FIELD(gc_CUDA_MEMCPY2D, field, CUDA_MEMCPY2D, field)
#define SIDE(side)          \
    COPY(side##XInBytes);   \
    COPY(side##Y);          \
    COPY(side##MemoryType); \
    COPY(side##Host);       \
    COPY(side##Device);     \
    COPY(side##Array);      \
    COPY(side##Pitch)
SIDE(src);
SIDE(dst);
COPY(WidthInBytes);
COPY(Height);

PAIR(gc_CUDA_KERNEL_NODE_PARAMS_v1, CUDA_KERNEL_NODE_PARAMS_v1);
SAME_SIZE(gc_CUDA_KERNEL_NODE_PARAMS_v1, CUDA_KERNEL_NODE_PARAMS_v1);
#define KERNEL_NODE(field) SAME_FIELD(gc_CUDA_KERNEL_NODE_PARAMS_v1, field, CUDA_KERNEL_NODE_PARAMS_v1, field)
KERNEL_NODE(func);
KERNEL_NODE(gridDimX);
KERNEL_NODE(blockDimX);
KERNEL_NODE(sharedMemBytes);
KERNEL_NODE(kernelParams);
KERNEL_NODE(extra);

PAIR(gc_CUmemAllocationProp, CUmemAllocationProp);
SAME_SIZE(gc_CUmemAllocationProp, CUmemAllocationProp);
SAME_FIELD(gc_CUmemAllocationProp, requestedHandleTypes, CUmemAllocationProp, requestedHandleTypes);
SAME_FIELD(gc_CUmemAllocationProp, location.id, CUmemAllocationProp, location.id);
PAIR(gc_CUmemAccessDesc, CUmemAccessDesc);
SAME_SIZE(gc_CUmemAccessDesc, CUmemAccessDesc);
SAME_FIELD(gc_CUmemAccessDesc, flags, CUmemAccessDesc, flags);

PAIR(gc_CUstreamBatchMemOpParams, CUstreamBatchMemOpParams);
SAME_SIZE(gc_CUstreamBatchMemOpParams, CUstreamBatchMemOpParams);
#define MEMOP(field)                                                                           \
    SAME_FIELD(gc_CUstreamBatchMemOpParams, field, CUstreamBatchMemOpParams, waitValue.field); \
    SAME_FIELD(gc_CUstreamBatchMemOpParams, field, CUstreamBatchMemOpParams, writeValue.field)
MEMOP(operation);
MEMOP(address);
MEMOP(value);
MEMOP(value64);
MEMOP(flags);
MEMOP(alias);

#define SAME_FUNCTION(name, version, parameters) \
    static_assert(same_abi<int(*) parameters, PFN_##name##_v##version>::value, #name);
#define IN_OLDEST_DRIVER(name, version, parameters) static_assert((version) <= GC_CUDA_OLDEST, #name);

GC_CUDA_FUNCTIONS(SAME_FUNCTION)
GC_CUDA_FUNCTIONS(IN_OLDEST_DRIVER)
GC_CUDA_CLIENT_FUNCTIONS(SAME_FUNCTION)
GC_CUDA_CLIENT_FUNCTIONS(IN_OLDEST_DRIVER)
SAME_FUNCTION(cuGetProcAddress, 11030, (const char *, void **, int, uint64_t))
#if CUDA_VERSION >= 12000
GC_CUDA_OPTIONAL_FUNCTIONS(SAME_FUNCTION)
#endif
