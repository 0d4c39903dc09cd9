/* The part of the CUDA driver's interface that the benchmark uses, so that it builds without the toolkit. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include "gpucoll.h"

enum {
    BENCH_CUDA_ERROR_OUT_OF_MEMORY = 2,
    BENCH_CU_STREAM_NON_BLOCKING = 1,
    BENCH_CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
};

typedef unsigned long long bench_address;

struct CUmod_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;

/* X(name, the CUDA version whose signature this is, parameters) */
/* clang-format off */
#define BENCH_DRIVER_FUNCTIONS(X) \
    X(cuGetErrorString, 6000, (int, const char **)) \
    X(cuDeviceGet, 2000, (int *, int)) \
    X(cuDeviceGetName, 2000, (char *, int, int)) \
    X(cuDeviceGetPCIBusId, 4010, (char *, int, int)) \
    X(cuMemAlloc, 3020, (bench_address *, size_t)) \
    X(cuMemFree, 3020, (bench_address)) \
    X(cuMemHostAlloc, 2020, (void **, size_t, unsigned)) \
    X(cuMemFreeHost, 2000, (void *)) \
    X(cuMemcpyAsync, 4000, (bench_address, bench_address, size_t, gpucoll_stream_t)) \
    X(cuStreamCreate, 2000, (gpucoll_stream_t *, unsigned)) \
    X(cuStreamDestroy, 4000, (gpucoll_stream_t)) \
    X(cuStreamSynchronize, 2000, (gpucoll_stream_t)) \
    X(cuModuleLoadData, 2000, (struct CUmod_st **, const void *)) \
    X(cuModuleUnload, 2000, (struct CUmod_st *)) \
    X(cuModuleGetFunction, 2000, (struct CUfunc_st **, struct CUmod_st *, const char *)) \
    X(cuLaunchKernel, 4000, (struct CUfunc_st *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                             unsigned, gpucoll_stream_t, void **, void **)) \
    X(cuStreamBeginCapture, 10010, (gpucoll_stream_t, int)) \
    X(cuStreamEndCapture, 10000, (gpucoll_stream_t, struct CUgraph_st **)) \
    X(cuGraphInstantiateWithFlags, 11040, (struct CUgraphExec_st **, struct CUgraph_st *, unsigned long long)) \
    X(cuGraphDestroy, 10000, (struct CUgraph_st *)) \
    X(cuGraphLaunch, 10000, (struct CUgraphExec_st *, gpucoll_stream_t)) \
    X(cuGraphExecDestroy, 10000, (struct CUgraphExec_st *))
/* clang-format on */

#endif
