/*
 * NCCL needs a message to be in a symmetric buffer at both its ends, or at neither. A rank knows only its own, so it
 * passes such a message through ordinary memory. Each launch uses that from its start, since launches do not overlap.
 */
#ifndef GC_NCCL_BOUNCE_H
#define GC_NCCL_BOUNCE_H

#include "collectives/call/call.h"
#include "runtime/memory/device_scratch.h"

/* Zeroed to begin with. */
struct gc_nccl_bounce {
    struct gc_device_scratch scratch;
    size_t used;                  /* of that, in the coming launch */
    struct gc_transfers receives; /* in pairs: where each arrives, and where it belongs */
};

/* Before the launch: point `message`, which is one of `call`, to ordinary memory if it is not there. */
gpucoll_status_t gc_nccl_bounce_message(struct gc_nccl_bounce *self, const struct gc_call *call,
                                        struct gc_transfer *message);

/* After the launch, which gave `status`: copy what it receives to where that belongs. */
gpucoll_status_t gc_nccl_bounce_finish(struct gc_nccl_bounce *self, gc_CUstream stream, gpucoll_status_t status);

void gc_nccl_bounce_close(struct gc_nccl_bounce *self, const struct gc_gpu *gpu);

#endif
