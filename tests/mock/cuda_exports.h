/* The functions of the mock libcuda.so.1: those that the project declares, and those that only tests need. */
#ifndef MOCK_CUDA_EXPORTS_H
#define MOCK_CUDA_EXPORTS_H

#include "runtime/cuda/api.h"
#include "tests/mock/machine.h"

/* The symbols that have these signatures in the real driver. The older ones are left out. */
#define cuCtxPopCurrent cuCtxPopCurrent_v2
#define cuCtxPushCurrent cuCtxPushCurrent_v2
#define cuDeviceGetUuid cuDeviceGetUuid_v2
#define cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2
#define cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2
#define cuDeviceTotalMem cuDeviceTotalMem_v2
#define cuEventDestroy cuEventDestroy_v2
#define cuIpcOpenMemHandle cuIpcOpenMemHandle_v2
#define cuMemAlloc cuMemAlloc_v2
#define cuMemAllocHost cuMemAllocHost_v2
#define cuMemFree cuMemFree_v2
#define cuMemGetAddressRange cuMemGetAddressRange_v2
#define cuMemGetInfo cuMemGetInfo_v2
#define cuMemHostGetDevicePointer cuMemHostGetDevicePointer_v2
#define cuMemHostRegister cuMemHostRegister_v2
#define cuMemcpy2DAsync cuMemcpy2DAsync_v2
#define cuMemcpyDtoD cuMemcpyDtoD_v2
#define cuMemcpyDtoDAsync cuMemcpyDtoDAsync_v2
#define cuMemcpyDtoH cuMemcpyDtoH_v2
#define cuMemcpyDtoHAsync cuMemcpyDtoHAsync_v2
#define cuMemcpyHtoD cuMemcpyHtoD_v2
#define cuMemcpyHtoDAsync cuMemcpyHtoDAsync_v2
#define cuMemsetD32 cuMemsetD32_v2
#define cuMemsetD8 cuMemsetD8_v2
#define cuStreamBatchMemOp cuStreamBatchMemOp_v2
#define cuStreamBeginCapture cuStreamBeginCapture_v2
#define cuStreamDestroy cuStreamDestroy_v2
#define cuStreamGetCaptureInfo cuStreamGetCaptureInfo_v2
#define cuStreamWaitValue32 cuStreamWaitValue32_v2
#define cuStreamWriteValue32 cuStreamWriteValue32_v2

/* clang-format off */
#define TEST_FUNCTIONS(X) \
    X(cuGetErrorName, 6000, (int, const char **)) \
    X(cuDeviceTotalMem, 3020, (size_t *, int)) \
    X(cuDevicePrimaryCtxReset, 11000, (int)) \
    X(cuMemGetAddressRange, 3020, (gc_CUdeviceptr *, size_t *, gc_CUdeviceptr)) \
    X(cuMemAllocManaged, 6000, (gc_CUdeviceptr *, size_t, unsigned)) \
    X(cuMemAllocHost, 3020, (void **, size_t)) \
    X(cuMemcpyHtoD, 3020, (gc_CUdeviceptr, const void *, size_t)) \
    X(cuMemcpyHtoDAsync, 3020, (gc_CUdeviceptr, const void *, size_t, gc_CUstream)) \
    X(cuMemcpyDtoH, 3020, (void *, gc_CUdeviceptr, size_t)) \
    X(cuMemcpyDtoD, 3020, (gc_CUdeviceptr, gc_CUdeviceptr, size_t)) \
    X(cuMemcpyDtoHAsync, 3020, (void *, gc_CUdeviceptr, size_t, gc_CUstream)) \
    X(cuMemcpyDtoDAsync, 3020, (gc_CUdeviceptr, gc_CUdeviceptr, size_t, gc_CUstream)) \
    X(cuMemsetD8, 3020, (gc_CUdeviceptr, unsigned char, size_t)) \
    X(cuMemsetD32, 3020, (gc_CUdeviceptr, unsigned, size_t)) \
    X(cuMemsetD32Async, 3020, (gc_CUdeviceptr, unsigned, size_t, gc_CUstream)) \
    X(cuStreamWaitValue32, 11070, (gc_CUstream, gc_CUdeviceptr, uint32_t, unsigned)) \
    X(cuStreamWriteValue32, 11070, (gc_CUstream, gc_CUdeviceptr, uint32_t, unsigned)) \
    X(cuStreamIsCapturing, 10000, (gc_CUstream, int *))
/* clang-format on */

#define ALL_FUNCTIONS(X) \
    GC_CUDA_FUNCTIONS(X) GC_CUDA_OPTIONAL_FUNCTIONS(X) GC_CUDA_CLIENT_FUNCTIONS(X) TEST_FUNCTIONS(X)

#define X(name, version, parameters) EXPORT int name parameters;
ALL_FUNCTIONS(X)
#undef X

#endif
