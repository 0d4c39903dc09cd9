#include "collectives/core/device_monitor.h"

#include "collectives/core/stream_order.h"
#include "runtime/base/worker.h"

enum { TICK_NS = 250000000 };
enum { LONGEST_LIMIT_S = 60, LIMIT_FRACTION = 4, LEAST_GRACE_S = 3, LONGEST_GRACE_S = 30 };

static int64_t patience(const struct gc_settings *settings)
{
    double limit = LONGEST_LIMIT_S;

    if (settings->nccl_rules)
        return 0;
    if (settings->warn_after > 0 && settings->warn_after < limit)
        limit = settings->warn_after;
    if (settings->timeout > 0 && settings->timeout < limit)
        limit = settings->timeout;
    return (int64_t)(limit * 1e9 / LIMIT_FRACTION);
}

/* Returns what the GPU stands in. A call that has ended since the last look starts the wait afresh. */
static int32_t ask_gpu(struct gc_device_monitor *self, struct gc_calls *calls)
{
    const uint64_t before = self->finished;
    bool pushed;
    const bool has_entered = gc_gpu_enter(self->order->gpu, &pushed) == GPUCOLL_OK;

    self->idle = true;
    if (has_entered)
        gc_stream_order_poll(self->order, &self->idle);
    if (!self->idle)
        self->finished = gc_stream_order_finished(self->order);
    if (has_entered && self->order->timer)
        gc_device_timer_read(self->order->device_timer, true);
    gc_gpu_leave(pushed);
    atomic_store(&calls->is_in_graph, !self->idle && !atomic_load(&self->order->is_submitting) &&
                                          self->finished == atomic_load(&self->order->submitted));
    if (self->finished != before)
        gc_waiting_set(&calls->device, GC_AWAITS_NOTHING);
    return self->idle ? GC_AWAITS_NOTHING : gc_calls_latest(calls);
}

static void look(struct gc_device_monitor *self)
{
    struct gc_stream_order *order = self->order;
    struct gc_fault *fault = order->route->team->fault;
    struct gc_calls *calls = &order->journal->calls[GC_DEVICE_CALLS];
    const uint64_t activity = gc_stream_order_activity(order);
    int32_t awaited = GC_AWAITS_NOTHING;

    if (activity != self->activity) {
        self->activity = activity;
        self->active_at = gc_now();
        self->idle = false;
        atomic_store(&calls->is_in_graph, false);
        gc_waiting_set(&calls->device, GC_AWAITS_NOTHING);
    }
    self->idle &= !atomic_load(&order->is_submitting);
    if (!self->idle && gc_stream_order_poll(order, NULL) == GPUCOLL_OK &&
        gc_now() - self->active_at >= patience(fault->settings))
        awaited = ask_gpu(self, calls);
    gc_waiting_set(&calls->device, awaited);
}

static double grace(const struct gc_settings *settings)
{
    if (settings->timeout <= 0 || settings->timeout > LONGEST_GRACE_S)
        return LONGEST_GRACE_S;
    return settings->timeout > LEAST_GRACE_S ? settings->timeout : LEAST_GRACE_S;
}

/*
 * With some hundreds of calls in flight over a network, NCCL waits for room in a loop that its abort does not end, on
 * the calling thread or in a stream. A rank that cannot return would hang in silence, so the job ends after all.
 */
static void look_after_fault(struct gc_device_monitor *self, struct gc_fault *fault)
{
    const struct gc_calls *setups = &self->order->journal->calls[GC_SETUPS];
    const bool is_setting_up =
        atomic_load(&setups->finished) < atomic_load(&setups->started) && atomic_load(&setups->last) == GC_SETUP_ROUTES;
    const uint64_t before = self->finished;

    ask_gpu(self, &self->order->journal->calls[GC_DEVICE_CALLS]);
    if (!self->stuck_since || self->finished != before || (self->idle && !is_setting_up))
        self->stuck_since = gc_now();
    if ((double)(gc_now() - self->stuck_since) / 1e9 < grace(fault->settings))
        return;
    gc_log(GC_LOG_ERROR,
           "%s\nGPUCOLL_ON_FAULT=return cannot be kept: %s is in a call that NCCL has not given up in %g s.",
           fault->message, gc_roster_who(&fault->roster, fault->rank).text, grace(fault->settings));
    gc_abort_job();
}

static void read_timer(const struct gc_stream_order *order, bool may_call_cuda)
{
    bool pushed = false;

    gc_device_timer_read(order->device_timer, may_call_cuda && !gc_gpu_was_reset(order->gpu) &&
                                                  gc_gpu_enter(order->gpu, &pushed) == GPUCOLL_OK);
    gc_gpu_leave(pushed);
}

/* Returns false once the monitor is to stop. */
static bool await_tick(struct gc_device_monitor *self, int64_t tick)
{
    const int64_t due = gc_now() + tick;

    do {
        gc_futex_wait(&self->stopping, 0, self->order->timer ? GC_DEVICE_TIMER_TICK_NS : tick);
        if (self->order->timer)
            read_timer(self->order, gc_device_timer_wants_reading(self->order->device_timer));
    } while (self->order->timer && !atomic_load(&self->stopping) && gc_now() < due);
    return !atomic_load(&self->stopping);
}

static void *run(void *context)
{
    struct gc_device_monitor *self = context;
    struct gc_fault *fault = self->order->route->team->fault;

    gc_wait_mark_helper();
    gc_gpu_ignore_captures();
    while (await_tick(self, fault->settings->nccl_rules ? GC_DEVICE_MONITOR_NCCL_TICK_NS : TICK_NS)) {
        if (atomic_load(&fault->status) && !fault->is_fatal && gc_plan_compares_aside(&self->order->route->plan))
            look_after_fault(self, fault);
        else
            look(self);
    }
    if (self->order->timer) {
        read_timer(self->order, true); /* the caller waits for this thread */
        gc_device_timer_stop(self->order->device_timer);
    }
    return NULL;
}

gpucoll_status_t gc_device_monitor_start(struct gc_device_monitor *monitor, struct gc_stream_order *order)
{
    gpucoll_status_t status;

    *monitor = (struct gc_device_monitor){.order = order, .idle = true};
    status = gc_thread_start(&monitor->thread, "gpucoll-monitor", run, monitor);
    if (status)
        monitor->order = NULL;
    return status;
}

void gc_device_monitor_stop(struct gc_device_monitor *monitor)
{
    if (!monitor->order)
        return;
    atomic_store(&monitor->stopping, 1);
    gc_futex_wake(&monitor->stopping);
    pthread_join(monitor->thread, NULL);
    gc_waiting_set(&monitor->order->journal->calls[GC_DEVICE_CALLS].device, GC_AWAITS_NOTHING);
    monitor->order = NULL;
}
