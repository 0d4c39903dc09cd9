#include "collectives/core/leave.h"

#include <stdlib.h>
#include <unistd.h>

#include "collectives/core/registry.h"
#include "collectives/core/teardown.h"

enum { PATIENCE_S = 1, EXIT_PATIENCE_S = 5, SIBLING_PATIENCE_S = 5, SECOND_NS = 1000000000 };
enum { ABORT_PATIENCE_NS = 4 * GC_DEVICE_MONITOR_NCCL_TICK_NS };

static struct {
    pid_t process;            /* that has the exit handler; a child of fork() is no rank */
    _Atomic uint32_t pending; /* communicators that threads are ending */
} leaving;

gpucoll_status_t gc_comm_poll(gpucoll_comm_t comm, bool *idle)
{
    gpucoll_status_t status;
    bool pushed = false;
    int mode;

    if (idle)
        *idle = true;
    if (!comm->routes[GC_DEVICE].engine || comm->is_inherited)
        return gc_fault_check(&comm->fault);
    if (!idle)
        return gc_stream_order_poll(&comm->device, NULL);
    mode = gc_gpu_ignore_captures();
    status = gc_gpu_enter(&comm->gpu, &pushed);
    if (!status)
        status = gc_stream_order_poll(&comm->device, idle);
    gc_gpu_leave(pushed);
    gc_gpu_heed_captures(mode);
    return status;
}

/* The monitor of the GPU's progress shows this wait to the watchdog. */
gpucoll_status_t gc_comm_await_idle(gpucoll_comm_t comm)
{
    struct gc_wait wait = {.fault = &comm->fault};
    gpucoll_status_t status;
    bool idle;

    while ((status = gc_comm_poll(comm, &idle)) == GPUCOLL_OK && !idle)
        gc_backoff(&wait, 0);
    return status;
}

/* No stream waits any more, and a halt would only cut short the last calls of other ranks. */
static void let_go(gpucoll_comm_t comm)
{
    if (atomic_load(&comm->fault.status))
        return;
    gc_device_monitor_stop(&comm->device.monitor);
    atomic_store(&comm->fault.halted, true);
    atomic_fetch_or(&comm->fault.tolerated, 1U << GPUCOLL_ERR_PEER);
}

/* At the exit, the program's other threads may still ask after it, and CUDA may be gone. So nothing is freed then. */
static void end(gpucoll_comm_t comm, bool at_exit)
{
    const bool had_fault = atomic_load(&comm->fault.status) != GPUCOLL_OK;
    gpucoll_comm_t kept = NULL;

    comm->next = NULL;
    gc_teardown(comm, at_exit ? &kept : NULL);
    if (!had_fault && gc_fault_check(&comm->fault) == GPUCOLL_ERR_MISMATCH)
        gc_log(GC_LOG_WARN, "%s", gpucoll_last_error()); /* no call is left to return it */
    if (gc_is_profiling())
        gc_recorder_flush();
    if (!at_exit)
        gc_comm_free(comm);
}

static void *run(void *context)
{
    gpucoll_comm_t comm = context;
    const bool at_exit = !atomic_load(&comm->is_left);

    gc_wait_mark_helper();
    gc_gpu_ignore_captures();
    if (at_exit) {
        gc_comm_await_idle(comm);
        let_go(comm);
    }
    end(comm, at_exit);
    atomic_fetch_sub(&leaving.pending, 1);
    gc_futex_wake(&leaving.pending);
    return NULL;
}

static void begin_ending(gpucoll_comm_t comm)
{
    pthread_t thread;

    atomic_fetch_add(&leaving.pending, 1);
    if (gc_thread_start(&thread, "gpucoll-leave", run, comm) == GPUCOLL_OK) {
        pthread_detach(thread);
        return;
    }
    gc_fault_commit(&comm->fault, GPUCOLL_ERR_SYSTEM, gpucoll_last_error());
    run(comm);
}

static void await_pending(int seconds)
{
    const int64_t deadline = gc_now() + (int64_t)seconds * SECOND_NS;
    uint32_t seen;

    for (int64_t left; (seen = atomic_load(&leaving.pending)) > 0 && (left = deadline - gc_now()) > 0;)
        gc_futex_wait(&leaving.pending, seen, left);
}

static void on_process_exit(int code, void *context)
{
    (void)context;
    if (code != 0 || getpid() != leaving.process)
        return;
    for (gpucoll_comm_t comm = gc_registry_take(NULL, GC_LEFT_AT_EXIT), next; comm; comm = next) {
        next = comm->next;
        begin_ending(comm);
    }
    await_pending(EXIT_PATIENCE_S);
}

void gc_comm_leave_at_exit(gpucoll_comm_t comm)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

    comm->owner = GC_LEFT_AT_EXIT;
    pthread_mutex_lock(&lock);
    if (leaving.process != getpid()) {
        leaving.process = getpid();
        leaving.pending = 0;
        on_exit(on_process_exit, NULL);
    }
    pthread_mutex_unlock(&lock);
}

/*
 * An abort spoils whatever another rank has not yet seen to end, and its monitor looks only now and then. So that gets
 * the time to look, and this rank's calls the time to end.
 */
void gc_comm_interrupt(gpucoll_comm_t comm)
{
    const struct gc_calls *setups = &comm->journal.calls[GC_SETUPS];
    const int64_t deadline = gc_now() + ABORT_PATIENCE_NS;
    struct gc_wait wait = {.fault = &comm->fault, .for_sibling = true};
    bool idle;

    atomic_store(&comm->has_given_up, true);
    atomic_store(&comm->fault.tolerated, ~(1U << GPUCOLL_ERR_MISMATCH));
    /* A program aborts the ranks of its process one after the other, and must live to reach the last. */
    if (gc_comm_poll(comm, &idle) == GPUCOLL_OK && !idle)
        gc_registry_excuse(comm->id, gc_now() + (int64_t)SIBLING_PATIENCE_S * SECOND_NS);
    while (gc_comm_poll(comm, &idle) == GPUCOLL_OK && !idle && gc_now() < deadline)
        gc_backoff(&wait, 0);
    if (!idle || atomic_load(&setups->finished) < atomic_load(&setups->started))
        gpucoll_comm_abort(comm);
}

gpucoll_status_t gc_comm_leave(gpucoll_comm_t comm, bool gives_up)
{
    const uint64_t id = comm->id;
    gpucoll_status_t status = GPUCOLL_OK;

    if (comm->is_inherited || !gc_registry_take(comm, 0)) /* the exit has taken it */
        return GPUCOLL_OK;
    if (gives_up)
        gc_comm_interrupt(comm);
    else if (!gc_gpu_was_reset(&comm->gpu))
        status = gc_comm_await_idle(comm);
    let_go(comm);
    atomic_store(&comm->is_left, true);
    if (atomic_load(&comm->fault.status)) {
        end(comm, false);
        return status;
    }
    begin_ending(comm);
    /* This very thread may have yet to leave it as another rank. */
    if (!gives_up && !gc_registry_has(id))
        await_pending(PATIENCE_S);
    return status;
}
