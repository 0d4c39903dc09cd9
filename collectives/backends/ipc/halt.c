/*
 * Freeing the streams after a fault. A leader's kernel that ran now would follow descriptors that are left from past
 * calls. So its control block is poisoned first, and only then do the flags end every wait.
 */
#include <time.h>

#include "collectives/backends/ipc/ipc.h"
#include "runtime/base/worker.h"
#include "runtime/cuda/memops.h"

enum { POISON_LIMIT_NS = 200000000, SECOND_NS = 1000000000 };

static void *poison_leader(void *context)
{
    const struct gc_ipc *self = context;
    gc_CUstream stream = NULL;
    struct gc_memops batch;

    batch.count = 0;
    gc_memops_write32(&batch, self->control_blocks[0] + offsetof(struct gc_ipc_control_block, poisoned), 1);
    gc_gpu_ignore_captures();
    if (gc_gpu_enter(self->team.gpu, &(bool){false}) == GPUCOLL_OK && gc_gpu_stream(&stream) == GPUCOLL_OK) {
        if (gc_memops_flush(&batch, stream) == GPUCOLL_OK)
            gc_cuda.cuStreamSynchronize(stream);
        gc_cuda.cuStreamDestroy(stream);
    }
    return NULL;
}

static void end_waits(const struct gc_ipc *self)
{
    for (int rank = 0; rank < self->team.size; rank++)
        gc_ipc_flags(self)[rank].aborted = 1;
    for (int i = 0; i < self->team.size * self->team.size; i++)
        gc_ipc_mailboxes(self)[i].aborted = 1;
}

/* The write may queue behind the very wait that is to be ended. Returns whether `writer` has yet to be joined. */
static bool poison_and_end_waits(struct gc_ipc *self, pthread_t *writer)
{
    const bool started = gc_thread_start(writer, "gpucoll-abort", poison_leader, self) == GPUCOLL_OK;
    struct timespec deadline;
    bool late;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + POISON_LIMIT_NS) / SECOND_NS;
    deadline.tv_nsec = (deadline.tv_nsec + POISON_LIMIT_NS) % SECOND_NS;
    late = started && pthread_timedjoin_np(*writer, NULL, &deadline) != 0;
    end_waits(self);
    return late;
}

static void *run_halt(void *context)
{
    pthread_t writer;

    if (poison_and_end_waits(context, &writer))
        pthread_join(writer, NULL);
    return NULL;
}

void gc_ipc_halt(struct gc_engine *engine)
{
    struct gc_ipc *self = (struct gc_ipc *)engine;
    const bool has_leader = !self->lanes;

    /* The process is about to exit, and would not wait for a thread to stop the kernels. */
    if (has_leader && self->team.fault->is_fatal)
        self->has_halt_thread = poison_and_end_waits(self, &self->halt_thread);
    else if (has_leader && gc_thread_start(&self->halt_thread, "gpucoll-abort", run_halt, self) == GPUCOLL_OK)
        self->has_halt_thread = true;
    else
        end_waits(self);
}
