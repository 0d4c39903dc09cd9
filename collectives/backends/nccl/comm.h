/* An NCCL communicator with a little device memory of its own: waiting for its calls, and ending it. */
#ifndef GC_NCCL_COMM_H
#define GC_NCCL_COMM_H

#include <pthread.h>

#include "runtime/base/error.h"
#include "runtime/cuda/gpu.h"
#include "runtime/nccl/loader.h"

enum {
    GC_NCCL_BUFFER_BYTES = 1 << 20,
    GC_NCCL_GROUP_MAX = 64, /* collectives in one NCCL group; the warm-up covers no more */
};

struct gc_nccl_comm {
    gc_ncclComm_t native;
    struct gc_gpu gpu;
    int rank, ranks;
    bool blocking; /* NCCL_COMM_BLOCKING=0 overrides our choice */
    gc_CUdeviceptr buffer;
    pthread_mutex_t lock;  /* held by a thread that is inside NCCL */
    atomic_bool cancelled; /* an abort is coming, so every wait gives up */
    atomic_bool polling;   /* a thread is in gc_nccl_wait(), so the abort must not free `native` yet */
    atomic_int graphs;     /* that have captured it, and are alive */
    gc_CUgraph keeper;     /* ours, never launched; made before the first of those */
    atomic_int borrowers;  /* attempts whose side thread may be inside NCCL with it */

    bool ending, aborts;
    pthread_t end_thread;
    struct gc_nccl_comm *next; /* in the list of those that could not be ended when they were closed */
};

/* NULL if memory has run out. */
struct gc_nccl_comm *gc_nccl_comm_new(const struct gc_gpu *gpu, int rank, int ranks);

/* For an attempt to split it or to make a window. It is not freed until it is returned. */
static inline struct gc_nccl_comm *gc_nccl_comm_borrow(struct gc_nccl_comm *comm)
{
    atomic_fetch_add(&comm->borrowers, 1);
    return comm;
}

static inline void gc_nccl_comm_return(struct gc_nccl_comm *comm)
{
    atomic_fetch_sub(&comm->borrowers, 1);
}

/* Before a borrower enters NCCL: fail if an abort is coming. */
static inline gpucoll_status_t gc_nccl_comm_check_borrowed(const struct gc_nccl_comm *comm)
{
    return atomic_load(&comm->cancelled) ? gc_fail(GPUCOLL_ERR_PEER, "set-up was cancelled, after a failure elsewhere.")
                                         : GPUCOLL_OK;
}

/* Before a call in `stream`, which is being captured, and with the lock. */
gpucoll_status_t gc_nccl_comm_count_graph(struct gc_nccl_comm *comm, gc_CUstream stream);

/* Begin to abort it, on another thread. No call may enter NCCL with it afterwards. */
void gc_nccl_comm_abort(struct gc_nccl_comm *comm);

/* End it and free it, or leave that to a later call of this if it cannot be done now. With `abort`, no peer is needed.
 */
void gc_nccl_comm_close(struct gc_nccl_comm *comm, bool abort);

/* Wait while `result` says that a call is in progress, then turn its outcome into a status. One thread at a time. */
gpucoll_status_t gc_nccl_wait(struct gc_nccl_comm *comm, int result, const char *what);

static inline bool gc_nccl_accepted(int result)
{
    return result == GC_ncclSuccess || result == GC_ncclInProgress;
}

/* End a group in which the last call gave `result`. */
static inline int gc_nccl_end_group(int result)
{
    const int ended = gc_nccl.ncclGroupEnd();

    return gc_nccl_accepted(result) ? ended : result;
}

/* Report a failure that came after a call returned. */
static inline gpucoll_status_t gc_nccl_check(struct gc_nccl_comm *comm, const char *what)
{
    return gc_nccl_wait(comm, GC_ncclInProgress, what);
}

#endif
