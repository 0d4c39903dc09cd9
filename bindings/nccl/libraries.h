/*
 * What this library calls: libgpucoll, the real NCCL and the CUDA driver.
 *
 * It links none of them, and loads each at first use. A preloaded library comes into every process of a job, and
 * whatever it links comes first in the global scope, where our libuv would stand in for the program's own.
 */
#ifndef GN_LIBRARIES_H
#define GN_LIBRARIES_H

#include <gpucoll_handles.h>
#include <gpucoll_nccl_rules.h>

#include "bindings/nccl/api.h"

/* clang-format off */
#define GN_CORE_FUNCTIONS(X) \
    X(last_error) X(library) X(type_size) X(is_reproducible) X(get_id) X(id_is_valid) X(rank) X(size) \
    X(comm_join) X(comm_split) X(comm_shrink) X(comm_set_name) X(comm_route) X(comm_route_for) X(comm_is_tuned) \
    X(comm_prepare) X(comm_key) X(comm_status) X(comm_poll) X(comm_flush) X(comm_abort) X(comm_interrupt) X(comm_leave) \
    X(comm_set_site) X(comm_watch) X(comm_announce) X(comm_enqueued) X(comm_fail) X(group_start) X(group_end) X(scale) \
    X(allreduce) X(reduce_scatter) X(reduce) X(broadcast) X(gather) X(scatter) X(allgather) X(alltoall) \
    X(send) X(recv)

#define GN_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDevicePrimaryCtxRetain) X(cuCtxGetCurrent) X(cuCtxSetCurrent) \
    X(cuCtxGetDevice) X(cuCtxPushCurrent) X(cuCtxPopCurrent) X(cuThreadExchangeStreamCaptureMode) \
    X(cuMemAlloc) X(cuMemFree) X(cuMemAllocAsync) X(cuMemFreeAsync) X(cuCtxGetStreamPriorityRange) \
    X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuStreamWaitEvent) \
    X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord)
/* clang-format on */

/* NOLINTBEGIN(bugprone-macro-parentheses) */
extern struct gn_core {
#define X(name) __typeof__(gpucoll_##name) *name;
    GN_CORE_FUNCTIONS(X)
#undef X
} gn_core;

/* A function that this release of NCCL lacks is NULL, as all are where there is no NCCL. */
extern struct gn_real {
#define X(result, name, parameters) __typeof__(name) *name;
#define Y(name, parameters, arguments) __typeof__(name) *name;
    GN_OWN_FUNCTIONS(X)
    GN_FORWARDED_WITH_COMM(Y)
    GN_FORWARDED(Y)
#undef Y
#undef X
} gn_real;

extern struct gn_cuda {
#define X(name) gc_##name##_fn *name;
    GN_CUDA_FUNCTIONS(X)
#undef X
} gn_cuda;
/* NOLINTEND(bugprone-macro-parentheses) */

/* Each fills in its table once, from any thread. The last two load libgpucoll as well. */
ncclResult_t gn_load_core(void);
bool gn_load_real(void); /* false if there is no NCCL */
ncclResult_t gn_load_cuda(void);

/* That of the real NCCL, or else the one whose calls we serve in full. */
int gn_version(void);

/* Whether `address` lies in the real NCCL. */
bool gn_is_in_real(const void *address);

/* The error for a `function` that is NULL in gn_real. */
ncclResult_t gn_lacks(const char *function);

#endif
