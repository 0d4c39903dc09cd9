/* The functions of the mock libnccl.so.2: those that the library declares, and those that only programs call. */
#ifndef MOCK_NCCL_EXPORTS_H
#define MOCK_NCCL_EXPORTS_H

#include "runtime/nccl/api.h"
#include "tests/mock/machine.h"

/* clang-format off */
#define PROGRAM_FUNCTIONS(X) \
    X(int, ncclCommInitRank, (gc_ncclComm_t *, int, gc_ncclUniqueId, int)) \
    X(int, ncclCommInitRankScalable, (gc_ncclComm_t *, int, int, int, gc_ncclUniqueId *, gc_ncclConfig_t *)) \
    X(int, ncclCommInitAll, (gc_ncclComm_t *, int, const int *)) \
    X(int, ncclCommShrink, (gc_ncclComm_t, int *, int, gc_ncclComm_t *, gc_ncclConfig_t *, int)) \
    X(int, ncclCommFinalize, (gc_ncclComm_t)) \
    X(int, ncclCommCount, (gc_ncclComm_t, int *)) \
    X(int, ncclCommUserRank, (gc_ncclComm_t, int *)) \
    X(int, ncclCommCuDevice, (gc_ncclComm_t, int *)) \
    X(int, ncclRedOpCreatePreMulSum, (int *, void *, int, int, gc_ncclComm_t)) \
    X(int, ncclRedOpDestroy, (int, gc_ncclComm_t)) \
    X(int, ncclBcast, (void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclAlltoAll, (const void *, void *, size_t, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclGather, (const void *, void *, size_t, int, int, gc_ncclComm_t, gc_CUstream)) \
    X(int, ncclScatter, (const void *, void *, size_t, int, int, gc_ncclComm_t, gc_CUstream))
/* clang-format on */

#define X(result, name, parameters) EXPORT result name parameters; /* NOLINT(bugprone-macro-parentheses) */
GC_NCCL_FUNCTIONS(X)
GC_NCCL_OPTIONAL_FUNCTIONS(X)
PROGRAM_FUNCTIONS(X)
#undef X

/* The real NCCL calls some of its own exports through the PLT, so a preloaded library gets those calls too. */
#define THROUGH_PLT(name) ((__typeof__(name) *volatile){name})

#endif
