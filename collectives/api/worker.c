/* A worker thread for a binding, which waits as the library's own do. */
#include "runtime/base/worker.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "collectives/core/comm.h"
#include "gpucoll_handles.h"

struct gpucoll_worker {
    struct gc_worker thread;
};

gpucoll_status_t gpucoll_worker_create(gpucoll_comm_t comm, void (*serve)(void *context), void *context,
                                       gpucoll_worker_t *worker)
{
    struct gpucoll_worker *made = calloc(1, sizeof *made);
    gpucoll_status_t status;

    if (!made)
        return gc_fail_errno(ENOMEM, "start a thread");
    made->thread = (struct gc_worker){.serve = serve, .context = context, .fault = &comm->fault};
    status = gc_worker_start(&made->thread, "gpucoll-binding");
    if (status)
        free(made);
    else
        *worker = made;
    return status;
}

uint32_t gpucoll_worker_issue(gpucoll_worker_t worker)
{
    return gc_worker_issue(&worker->thread);
}

int gpucoll_worker_wait(gpucoll_worker_t worker, uint32_t ticket, int may_block)
{
    if (may_block)
        gc_worker_wait(&worker->thread, ticket);
    else if (!gc_worker_has_served(&worker->thread, ticket))
        sched_yield(); /* The worker may need this CPU. */
    return gc_worker_has_served(&worker->thread, ticket);
}

void gpucoll_worker_destroy(gpucoll_worker_t worker)
{
    if (worker)
        gc_worker_stop(&worker->thread);
    free(worker);
}
