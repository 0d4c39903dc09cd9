/*
 * The part of the CUDA driver's interface that we use, declared here so that the build needs no toolkit.
 * Each name is the driver's with a GC_ or gc_ prefix, so that a test can set these beside the real header.
 *
 * The benchmark and the bindings include this too, so it holds only declarations and includes nothing of ours.
 */
#ifndef GC_CUDA_API_H
#define GC_CUDA_API_H

#include <stddef.h>
#include <stdint.h>

typedef unsigned long long gc_CUdeviceptr;
typedef unsigned long long gc_CUmemGenericAllocationHandle;
typedef struct CUctx_st *gc_CUcontext;
typedef struct CUstream_st *gc_CUstream;
typedef struct CUevent_st *gc_CUevent;
typedef struct CUmod_st *gc_CUmodule;
typedef struct CUfunc_st *gc_CUfunction;
typedef struct CUgraph_st *gc_CUgraph;
typedef struct CUgraphExec_st *gc_CUgraphExec;
typedef struct CUgraphNode_st *gc_CUgraphNode;
typedef struct CUuserObject_st *gc_CUuserObject;

#define GC_CU_STREAM_PER_THREAD ((gc_CUstream)2)

#define GC_CUDA_CONSTANTS(X)                                  \
    X(CUDA_SUCCESS, 0)                                        \
    X(CUDA_ERROR_INVALID_VALUE, 1)                            \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                            \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                            \
    X(CUDA_ERROR_NO_DEVICE, 100)                              \
    X(CUDA_ERROR_NOT_READY, 600)                              \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                   \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)           \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)       \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)       \
    X(CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 122) \
    X(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 133)                   \
    X(CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK, 1)            \
    X(CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED, 2)            \
    X(CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED, 3)     \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                    \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                     \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                 \
    X(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, 10)    \
    X(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)              \
    X(CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                    \
    X(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)                \
    X(CU_MEMORYTYPE_HOST, 1)                                  \
    X(CU_MEMORYTYPE_DEVICE, 2)                                \
    X(CU_MEMORYTYPE_UNIFIED, 4)                               \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                         \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                        \
    X(CU_MEM_ACCESS_FLAGS_PROT_READWRITE, 3)                  \
    X(CU_MEM_ALLOCATION_TYPE_PINNED, 1)                       \
    X(CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 1)            \
    X(CU_MEM_LOCATION_TYPE_DEVICE, 1)                         \
    X(CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                  \
    X(CU_STREAM_NON_BLOCKING, 1)                              \
    X(CU_EVENT_DISABLE_TIMING, 2)                             \
    X(CU_EVENT_WAIT_EXTERNAL, 1)                              \
    X(CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                   \
    X(CU_GRAPH_USER_OBJECT_MOVE, 1)                           \
    X(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                 \
    X(CU_STREAM_CAPTURE_MODE_RELAXED, 2)                      \
    X(CU_STREAM_CAPTURE_STATUS_NONE, 0)                       \
    X(CU_STREAM_MEM_OP_WAIT_VALUE_32, 1)                      \
    X(CU_STREAM_MEM_OP_WRITE_VALUE_32, 2)                     \
    X(CU_STREAM_MEM_OP_WAIT_VALUE_64, 4)                      \
    X(CU_STREAM_MEM_OP_WRITE_VALUE_64, 5)                     \
    X(CU_STREAM_WAIT_VALUE_GEQ, 0)                            \
    X(CU_STREAM_WAIT_VALUE_AND, 2)

#define X(name, value) GC_##name = (value),
enum { GC_CUDA_CONSTANTS(X) };
#undef X

typedef struct {
    char bytes[16];
} gc_CUuuid;

typedef struct {
    char reserved[64];
} gc_CUipcMemHandle;

typedef struct {
    size_t srcXInBytes, srcY;
    unsigned srcMemoryType;
    const void *srcHost;
    gc_CUdeviceptr srcDevice;
    void *srcArray;
    size_t srcPitch;
    size_t dstXInBytes, dstY;
    unsigned dstMemoryType;
    void *dstHost;
    gc_CUdeviceptr dstDevice;
    void *dstArray;
    size_t dstPitch;
    size_t WidthInBytes, Height;
} gc_CUDA_MEMCPY2D;

typedef struct {
    gc_CUfunction func;
    unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
    void **kernelParams, **extra;
} gc_CUDA_KERNEL_NODE_PARAMS_v1;

typedef struct {
    unsigned type;
    int id;
} gc_CUmemLocation;

typedef struct {
    unsigned type, requestedHandleTypes;
    gc_CUmemLocation location;
    void *win32HandleMetaData;
    unsigned char allocFlags[8];
} gc_CUmemAllocationProp;

typedef struct {
    gc_CUmemLocation location;
    unsigned flags;
} gc_CUmemAccessDesc;

/* The driver's is a union, whose wait and write members both have this layout. */
typedef struct {
    unsigned operation;
    gc_CUdeviceptr address;
    union {
        uint32_t value;
        uint64_t value64;
    };
    unsigned flags;
    gc_CUdeviceptr alias;
    uint64_t pad;
} gc_CUstreamBatchMemOpParams;

/*
 * X(name, version, parameters). Each returns a CUresult. A name's signature changes from one CUDA version to another,
 * so each is asked for at the version whose signature stands here.
 */
/* clang-format off */
#define GC_CUDA_FUNCTIONS(X) \
    X(cuInit, 2000, (unsigned)) \
    X(cuDriverGetVersion, 2020, (int *)) \
    X(cuGetErrorString, 6000, (int, const char **)) \
    X(cuDeviceGetCount, 2000, (int *)) \
    X(cuDeviceGet, 2000, (int *, int)) \
    X(cuDeviceGetName, 2000, (char *, int, int)) \
    X(cuDeviceGetUuid, 11040, (gc_CUuuid *, int)) \
    X(cuDeviceGetPCIBusId, 4010, (char *, int, int)) \
    X(cuDeviceGetAttribute, 2000, (int *, int, int)) \
    X(cuDeviceGetP2PAttribute, 8000, (int *, int, int, int)) \
    X(cuDevicePrimaryCtxGetState, 7000, (int, unsigned *, int *)) \
    X(cuDevicePrimaryCtxRetain, 7000, (gc_CUcontext *, int)) \
    X(cuDevicePrimaryCtxRelease, 11000, (int)) \
    X(cuCtxGetCurrent, 4000, (gc_CUcontext *)) \
    X(cuCtxSetCurrent, 4000, (gc_CUcontext)) \
    X(cuCtxPushCurrent, 4000, (gc_CUcontext)) \
    X(cuCtxPopCurrent, 4000, (gc_CUcontext *)) \
    X(cuCtxGetDevice, 2000, (int *)) \
    X(cuCtxSynchronize, 2000, (void)) \
    X(cuCtxGetStreamPriorityRange, 5050, (int *, int *)) \
    X(cuMemAlloc, 3020, (gc_CUdeviceptr *, size_t)) \
    X(cuMemFree, 3020, (gc_CUdeviceptr)) \
    X(cuMemHostRegister, 6050, (void *, size_t, unsigned)) \
    X(cuMemHostUnregister, 4000, (void *)) \
    X(cuMemHostGetDevicePointer, 3020, (gc_CUdeviceptr *, void *, unsigned)) \
    X(cuMemcpyAsync, 4000, (gc_CUdeviceptr, gc_CUdeviceptr, size_t, gc_CUstream)) \
    X(cuMemcpy2DAsync, 3020, (const gc_CUDA_MEMCPY2D *, gc_CUstream)) \
    X(cuMemsetD8Async, 3020, (gc_CUdeviceptr, unsigned char, size_t, gc_CUstream)) \
    X(cuPointerGetAttributes, 7000, (unsigned, int *, void **, gc_CUdeviceptr)) \
    X(cuIpcGetMemHandle, 4010, (gc_CUipcMemHandle *, gc_CUdeviceptr)) \
    X(cuIpcOpenMemHandle, 11000, (gc_CUdeviceptr *, gc_CUipcMemHandle, unsigned)) \
    X(cuIpcCloseMemHandle, 4010, (gc_CUdeviceptr)) \
    X(cuStreamCreateWithPriority, 5050, (gc_CUstream *, unsigned, int)) \
    X(cuStreamDestroy, 4000, (gc_CUstream)) \
    X(cuStreamQuery, 2000, (gc_CUstream)) \
    X(cuStreamSynchronize, 2000, (gc_CUstream)) \
    X(cuStreamWaitEvent, 3020, (gc_CUstream, gc_CUevent, unsigned)) \
    X(cuStreamGetCaptureInfo, 11030, (gc_CUstream, int *, uint64_t *, gc_CUgraph *, const gc_CUgraphNode **, \
                                      size_t *)) \
    X(cuThreadExchangeStreamCaptureMode, 10010, (int *)) \
    X(cuStreamBeginCapture, 10010, (gc_CUstream, int)) \
    X(cuStreamEndCapture, 10000, (gc_CUstream, gc_CUgraph *)) \
    X(cuGraphDestroy, 10000, (gc_CUgraph)) \
    X(cuGraphAddEventRecordNode, 11010, (gc_CUgraphNode *, gc_CUgraph, const gc_CUgraphNode *, size_t, gc_CUevent)) \
    X(cuGraphAddKernelNode, 10000, (gc_CUgraphNode *, gc_CUgraph, const gc_CUgraphNode *, size_t, \
                                    const gc_CUDA_KERNEL_NODE_PARAMS_v1 *)) \
    X(cuGraphKernelNodeSetParams, 10000, (gc_CUgraphNode, const gc_CUDA_KERNEL_NODE_PARAMS_v1 *)) \
    X(cuGraphAddDependencies, 10000, (gc_CUgraph, const gc_CUgraphNode *, const gc_CUgraphNode *, size_t)) \
    X(cuUserObjectCreate, 11030, (gc_CUuserObject *, void *, void (*)(void *), unsigned, unsigned)) \
    X(cuGraphRetainUserObject, 11030, (gc_CUgraph, gc_CUuserObject, unsigned, unsigned)) \
    X(cuStreamBatchMemOp, 11070, (gc_CUstream, unsigned, gc_CUstreamBatchMemOpParams *, unsigned)) \
    X(cuEventCreate, 2000, (gc_CUevent *, unsigned)) \
    X(cuEventDestroy, 4000, (gc_CUevent)) \
    X(cuEventRecord, 2000, (gc_CUevent, gc_CUstream)) \
    X(cuEventQuery, 2000, (gc_CUevent)) \
    X(cuEventElapsedTime, 2000, (float *, gc_CUevent, gc_CUevent)) \
    X(cuEventSynchronize, 2000, (gc_CUevent)) \
    X(cuModuleLoadData, 2000, (gc_CUmodule *, const void *)) \
    X(cuModuleUnload, 2000, (gc_CUmodule)) \
    X(cuModuleGetFunction, 2000, (gc_CUfunction *, gc_CUmodule, const char *)) \
    X(cuLaunchKernel, 4000, (gc_CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                             gc_CUstream, void **, void **)) \
    X(cuLaunchHostFunc, 10000, (gc_CUstream, void (*)(void *), void *))

/* NULL on a driver older than their version. */
#define GC_CUDA_OPTIONAL_FUNCTIONS(X) \
    X(cuCtxGetId, 12000, (gc_CUcontext, unsigned long long *)) \
    X(cuStreamGetId, 12000, (gc_CUstream, unsigned long long *))

/* Those that only the benchmark and the bindings call. */
#define GC_CUDA_CLIENT_FUNCTIONS(X) \
    X(cuMemAllocAsync, 11020, (gc_CUdeviceptr *, size_t, gc_CUstream)) \
    X(cuMemFreeAsync, 11020, (gc_CUdeviceptr, gc_CUstream)) \
    X(cuMemHostAlloc, 2020, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, 2000, (void *)) \
    X(cuMemGetInfo, 3020, (size_t *, size_t *)) \
    X(cuMemCreate, 10020, (gc_CUmemGenericAllocationHandle *, size_t, const gc_CUmemAllocationProp *, \
                           unsigned long long)) \
    X(cuMemRelease, 10020, (gc_CUmemGenericAllocationHandle)) \
    X(cuMemExportToShareableHandle, 10020, (void *, gc_CUmemGenericAllocationHandle, unsigned, unsigned long long)) \
    X(cuMemImportFromShareableHandle, 10020, (gc_CUmemGenericAllocationHandle *, void *, unsigned)) \
    X(cuMemAddressReserve, 10020, (gc_CUdeviceptr *, size_t, size_t, gc_CUdeviceptr, unsigned long long)) \
    X(cuMemAddressFree, 10020, (gc_CUdeviceptr, size_t)) \
    X(cuMemMap, 10020, (gc_CUdeviceptr, size_t, size_t, gc_CUmemGenericAllocationHandle, unsigned long long)) \
    X(cuMemUnmap, 10020, (gc_CUdeviceptr, size_t)) \
    X(cuMemSetAccess, 10020, (gc_CUdeviceptr, size_t, const gc_CUmemAccessDesc *, size_t)) \
    X(cuMemcpy, 4000, (gc_CUdeviceptr, gc_CUdeviceptr, size_t)) \
    X(cuStreamCreate, 2000, (gc_CUstream *, unsigned)) \
    X(cuGraphInstantiateWithFlags, 11040, (gc_CUgraphExec *, gc_CUgraph, unsigned long long)) \
    X(cuGraphLaunch, 10000, (gc_CUgraphExec, gc_CUstream)) \
    X(cuGraphExecDestroy, 10000, (gc_CUgraphExec))
/* clang-format on */

/* Each function's type and version by its name, for code that loads only some: gc_cuInit_fn, GC_cuInit_VERSION. */
#define X(name, version, parameters)       \
    typedef int gc_##name##_fn parameters; \
    enum { GC_##name##_VERSION = (version) };
GC_CUDA_FUNCTIONS(X)
GC_CUDA_CLIENT_FUNCTIONS(X)
#undef X

#endif
