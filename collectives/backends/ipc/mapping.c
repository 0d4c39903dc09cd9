/*
 * Mapping the other ranks' memory. Siblings open the same handles in one context, and the driver then counts them. But
 * it can fail with "already mapped" if they do so at the same moment, so they take turns. Closing waits for the
 * context's streams, and must not hold up an open.
 */
#include "collectives/backends/ipc/ipc.h"

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER, closing = PTHREAD_MUTEX_INITIALIZER;

static bool is_foreign(const struct gc_ipc *self, int rank)
{
    return rank != self->team.rank && !gc_ipc_is_sibling(self, rank);
}

gpucoll_status_t gc_ipc_map(const struct gc_ipc *self, int rank, const struct gc_ipc_export *offer,
                            gc_CUdeviceptr *address)
{
    gc_CUdeviceptr mapped = offer->address;
    gpucoll_status_t status = GPUCOLL_OK;

    if (is_foreign(self, rank)) {
        pthread_mutex_lock(&opening);
        status = GC_CU(cuIpcOpenMemHandle, &mapped, offer->handle, GC_CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        pthread_mutex_unlock(&opening);
    }
    if (!status)
        *address = mapped;
    return status;
}

void gc_ipc_unmap(const struct gc_ipc *self, const gc_CUdeviceptr *addresses)
{
    if (self->siblings.count)
        pthread_mutex_lock(&closing);
    for (int rank = 0; rank < self->team.size; rank++)
        if (is_foreign(self, rank))
            GC_CU_RELEASE(self->team.gpu, cuIpcCloseMemHandle, addresses[rank]);
    if (self->siblings.count)
        pthread_mutex_unlock(&closing);
}
