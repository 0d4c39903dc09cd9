/*
 * What an ncclComm_t of ours points to. Its calls are *served* by gpucoll, or else the real NCCL runs them while
 * gpucoll *watches*. A watched one is *tuned* if a tuning file has gpucoll serve some of its calls. Any other handle is
 * *foreign*: the real NCCL has made it, and gets its calls unchanged. NCCL calls some of its own functions through the
 * global scope, so those arrive here too.
 *
 * Any thread may abort a communicator while others are in its calls. So each call holds it, and whoever lets go last
 * ends it. The struct stays for a while after that, so that a late call gets an error.
 */
#ifndef GN_COMM_H
#define GN_COMM_H

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "bindings/nccl/error.h"
#include "bindings/nccl/operators.h"

#define GN_MAGIC UINT64_C(0x216c6c6f63757067) /* "gpucoll!" */

enum gn_state { GN_BEING_MADE, GN_READY, GN_FAILED, GN_ENDED };

struct ncclComm {
    uint64_t magic;
    atomic_int holders; /* the program is one, until it destroys or aborts it */
    _Atomic enum gn_state state;
    ncclResult_t failure; /* of its making */
    int rank, size, device;
    gc_CUcontext context;
    ncclConfig_t *config; /* a copy, or NULL */
    _Atomic(gpucoll_comm_t) core;
    atomic_bool is_revoked;
    atomic_int is_aborted; /* libgpucoll reads it too, while the ranks meet */
    bool is_watched, is_tuned;

    /* If it is served or tuned. */
    gc_CUstream stream; /* for its share of a group that has several streams */
    gc_CUevent fork;
    struct gn_operators operators;

    /* If it is watched. */
    ncclComm_t real;
    atomic_bool is_halted; /* no call may enter the real NCCL with it any more */
    bool is_real_aborted;  /* under `halt_lock` */
    pthread_mutex_t halt_lock, launch_lock;
    atomic_bool is_launching; /* a non-blocking NCCL has yet to put its latest calls in `launch_stream` */
    gc_CUstream launch_stream;
};

static inline bool gn_is_foreign(ncclComm_t comm)
{
    return !comm || memcmp(comm, &(uint64_t){GN_MAGIC}, sizeof(uint64_t)) != 0;
}

/* One that is being made. `config` may be NULL. */
ncclResult_t gn_comm_new(const ncclConfig_t *config, ncclComm_t *comm);

/* Hold `comm` in whatever state it is. False if it has ended. */
bool gn_comm_grab(ncclComm_t comm);

/* Hold `comm` for `function`, which needs it to have been made. */
ncclResult_t gn_comm_hold(ncclComm_t comm, const char *function);

/* Returns the outcome of ending it, if this was the last holder. */
ncclResult_t gn_comm_release(ncclComm_t comm);

/* The error of a `function` whose communicator is not ready, or can make no more calls. */
ncclResult_t gn_comm_refuse(ncclComm_t comm, const char *function);

/* Before a `function` that only the real NCCL has: hold `comm` if it is ours, and replace it by the real handle. */
ncclResult_t gn_comm_find_real(ncclComm_t *comm, const char *function);

/* Release `comm` unless it is NULL, and pass `result` on. */
static inline ncclResult_t gn_comm_done(ncclComm_t comm, ncclResult_t result)
{
    if (comm)
        gn_comm_release(comm);
    return result;
}

/* The body of a function that passes its call on. Its parameter `comm` is among the arguments. */
#define GN_FORWARD(name, ...)                                                                 \
    ({                                                                                        \
        ncclComm_t given = comm;                                                              \
        const bool is_ours = !gn_is_foreign(given);                                           \
        const ncclResult_t refusal = gn_comm_find_real(&comm, #name);                         \
        refusal ? refusal : gn_comm_done(is_ours ? given : NULL, GN_REAL(name, __VA_ARGS__)); \
    })

/* Whether gpucoll serves `comm`, which has been made. */
static inline bool gn_is_served(ncclComm_t comm)
{
    return !gn_is_foreign(comm) && comm->state == GN_READY && !comm->is_watched;
}

#endif
