/* NCCL called directly, as a peer: the copy that gpucoll would use, with a communicator of its own. */
#ifndef BENCH_IMPLEMENTATIONS_NCCL_H
#define BENCH_IMPLEMENTATIONS_NCCL_H

#include "gpucoll.h"

struct bench_nccl_id {
    char bytes[128];
};

struct bench_nccl_config;
struct ncclComm;

/* X(result, name less its prefix, parameters) */
/* clang-format off */
#define BENCH_NCCL_FUNCTIONS(X) \
    X(const char *, GetErrorString, (int)) \
    X(const char *, GetLastError, (struct ncclComm *)) \
    X(int, GetVersion, (int *)) \
    X(int, GetUniqueId, (struct bench_nccl_id *)) \
    X(int, CommInitRankConfig, (struct ncclComm **, int, struct bench_nccl_id, int, struct bench_nccl_config *)) \
    X(int, CommDestroy, (struct ncclComm *)) \
    X(int, CommAbort, (struct ncclComm *)) \
    X(int, AllReduce, (const void *, void *, size_t, int, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, ReduceScatter, (const void *, void *, size_t, int, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, AllGather, (const void *, void *, size_t, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, Reduce, (const void *, void *, size_t, int, int, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, Send, (const void *, size_t, int, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, Recv, (void *, size_t, int, int, struct ncclComm *, gpucoll_stream_t)) \
    X(int, GroupStart, (void)) \
    X(int, GroupEnd, (void)) \
    X(int, Broadcast, (const void *, void *, size_t, int, int, struct ncclComm *, gpucoll_stream_t))
/* clang-format on */

struct bench_nccl {
    struct ncclComm *comm;
#define X(result, name, parameters) result(*name) parameters; /* NOLINT(bugprone-macro-parentheses) */
    BENCH_NCCL_FUNCTIONS(X)
#undef X
};

extern struct bench_nccl bench_nccl;

/* Collective. NULL once every rank has the communicator, or else why none has. */
const char *bench_nccl_open(void);

void bench_nccl_close(void);

#endif
