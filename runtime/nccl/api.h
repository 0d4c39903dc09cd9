/*
 * The part of NCCL's interface that we use, as it has stood since 2.18, declared here so that the build needs no NCCL.
 * Each name is NCCL's with a GC_ or gc_ prefix, so that a test can set these beside the real header.
 */
#ifndef GC_NCCL_API_H
#define GC_NCCL_API_H

#include <limits.h>
#include <stddef.h>

#include "runtime/cuda/api.h"

typedef struct ncclComm *gc_ncclComm_t;
typedef struct gc_ncclWindow *gc_ncclWindow_t;

enum { GC_NCCL_SPLIT_NOCOLOR = -1, GC_NCCL_WIN_COLL_SYMMETRIC = 1 };

/* clang-format off */
#define GC_NCCL_CONSTANTS(X) \
    X(ncclSuccess, 0) X(ncclSystemError, 2) X(ncclRemoteError, 6) X(ncclInProgress, 7) \
    X(ncclSum, 0) X(ncclProd, 1) X(ncclMax, 2) X(ncclMin, 3) X(ncclAvg, 4) \
    X(ncclInt8, 0) X(ncclUint8, 1) X(ncclInt32, 2) X(ncclUint32, 3) X(ncclInt64, 4) X(ncclUint64, 5) \
    X(ncclFloat16, 6) X(ncclFloat32, 7) X(ncclFloat64, 8) X(ncclBfloat16, 9)
/* clang-format on */

#define X(name, value) GC_##name = (value),
enum { GC_NCCL_CONSTANTS(X) };
#undef X

typedef struct {
    char internal[128];
} gc_ncclUniqueId;

/* The layout of 2.18, which every later release accepts. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare;
    int trafficClass; /* padding in 2.18, which 2.26.2 reads whatever version we claim */
} gc_ncclConfig_t;

#define GC_NCCL_CONFIG_INITIALIZER                                                                             \
    {                                                                                                          \
        sizeof(gc_ncclConfig_t), 0xcafebeef, 21800, INT_MIN, INT_MIN, INT_MIN, INT_MIN, NULL, INT_MIN, INT_MIN \
    }

typedef struct {
    size_t size;
    unsigned magic, version;
    float estimatedTime;
} gc_ncclSimInfo_t;

#define GC_NCCL_SIM_INFO_INITIALIZER                       \
    {                                                      \
        sizeof(gc_ncclSimInfo_t), 0x74685283, 22200, -1.0F \
    }

/* X(result, name, parameters) */
/* clang-format off */
#define GC_NCCL_FUNCTIONS(X) \
    X(int, ncclGetVersion, (int *)) \
    X(const char *, ncclGetErrorString, (int)) \
    X(const char *, ncclGetLastError, (gc_ncclComm_t)) \
    X(int, ncclGetUniqueId, (gc_ncclUniqueId *)) \
    X(int, ncclCommInitRankConfig, (gc_ncclComm_t *, int, gc_ncclUniqueId, int, gc_ncclConfig_t *)) \
    X(int, ncclCommSplit, (gc_ncclComm_t, int, int, gc_ncclComm_t *, gc_ncclConfig_t *)) \
    X(int, ncclCommGetAsyncError, (gc_ncclComm_t, int *)) \
    X(int, ncclCommDestroy, (gc_ncclComm_t)) \
    X(int, ncclCommAbort, (gc_ncclComm_t)) \
    X(int, ncclAllReduce, (const void *, void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclReduceScatter, (const void *, void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclAllGather, (const void *, void *, size_t, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclBroadcast, (const void *, void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclReduce, (const void *, void *, size_t, int, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclSend, (const void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclRecv, (void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclGroupStart, (void)) \
    X(int, ncclGroupEnd, (void))

#define GC_NCCL_2_19_FUNCTIONS(X) \
    X(int, ncclMemAlloc, (void **, size_t)) \
    X(int, ncclMemFree, (void *)) \
    X(int, ncclCommRegister, (gc_ncclComm_t, void *, size_t, void **)) \
    X(int, ncclCommDeregister, (gc_ncclComm_t, void *))

#define GC_NCCL_2_22_FUNCTIONS(X) \
    X(int, ncclGroupSimulateEnd, (gc_ncclSimInfo_t *))

#define GC_NCCL_2_27_FUNCTIONS(X) \
    X(int, ncclCommWindowRegister, (gc_ncclComm_t, void *, size_t, gc_ncclWindow_t *, int)) \
    X(int, ncclCommWindowDeregister, (gc_ncclComm_t, gc_ncclWindow_t))

/* NULL before those releases. */
#define GC_NCCL_OPTIONAL_FUNCTIONS(X) GC_NCCL_2_19_FUNCTIONS(X) GC_NCCL_2_22_FUNCTIONS(X) GC_NCCL_2_27_FUNCTIONS(X)
/* clang-format on */

#endif
