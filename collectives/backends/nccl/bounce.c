#include "collectives/backends/nccl/bounce.h"

#include <stdlib.h>

#include "runtime/memory/buffer_index.h"

enum { ALIGNMENT = 256 };

/* In a graph NCCL registers any memory from the virtual memory API, such as another communicator's symmetric buffer. */
static bool is_known_to_nccl(const struct gc_call *call, const struct gc_transfer *message)
{
    return gc_symmetric_buffer_find(call->regions, message->buffer, 1) ||
           (call->captured && gc_gpu_allocation_of(message->buffer) == GC_VIRTUAL_ALLOCATION);
}

/* The ranks compare such an all-to-all, so all its messages are in symmetric buffers at both ends. */
static bool is_symmetric_alltoall(uint64_t signature)
{
    return gc_sign_is_kind(signature, GC_ALLTOALL) && gc_sign_is_placed(signature);
}

/* The new memory could hold the whole launch so far, so the next one like it needs no more. */
static gpucoll_status_t grow(struct gc_nccl_bounce *self, size_t more)
{
    const gpucoll_status_t status = gc_device_scratch_grow(&self->scratch, self->used + more);

    return status ? gc_fail(status,
                            "the GPU has no room to copy %zu bytes of messages that lie in symmetric buffers.\n"
                            "Send and receive them in other memory, or unset GPUCOLL_SYMMETRIC.",
                            self->used + more)
                  : GPUCOLL_OK;
}

gpucoll_status_t gc_nccl_bounce_message(struct gc_nccl_bounce *self, const struct gc_call *call,
                                        struct gc_transfer *message)
{
    const size_t bytes = gc_round_up(message->bytes, ALIGNMENT);
    const struct gc_transfer given = *message;
    gpucoll_status_t status = GPUCOLL_OK;

    if (!bytes || is_symmetric_alltoall(call->signature) || !is_known_to_nccl(call, message))
        return GPUCOLL_OK;
    if (bytes > self->scratch.bytes - self->used)
        status = grow(self, bytes);
    if (status)
        return status;
    message->buffer = gc_pointer(self->scratch.address + self->used);
    self->used += bytes;
    return message->sends
               ? GC_CU(cuMemcpyAsync, gc_address(message->buffer), gc_address(given.buffer), given.bytes, call->stream)
               : gc_transfers_append(&self->receives, (struct gc_transfer[]){*message, given}, 2);
}

gpucoll_status_t gc_nccl_bounce_finish(struct gc_nccl_bounce *self, gc_CUstream stream, gpucoll_status_t status)
{
    const struct gc_transfer *list = self->receives.items;

    for (int i = 0; !status && i < self->receives.count; i += 2)
        status =
            GC_CU(cuMemcpyAsync, gc_address(list[i + 1].buffer), gc_address(list[i].buffer), list[i].bytes, stream);
    self->receives.count = 0;
    self->used = 0;
    return status;
}

void gc_nccl_bounce_close(struct gc_nccl_bounce *self, const struct gc_gpu *gpu)
{
    gc_device_scratch_close(&self->scratch, gpu);
    free(self->receives.items);
}
