/* The part of NCCL's interface that the client uses, declared here so that it builds with no NCCL. */
#ifndef CLIENT_API_H
#define CLIENT_API_H

#include <limits.h>
#include <stddef.h>

typedef struct ncclComm *ncclComm_t;
typedef struct CUstream_st *cudaStream_t;

enum { ncclSuccess = 0, ncclInProgress = 7 };
enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg };
enum { ncclScalarDevice, ncclScalarHostImmediate };
enum { NCCL_SPLIT_NOCOLOR = -1, NCCL_SHRINK_DEFAULT = 0, NCCL_SHRINK_ABORT = 1, NCCL_WIN_COLL_SYMMETRIC = 1 };

enum {
    ncclInt8,
    ncclUint8,
    ncclInt32,
    ncclUint32,
    ncclInt64,
    ncclUint64,
    ncclFloat16,
    ncclFloat32,
    ncclFloat64,
    ncclBfloat16,
    ncclFloat8e4m3,
    ncclFloat8e5m2,
    ncclNumTypes
};

typedef struct {
    char internal[128];
} ncclUniqueId;

/* The layout of 2.27, which later releases accept. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
    int collnetEnable, CTAPolicy, shrinkShare, nvlsCTAs;
} ncclConfig_t;

#define NCCL_CONFIG_INITIALIZER                                                                                    \
    {                                                                                                              \
        sizeof(ncclConfig_t), 0xcafebeef, 22703, INT_MIN, INT_MIN, INT_MIN, INT_MIN, NULL, INT_MIN, INT_MIN, NULL, \
            INT_MIN, INT_MIN, INT_MIN, INT_MIN                                                                     \
    }

int ncclGetVersion(int *version);
const char *ncclGetErrorString(int result);
const char *ncclGetLastError(ncclComm_t comm);

int ncclGetUniqueId(ncclUniqueId *id);
int ncclCommInitRank(ncclComm_t *comm, int size, ncclUniqueId id, int rank);
int ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config);
int ncclCommInitRankScalable(ncclComm_t *comm, int size, int rank, int count, ncclUniqueId *ids, ncclConfig_t *config);
int ncclCommInitAll(ncclComm_t *comms, int size, const int *devices);
int ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t *child, ncclConfig_t *config);
int ncclCommShrink(ncclComm_t comm, int *excluded, int count, ncclComm_t *child, ncclConfig_t *config, int flags);
int ncclCommFinalize(ncclComm_t comm);
int ncclCommDestroy(ncclComm_t comm);
int ncclCommAbort(ncclComm_t comm);

int ncclCommGetAsyncError(ncclComm_t comm, int *result);
int ncclCommCount(ncclComm_t comm, int *size);
int ncclCommUserRank(ncclComm_t comm, int *rank);
int ncclCommCuDevice(ncclComm_t comm, int *device);

int ncclMemAlloc(void **memory, size_t bytes);
int ncclMemFree(void *memory);
int ncclCommRegister(ncclComm_t comm, void *buffer, size_t bytes, void **handle);
int ncclCommDeregister(ncclComm_t comm, void *handle);
int ncclCommWindowRegister(ncclComm_t comm, void *buffer, size_t bytes, void **window, int flags);
int ncclCommWindowDeregister(ncclComm_t comm, void *window);

int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, ncclComm_t comm);
int ncclRedOpDestroy(int op, ncclComm_t comm);
int ncclGroupStart(void);
int ncclGroupEnd(void);

int ncclAllReduce(const void *send, void *recv, size_t count, int type, int op, ncclComm_t comm, cudaStream_t stream);
int ncclReduce(const void *send, void *recv, size_t count, int type, int op, int root, ncclComm_t comm,
               cudaStream_t stream);
int ncclReduceScatter(const void *send, void *recv, size_t count, int type, int op, ncclComm_t comm,
                      cudaStream_t stream);
int ncclAllGather(const void *send, void *recv, size_t count, int type, ncclComm_t comm, cudaStream_t stream);
int ncclBroadcast(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm, cudaStream_t stream);
int ncclBcast(void *buffer, size_t count, int type, int root, ncclComm_t comm, cudaStream_t stream);
int ncclAlltoAll(const void *send, void *recv, size_t count, int type, ncclComm_t comm, cudaStream_t stream);
int ncclGather(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm, cudaStream_t stream);
int ncclScatter(const void *send, void *recv, size_t count, int type, int root, ncclComm_t comm, cudaStream_t stream);
int ncclSend(const void *send, size_t count, int type, int peer, ncclComm_t comm, cudaStream_t stream);
int ncclRecv(void *recv, size_t count, int type, int peer, ncclComm_t comm, cudaStream_t stream);

#endif
