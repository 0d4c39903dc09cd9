/* Waiting for a communicator's device calls, and for their comparison. */
#include <time.h>

#include "collectives/core/stream_order.h"
#include "runtime/base/wait.h"

enum { LONG_WAIT_NS = 20000000, NAP_NS = 1000000, NAPS_FOR_A_CAUSE = 1000 };

static struct gc_log_position all_begun(const struct gc_stream_order *order)
{
    return order->log.complete ? gc_position_load(&order->log.entries->begun) : (struct gc_log_position){0};
}

/* NCCL fails on a message that is too long. The watchdog can say which that was, and claims the fault if so. */
static void look_for_cause(const struct gc_stream_order *order)
{
    const struct gc_log_position messages = {.messages = all_begun(order).messages};
    const struct gc_fault *fault = order->route->team->fault;

    if (!messages.messages)
        return;
    gc_comparison_ask(&order->comparison, messages);
    for (int i = 0; i < NAPS_FOR_A_CAUSE && !fault->pending && !fault->status; i++)
        if (!gc_comparison_covers(&order->comparison, messages))
            nanosleep(&(struct timespec){0, NAP_NS}, NULL);
}

gpucoll_status_t gc_stream_order_fail(const struct gc_stream_order *order, gpucoll_status_t status)
{
    look_for_cause(order);
    return gc_fault_raise(order->route->team->fault, status);
}

gpucoll_status_t gc_stream_order_check(const struct gc_stream_order *order)
{
    gpucoll_status_t status = gc_fault_check(order->route->team->fault);

    if (status || (status = gc_engine_check(order->route->engine)) == GPUCOLL_OK)
        return status;
    return gc_stream_order_fail(order, status);
}

/* An event that was never recorded counts as reached. */
static gc_CUevent last_event(const struct gc_stream_order *order)
{
    return order->has_graphs ? order->graphs.serial : gc_submission(order, order->submitted)->end;
}

static bool is_pending(gc_CUevent event)
{
    return gc_cuda.cuEventQuery(event) == GC_CUDA_ERROR_NOT_READY;
}

bool gc_stream_order_is_busy(const struct gc_stream_order *order)
{
    return order->submissions && is_pending(last_event(order));
}

/* A fault lets streams run on, so it is looked for after them. */
gpucoll_status_t gc_stream_order_poll(struct gc_stream_order *order, bool *idle)
{
    const uint64_t activity = gc_stream_order_activity(order);
    gpucoll_status_t status;

    if (idle)
        *idle = !atomic_load(&order->is_submitting) && !gc_stream_order_is_busy(order);
    if (activity == atomic_load(&order->settled) && (!idle || *idle))
        return gc_fault_check(order->route->team->fault);
    status = gc_stream_order_check(order);
    if (!status && idle && *idle)
        atomic_store(&order->settled, activity);
    return status;
}

static uint64_t oldest_kept(const struct gc_stream_order *order)
{
    const uint64_t submitted = order->submitted;

    return submitted < GC_LOGGED_CALLS - 1 ? 1 : submitted - (GC_LOGGED_CALLS - 2);
}

uint64_t gc_stream_order_finished(const struct gc_stream_order *order)
{
    uint64_t finished = oldest_kept(order) - 1, pending = order->submitted;

    if (!is_pending(gc_submission(order, pending)->end))
        return pending;
    while (pending - finished > 1) {
        const uint64_t middle = finished + (pending - finished) / 2;

        *(is_pending(gc_submission(order, middle)->end) ? &pending : &finished) = middle;
    }
    return finished;
}

static struct gc_log_position position_after(const struct gc_stream_order *order, uint64_t submission)
{
    return gc_position_load(&order->log.entries->after[submission % GC_LOGGED_CALLS]);
}

static uint64_t most(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/*
 * What must be compared for a goal that has been reached. The program's own events may have put any call that has ended
 * before it. But the root of a broadcast, say, can end before other ranks have made theirs, and they may be waiting for
 * this one. So can an empty receive. Those count only if they are known to come before the goal.
 */
static struct gc_log_position needed_for(const struct gc_stream_order *order, const struct gc_device_goal *goal)
{
    const struct gc_log_position in_graphs = gc_position_load(&order->log.entries->after_graphs);
    const uint64_t stream = goal->event ? UINT64_MAX : gc_gpu_stream_id(goal->stream), oldest = oldest_kept(order);
    uint64_t messages = 0;

    for (uint64_t number = gc_stream_order_finished(order); number >= oldest; number--) {
        const struct gc_submission *submission = gc_submission(order, number);
        const struct gc_log_position position = position_after(order, number);

        messages = most(messages, position.messages);
        if (number <= goal->submission || submission->needs_all || submission->stream == stream ||
            gc_comparison_covers(&order->comparison, position))
            return (struct gc_log_position){most(position.calls, in_graphs.calls), most(messages, in_graphs.messages)};
        if (submission->has_empty_receive)
            messages = 0;
    }
    return (struct gc_log_position){in_graphs.calls, most(messages, in_graphs.messages)};
}

static gpucoll_status_t reach(struct gc_stream_order *order, struct gc_device_goal *goal)
{
    const int result = goal->event ? gc_cuda.cuEventQuery(goal->event) : gc_cuda.cuStreamQuery(goal->stream);
    const struct gc_log_position begun = all_begun(order);

    goal->reached = result == GC_CUDA_SUCCESS;
    if (!order->log.complete || gc_comparison_covers(&order->comparison, begun))
        goal->needed = (struct gc_log_position){0};
    else if (goal->reached)
        goal->needed = needed_for(order, goal);
    else if (!order->log.on_gpu)
        gc_comparison_anticipate(&order->comparison, begun);
    return goal->reached || result == GC_CUDA_ERROR_NOT_READY ? GPUCOLL_OK : gc_cuda_fail(result, "work on the GPU");
}

gpucoll_status_t gc_stream_order_test(struct gc_stream_order *order, struct gc_device_goal *goal, bool *done)
{
    const gpucoll_status_t failure = goal->reached ? GPUCOLL_OK : reach(order, goal);
    /* A fault lets streams run on, so it is looked for after them. */
    const gpucoll_status_t fault = gc_stream_order_check(order);

    *done = !fault && goal->reached &&
            (!(goal->needed.calls | goal->needed.messages) || gc_comparison_test(&order->comparison, goal->needed));
    return fault ? fault : failure;
}

/* Show the watchdog what a long wait is for. The program's own kernels may take as long as they like after ours. */
static void show_wait(const struct gc_stream_order *order, const struct gc_device_goal *goal)
{
    struct gc_calls *calls = &order->journal->calls[GC_DEVICE_CALLS];

    if (!goal->event && gc_cuda.cuStreamGetId && gc_gpu_stream_id(goal->stream) == order->last_stream)
        gc_calls_join_all(calls);
    gc_calls_await(calls, goal->reached                    ? GC_AWAITS_CALLS
                          : gc_stream_order_is_busy(order) ? gc_calls_latest(calls)
                                                           : GC_AWAITS_NOTHING);
}

gpucoll_status_t gc_stream_order_wait(struct gc_stream_order *order, struct gc_device_goal *goal)
{
    /* On one CPU, spinning would starve the thread that stages for this very stream. */
    struct gc_wait wait = {.fault = order->route->team->fault,
                           .for_sibling = gc_plan_stages_on_host(&order->route->plan) && !gc_wait_has_spare_cpu()};
    gpucoll_status_t status;
    bool done;

    while ((status = gc_stream_order_test(order, goal, &done)) == GPUCOLL_OK && !done) {
        wait.for_sibling |= goal->reached; /* the watchdog may have to do the comparing */
        gc_backoff(&wait, 0);
        if (wait.started && gc_now() - wait.started > LONG_WAIT_NS)
            show_wait(order, goal);
    }
    gc_calls_await(&order->journal->calls[GC_DEVICE_CALLS], GC_AWAITS_NOTHING);
    return status;
}

gpucoll_status_t gc_stream_order_drain(struct gc_stream_order *order)
{
    struct gc_device_goal goal = {.event = last_event(order), .submission = order->submitted};

    /* A reset has waited for all the work. What it destroyed cannot be asked, but the log is still there. */
    if (gc_gpu_was_reset(order->gpu)) {
        goal.reached = true;
        goal.needed = all_begun(order);
    }
    return gc_stream_order_wait(order, &goal);
}

void gc_stream_order_halt(const struct gc_stream_order *order)
{
    struct gc_wait wait = {.fault = order->route->team->fault, .for_sibling = true};

    gc_fault_halt(wait.fault);
    while (!gc_gpu_was_reset(order->gpu) && gc_stream_order_is_busy(order))
        gc_backoff(&wait, 0);
}
