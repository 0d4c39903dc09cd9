/* Communicators whose calls the real NCCL runs, while gpucoll watches. The caller holds each one. */
#ifndef GN_WATCH_H
#define GN_WATCH_H

#include "bindings/nccl/group.h"

/* Before the real NCCL launches a batch, and after. They pass over one that is served. */
ncclResult_t gn_watch_announce(const struct gn_batch *batch);
ncclResult_t gn_watch_enqueued(const struct gn_batch *batch, bool is_in_progress);

/* The real NCCL's ncclCommGetAsyncError(). */
ncclResult_t gn_watch_poll(ncclComm_t comm);

/* Wait until a non-blocking NCCL has put its latest calls in their stream. */
ncclResult_t gn_watch_await_launch(ncclComm_t comm);

/* Whether gpucoll serves this call of a tuned communicator. All ranks that agree on the call get the same answer. */
bool gn_watch_takes(const struct gn_call *call);

/* Abort the real communicator, unless that has been done. */
void gn_watch_abort(ncclComm_t comm);

/* Begin that on a thread. It is the `halt` of a gpucoll_runner_t, and its communicator need not be held. */
void gn_watch_halt(void *context);

#endif
