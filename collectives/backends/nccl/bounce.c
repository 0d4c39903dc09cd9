#include "collectives/backends/nccl/bounce.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/memory/buffer_index.h"

enum { LEAST_BYTES = 2 << 20, ALIGNMENT = 256 };

struct gc_bounce_block {
    struct gc_bounce_block *next;
    gc_CUdeviceptr address;
    size_t bytes;
};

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

/* The new block could hold the whole launch so far, so the next one like it needs no other. */
static gpucoll_status_t grow(struct gc_nccl_bounce *self, size_t more)
{
    const size_t doubled = self->blocks ? 2 * self->blocks->bytes : LEAST_BYTES, needed = self->used + more;
    struct gc_bounce_block *block = malloc(sizeof *block);
    gpucoll_status_t status;
    int mode;

    if (!block)
        return gc_fail_errno(ENOMEM, "copy a message");
    *block = (struct gc_bounce_block){self->blocks, .bytes = doubled > needed ? doubled : needed};
    mode = gc_gpu_ignore_captures();
    status = gc_gpu_alloc(&block->address, block->bytes, 0);
    gc_gpu_heed_captures(mode);
    if (status) {
        free(block);
        return gc_fail(status,
                       "the GPU has no room to copy %zu bytes of messages that lie in symmetric buffers.\n"
                       "Send and receive them in other memory, or unset GPUCOLL_SYMMETRIC.",
                       needed);
    }
    self->blocks = block;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_nccl_bounce_message(struct gc_nccl_bounce *self, const struct gc_call *call,
                                        struct gc_transfer *message)
{
    const size_t bytes = gc_round_up(message->bytes, ALIGNMENT);
    const struct gc_transfer given = *message;
    gpucoll_status_t status = GPUCOLL_OK;

    if (!bytes || is_symmetric_alltoall(call->signature) || !is_known_to_nccl(call, message))
        return GPUCOLL_OK;
    if (!self->blocks || bytes > self->blocks->bytes - self->used)
        status = grow(self, bytes);
    if (status || !self->blocks)
        return status;
    message->buffer = gc_pointer(self->blocks->address + self->used);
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
    for (struct gc_bounce_block *block; (block = self->blocks) != NULL; free(block)) {
        self->blocks = block->next;
        GC_CU_RELEASE(gpu, cuMemFree, block->address);
    }
    free(self->receives.items);
}
