/*
 * Freeing device memory that another process has open is undefined. So an engine that closes keeps its own, and counts
 * itself in shared memory, until all have. That needs no message, and so works after a fault too.
 */
#include <stdlib.h>

#include "collectives/backends/ipc/ipc.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct gc_ipc *closed;

static void release(struct gc_ipc *self)
{
    for (int use = 0; use < GC_IPC_USES; use++)
        GC_CU_RELEASE(&self->closed_on, cuMemFree, self->grown[use][self->team.rank]);
    GC_CU_RELEASE(&self->closed_on, cuMemFree, self->control_blocks[self->team.rank]);
    gc_shm_segment_close(&self->segment);
    free(self);
}

void gc_ipc_close(struct gc_engine *engine)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;

    if (self->has_halt_thread)
        pthread_join(self->halt_thread, NULL);
    for (int use = 0; use < GC_IPC_USES; use++)
        gc_ipc_unmap(self, self->grown[use]);
    gc_ipc_unmap(self, self->control_blocks);
    if (self->flags)
        GC_CU_RELEASE(self->team.gpu, cuMemHostUnregister, self->segment.base);
    gc_kernels_release(self->kernels);
    free(self->comm_ranks);
    if (self->segment.base)
        atomic_fetch_add(&gc_ipc_host_state(self)->closed, 1);
    if (!self->control_blocks[self->team.rank]) {
        release(self);
        return;
    }
    self->closed_on = *self->team.gpu;
    pthread_mutex_lock(&lock);
    self->next_closed = closed;
    closed = self;
    pthread_mutex_unlock(&lock);
}

static struct gc_ipc *take_unused(const struct gc_gpu *gpu)
{
    struct gc_ipc **link = &closed, *self;

    pthread_mutex_lock(&lock);
    while ((self = *link) != NULL &&
           (self->closed_on.context != gpu->context || atomic_load(&gc_ipc_host_state(self)->closed) < self->team.size))
        link = &self->next_closed;
    if (self)
        *link = self->next_closed;
    pthread_mutex_unlock(&lock);
    return self;
}

void gc_ipc_reclaim(const struct gc_gpu *gpu)
{
    for (struct gc_ipc *self; (self = take_unused(gpu)) != NULL;)
        release(self);
}
