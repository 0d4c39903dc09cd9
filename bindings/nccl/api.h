/*
 * NCCL's binary interface, as of 2.32.7. An enum is an int here, and a pointer to what we never read is a void *.
 * Every function that this library exports is in one of the lists below.
 */
#ifndef GN_API_H
#define GN_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/cuda/api.h"

typedef struct ncclComm *ncclComm_t;

typedef enum {
    ncclSuccess,
    ncclUnhandledCudaError,
    ncclSystemError,
    ncclInternalError,
    ncclInvalidArgument,
    ncclInvalidUsage,
    ncclRemoteError,
    ncclInProgress,
    ncclTimeout, /* from 2.30.3 */
} ncclResult_t;

enum { ncclSum, ncclProd, ncclMax, ncclMin, ncclAvg, ncclNumOps };
enum { ncclScalarDevice, ncclScalarHostImmediate };
enum { NCCL_SPLIT_NOCOLOR = -1, NCCL_SHRINK_ABORT = 1 };

#define NCCL_API_MAGIC 0xcafebeefU

typedef struct {
    char internal[128];
} ncclUniqueId;

/* Each of these structs grows at its end, and only its first `size` bytes exist. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cgaClusterSize, minCTAs, maxCTAs;
    const char *netName;
    int splitShare, trafficClass;
    const char *commName;
} ncclConfig_t;

typedef struct {
    size_t size;
    unsigned magic, version;
    void *ext;
    int minCTAs, maxCTAs, nvlsCTAs, cgaClusterSize;
    const char *algSelection;
    int forceAlgSelection, CTAPolicy;
    uint64_t userProfilerTag;
    gc_CUevent launchCompletionEvent;
} ncclCollConfig_t;

typedef struct {
    size_t size;
    unsigned magic, version;
    int rank, nRanks, cudaDev, nvmlDev;
    bool deviceApiSupport; /* it and the rest say what else is supported */
} ncclCommProperties_t;

#define GN_HAS(config, field) ((config)->size >= offsetof(__typeof__(*(config)), field) + sizeof(void *))

typedef struct {
    int nRanks, rank, stride;
} ncclTeam_t;

typedef struct {
    void *mcBasePtr;
} ncclMultimemHandle_t;

/* clang-format off */
#define GN_MOVE_PARAMETERS const void *send, void *recv, size_t count, int type
#define GN_WHERE_PARAMETERS ncclComm_t comm, gc_CUstream stream
#define GN_CONFIG_PARAMETERS GN_WHERE_PARAMETERS, const ncclCollConfig_t *config

/* X(result, name, parameters). These have code of their own. */
#define GN_OWN_FUNCTIONS(X) \
    X(ncclResult_t, ncclGetVersion, (int *version)) \
    X(const char *, ncclGetErrorString, (ncclResult_t result)) \
    X(const char *, ncclGetLastError, (ncclComm_t comm)) \
    X(ncclResult_t, ncclGetUniqueId, (ncclUniqueId *id)) \
    X(ncclResult_t, ncclCommInitRank, (ncclComm_t *comm, int size, ncclUniqueId id, int rank)) \
    X(ncclResult_t, ncclCommInitRankConfig, \
      (ncclComm_t *comm, int size, ncclUniqueId id, int rank, ncclConfig_t *config)) \
    X(ncclResult_t, ncclCommInitRankScalable, \
      (ncclComm_t *comm, int size, int rank, int id_count, ncclUniqueId *ids, ncclConfig_t *config)) \
    X(ncclResult_t, ncclCommInitAll, (ncclComm_t *comms, int count, const int *devices)) \
    X(ncclResult_t, ncclCommSplit, (ncclComm_t comm, int color, int key, ncclComm_t *part, ncclConfig_t *config)) \
    X(ncclResult_t, ncclCommShrink, \
      (ncclComm_t comm, int *excluded, int count, ncclComm_t *part, ncclConfig_t *config, int flags)) \
    X(ncclResult_t, ncclCommFinalize, (ncclComm_t comm)) \
    X(ncclResult_t, ncclCommDestroy, (ncclComm_t comm)) \
    X(ncclResult_t, ncclCommAbort, (ncclComm_t comm)) \
    X(ncclResult_t, ncclCommRevoke, (ncclComm_t comm, int flags)) \
    X(ncclResult_t, ncclCommGetAsyncError, (ncclComm_t comm, ncclResult_t *error)) \
    X(ncclResult_t, ncclCommCount, (ncclComm_t comm, int *count)) \
    X(ncclResult_t, ncclCommCuDevice, (ncclComm_t comm, int *device)) \
    X(ncclResult_t, ncclCommUserRank, (ncclComm_t comm, int *rank)) \
    X(ncclResult_t, ncclCommQueryProperties, (ncclComm_t comm, ncclCommProperties_t *properties)) \
    X(ncclTeam_t, ncclTeamWorld, (ncclComm_t comm)) \
    X(ncclTeam_t, ncclTeamLsa, (ncclComm_t comm)) \
    X(ncclTeam_t, ncclTeamRail, (ncclComm_t comm)) \
    X(ncclTeam_t, ncclTeamCft, (ncclComm_t comm, int mode)) \
    X(ncclTeam_t, ncclTeamCftMultimem, (ncclComm_t comm)) \
    X(int, ncclTeamRankToWorld, (ncclComm_t comm, ncclTeam_t team, int rank)) \
    X(int, ncclTeamRankToLsa, (ncclComm_t comm, ncclTeam_t team, int rank)) \
    X(int, ncclLLA2ACalcSlots, (int elements, int element_size)) \
    X(void, ncclParamDumpAll, (void)) \
    X(void, ncclResetDebugInit, (void)) \
    X(void, ncclResetDebugInitInternal, (void)) \
    X(ncclResult_t, ncclMemAlloc, (void **buffer, size_t bytes)) \
    X(ncclResult_t, ncclMemFree, (void *buffer)) \
    X(ncclResult_t, ncclCommRegister, (ncclComm_t comm, void *buffer, size_t bytes, void **handle)) \
    X(ncclResult_t, ncclCommDeregister, (ncclComm_t comm, void *handle)) \
    X(ncclResult_t, ncclCommWindowRegister, (ncclComm_t comm, void *buffer, size_t bytes, void **window, int flags)) \
    X(ncclResult_t, ncclCommWindowDeregister, (ncclComm_t comm, void *window)) \
    X(ncclResult_t, ncclRedOpCreatePreMulSum, (int *op, void *scalar, int type, int residence, ncclComm_t comm)) \
    X(ncclResult_t, ncclRedOpDestroy, (int op, ncclComm_t comm)) \
    X(ncclResult_t, ncclGroupStart, (void)) \
    X(ncclResult_t, ncclGroupEnd, (void)) \
    X(ncclResult_t, ncclGroupSimulateEnd, (void *info)) \
    X(ncclResult_t, ncclSend, (const void *send, size_t count, int type, int peer, GN_WHERE_PARAMETERS)) \
    X(ncclResult_t, ncclRecv, (void *recv, size_t count, int type, int peer, GN_WHERE_PARAMETERS)) \
    X(ncclResult_t, ncclBcast, (void *buffer, size_t count, int type, int root, GN_WHERE_PARAMETERS)) \
    GN_COLLECTIVE(X, ncclAllReduce, GN_MOVE_PARAMETERS, int op) \
    GN_COLLECTIVE(X, ncclReduceScatter, GN_MOVE_PARAMETERS, int op) \
    GN_COLLECTIVE(X, ncclReduce, GN_MOVE_PARAMETERS, int op, int root) \
    GN_COLLECTIVE(X, ncclBroadcast, GN_MOVE_PARAMETERS, int root) \
    GN_COLLECTIVE(X, ncclGather, GN_MOVE_PARAMETERS, int root) \
    GN_COLLECTIVE(X, ncclScatter, GN_MOVE_PARAMETERS, int root) \
    GN_COLLECTIVE(X, ncclAllGather, GN_MOVE_PARAMETERS) \
    GN_COLLECTIVE(X, ncclAlltoAll, GN_MOVE_PARAMETERS)

#define GN_COLLECTIVE(X, name, ...) \
    X(ncclResult_t, name, (__VA_ARGS__, GN_WHERE_PARAMETERS)) \
    X(ncclResult_t, name##Config, (__VA_ARGS__, GN_CONFIG_PARAMETERS))

/* X(name, parameters, arguments). Only the real NCCL can serve these. The first take a `comm`. */
#define GN_FORWARDED_WITH_COMM(X) \
    X(ncclCommGetUniqueId, (ncclComm_t comm, ncclUniqueId *id), (comm, id)) \
    X(ncclCommGrow, (ncclComm_t comm, int size, const ncclUniqueId *id, int rank, ncclComm_t *whole, void *config), \
      (comm, size, id, rank, whole, config)) \
    X(ncclCommSuspend, (ncclComm_t comm, int flags), (comm, flags)) \
    X(ncclCommResume, (ncclComm_t comm), (comm)) \
    X(ncclCommMemStats, (ncclComm_t comm, int which, uint64_t *value), (comm, which, value)) \
    X(ncclWinGetUserPtr, (ncclComm_t comm, void *window, void **buffer), (comm, window, buffer)) \
    X(ncclPutSignal, (const void *send, size_t count, int type, int peer, void *window, size_t offset, int signal, \
                      int context, unsigned flags, GN_WHERE_PARAMETERS), \
      (send, count, type, peer, window, offset, signal, context, flags, comm, stream)) \
    X(ncclSignal, (int peer, int signal, int context, unsigned flags, GN_WHERE_PARAMETERS), \
      (peer, signal, context, flags, comm, stream)) \
    X(ncclWaitSignal, (int count, void *signals, GN_WHERE_PARAMETERS), (count, signals, comm, stream)) \
    X(ncclDevCommCreate, (ncclComm_t comm, const void *needs, void *device_comm), (comm, needs, device_comm)) \
    X(ncclDevCommDestroy, (ncclComm_t comm, const void *device_comm), (comm, device_comm)) \
    X(ncclGinBarrierCreateRequirement, (ncclComm_t comm, ncclTeam_t team, int count, void *handle, void *needs), \
      (comm, team, count, handle, needs))

#define GN_FORWARDED(X) \
    X(ncclSetEncryption, (const void *config), (config)) \
    X(ncclLsaBarrierCreateRequirement, (ncclTeam_t team, int count, void *handle, void *needs), \
      (team, count, handle, needs)) \
    X(ncclLLA2ACreateRequirement, (int blocks, int slots, void *handle, void *needs), (blocks, slots, handle, needs)) \
    X(ncclGinOutboxCreateRequirement, (int blocks, int log_size, void *handle, void *needs), \
      (blocks, log_size, handle, needs)) \
    X(ncclGinInboxA2ACreateRequirement, (ncclTeam_t team, int blocks, int log_size, void *handle, void *needs), \
      (team, blocks, log_size, handle, needs)) \
    X(ncclGetLsaDevicePointer, (void *window, size_t offset, int rank, void **out), (window, offset, rank, out)) \
    X(ncclGetPeerDevicePointer, (void *window, size_t offset, int rank, void **out), (window, offset, rank, out)) \
    X(ncclGetLsaMultimemDevicePointer, (void *window, size_t offset, void **out), (window, offset, out)) \
    X(ncclGetMultimemDevicePointer, (void *window, size_t offset, ncclMultimemHandle_t handle, void **out), \
      (window, offset, handle, out)) \
    X(ncclGetCftDeviceLeInfo, (void *window, size_t offset, int rank, ncclTeam_t team, void *id, size_t *out), \
      (window, offset, rank, team, id, out)) \
    X(ncclGetPeerDeviceLeInfo, (void *window, size_t offset, int rank, void *id, size_t *out), \
      (window, offset, rank, id, out)) \
    X(ncclGetMultimemDeviceLeInfo, (void *window, size_t offset, void *id, size_t *out), (window, offset, id, out)) \
    X(ncclParamBind, (void **handle, const char *key), (handle, key)) \
    X(ncclParamGet, (void *handle, void *out, int room, int *length), (handle, out, room, length)) \
    X(ncclParamGetParameter, (const char *key, const char **value, int *length), (key, value, length)) \
    X(ncclParamGetAllParameterKeys, (const char ***keys, int *count), (keys, count)) \
    GN_GETTER(X, I8) GN_GETTER(X, I16) GN_GETTER(X, I32) GN_GETTER(X, I64) GN_GETTER(X, Str) \
    GN_GETTER(X, U8) GN_GETTER(X, U16) GN_GETTER(X, U32) GN_GETTER(X, U64)

#define GN_GETTER(X, suffix) X(ncclParamGet##suffix, (void *handle, void *out), (handle, out))
/* clang-format on */

#define GN_EXPORT __attribute__((visibility("default")))

#define X(result, name, parameters) GN_EXPORT result name parameters; /* NOLINT(bugprone-macro-parentheses) */
#define Y(name, parameters, arguments) X(ncclResult_t, name, parameters)
GN_OWN_FUNCTIONS(X)
GN_FORWARDED_WITH_COMM(Y)
GN_FORWARDED(Y)
#undef Y
#undef X

/* After a function's definition: its second name, by which a profiler's wrapper calls it. */
#define GN_TWIN(name) extern __typeof__(name) p##name __attribute__((alias(#name), visibility("default")))

#endif
