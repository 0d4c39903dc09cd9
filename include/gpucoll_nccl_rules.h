/**
 * @file gpucoll_nccl_rules.h
 * What a layer needs to give gpucoll the interface of NCCL, as our libnccl.so.2 does. Programs do not need it.
 */
#ifndef GPUCOLL_NCCL_RULES_H
#define GPUCOLL_NCCL_RULES_H

#include "gpucoll.h"

#ifdef __cplusplus
extern "C" {
#endif

/** 1 if gpucoll_get_id() of this release has made @p id; else 0. */
GPUCOLL_API int gpucoll_id_is_valid(const gpucoll_id_t *id);

/** @name Communicators that behave as NCCL's
 * @{ */

/**
 * As gpucoll_comm_from_id(), for one that follows NCCL's rules, as its parts will. Another thread can end the wait
 * for the ranks by setting @p cancelled, unless that is NULL.
 *
 * gpucoll_comm_prepare() sets up the device route alone, which starts small and grows with the first large calls.
 * Ranks in one process may share a GPU, and a call of one may then wait on the host for that of another. Buffers must
 * not be registered. End it with gpucoll_comm_leave(), or not at all: a rank that nobody waits for may be gone.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_join(const gpucoll_id_t *id, int rank, int size,
                                               const gpucoll_config_t *config, const int *cancelled,
                                               gpucoll_comm_t *comm);

/** A number that all ranks of @p comm have, and no other communicator. */
GPUCOLL_API uint64_t gpucoll_comm_key(gpucoll_comm_t comm);

/**
 * Make a communicator of all ranks but the @p count in @p excluded. Those do not call it, and may be gone.
 *
 * It also works after a fault, but not on a communicator that was made with MPI.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_shrink(gpucoll_comm_t comm, const int *excluded, int count,
                                                 gpucoll_comm_t *part);

/**
 * As gpucoll_comm_status(), and also find a fault that the GPU has just met, which takes a moment to explain.
 *
 * Unless @p idle is NULL, it asks CUDA whether every device call has ended, and sets it to 1 or 0.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_poll(gpucoll_comm_t comm, int *idle);

/** Wait until every device call of this rank has ended. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_flush(gpucoll_comm_t comm);

/**
 * As gpucoll_comm_abort() if this rank has a set-up in flight, or a call that does not end within 0.4 s. Otherwise it
 * spares the last calls of the others. Either way, this rank reports no fault but a mismatch from now on.
 */
GPUCOLL_API void gpucoll_comm_interrupt(gpucoll_comm_t comm);

/**
 * As gpucoll_comm_destroy(), but it waits only for this rank's calls, and for a second at most for other ranks.
 *
 * With @p give_up it interrupts @p comm, waits for neither, and returns no fault.
 */
GPUCOLL_API gpucoll_status_t gpucoll_comm_leave(gpucoll_comm_t comm, int give_up);

/**
 * Set to[i] to from[i] times @p factor in device memory, in the order of @p stream. It is local, and needs the route.
 *
 * @p factor points to one element of a real @p type. It is read now, or by the GPU if @p factor_on_device is not 0.
 */
GPUCOLL_API gpucoll_status_t gpucoll_scale(gpucoll_comm_t comm, void *to, const void *from, size_t count,
                                           gpucoll_type_t type, const void *factor, int factor_on_device,
                                           gpucoll_stream_t stream);

/** @} */

/** @name Watching calls that NCCL itself runs
 * Such a communicator moves no data, unless it is tuned. It is told of each call, and reports faults as any other
 * does.
 * @{ */

/** The library that runs the calls. */
typedef struct gpucoll_runner {
    void *token; /**< Rank 0's is copied to every rank. */
    size_t token_bytes;
    void (*start)(void *context); /**< Sets that library up once the token is there, while the watchdog looks on. */
    void *start_context;
    void (*halt)(void *context); /**< Frees its streams after a fault. It runs on any thread, and must not block. */
    void *halt_context;
} gpucoll_runner_t;

/** Collective, in place of gpucoll_comm_prepare(). */
GPUCOLL_API gpucoll_status_t gpucoll_comm_watch(gpucoll_comm_t comm, const gpucoll_runner_t *runner);

/**
 * 1 if @p comm watches, and a tuning file gives it calls of its own to run; else 0.
 *
 * Those are the calls for which gpucoll_comm_route_for() gives "peer". Make them in gpucoll, on any memory that the GPU
 * can reach, and do not announce them. They keep their order with the announced calls, once those are enqueued.
 */
GPUCOLL_API int gpucoll_comm_is_tuned(gpucoll_comm_t comm);

/** An even collective, or one end of a message. What it has no use for is 0. */
typedef struct gpucoll_call {
    gpucoll_collective_t collective;
    gpucoll_type_t type;
    gpucoll_op_t op;
    int root;  /**< Or the rank at the other end. */
    int sends; /**< 1 at the sending end. */
    size_t count;
} gpucoll_call_t;

/** Before @p call is enqueued. Those that are enqueued together pass the same @p stream. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_announce(gpucoll_comm_t comm, const gpucoll_call_t *call,
                                                   gpucoll_stream_t stream);

/** Once the calls that have been announced are in @p stream, or have failed to get there. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_enqueued(gpucoll_comm_t comm, gpucoll_stream_t stream);

/** That library has failed for good. Returns the fault, whose report names the cause if that can be found. */
GPUCOLL_API gpucoll_status_t gpucoll_comm_fail(gpucoll_comm_t comm, const char *reason);

/** @} */

#ifdef __cplusplus
}
#endif

#endif
