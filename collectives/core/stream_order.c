#include "collectives/core/stream_order.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/base/wait.h"

enum { COMPARED_EVERY = GC_LOGGED_CALLS / 4 };

static gpucoll_status_t make_events(struct gc_stream_order *order)
{
    gpucoll_status_t status = gc_gpu_event(&order->fork);

    if (!status)
        status = gc_gpu_event(&order->graphs.serial);
    if (status)
        return status;
    order->submissions = calloc(GC_LOGGED_CALLS, sizeof *order->submissions);
    if (!order->submissions)
        return gc_fail_errno(ENOMEM, "set up a route");
    for (int i = 0; !status && i < GC_LOGGED_CALLS; i++)
        status = gc_gpu_event(&order->submissions[i].end);
    return status;
}

static gpucoll_status_t acquire(struct gc_stream_order *order)
{
    gpucoll_status_t status = gc_gpu_stream(&order->side);

    if (!status)
        status = make_events(order);
    if (!status)
        status = gc_call_log_open(&order->log, order->route->team);
    if (!status && order->timer)
        status = gc_device_timer_open(order, order->timer, &order->device_timer);
    return status ? status : gc_device_monitor_start(&order->monitor, order);
}

static bool needs_comparing(const struct gc_route *route)
{
    return route->team->size > 1 && gc_plan_compares_aside(&route->plan);
}

gpucoll_status_t gc_stream_order_open(struct gc_stream_order *order)
{
    const struct gc_team *team = order->route->team;
    gpucoll_status_t status;

    if (order->side)
        return GPUCOLL_OK;
    status = gc_team_agree(team, acquire(order));
    if (status)
        gc_stream_order_close(order);
    return status;
}

void gc_stream_order_start(struct gc_stream_order *order)
{
    const struct gc_team *team = order->route->team;

    order->log.complete = needs_comparing(order->route);
    order->log.has_messages = order->log.complete && order->route->engine->passes_any_message;
    order->comparison = (struct gc_comparison){&order->journal->agreement, .team = team};
    gc_call_log_start(&order->log, team);
    if (order->timer)
        gc_device_timer_start(order->device_timer);
    atomic_store(&order->journal->agreement.log, order->log.entries);
    atomic_store(&order->journal->agreement.channels, order->log.has_messages ? order->log.channels : NULL);
}

void gc_stream_order_stop(struct gc_stream_order *order)
{
    gc_device_monitor_stop(&order->monitor);
    if (order->log.complete)
        gc_comparison_close(&order->comparison);
}

void gc_stream_order_close(struct gc_stream_order *order)
{
    gc_device_monitor_stop(&order->monitor);
    atomic_store(&order->journal->agreement.log, NULL);
    atomic_store(&order->journal->agreement.channels, NULL);
    gc_device_timer_close(order->device_timer);
    gc_call_log_close(&order->log);
    gc_graph_order_close(&order->graphs, order->gpu);
    for (int i = 0; order->submissions && i < GC_LOGGED_CALLS; i++)
        GC_CU_RELEASE(order->gpu, cuEventDestroy, order->submissions[i].end);
    free(order->submissions);
    GC_CU_RELEASE(order->gpu, cuEventDestroy, order->fork);
    GC_CU_RELEASE(order->gpu, cuStreamDestroy, order->side);
    *order = (struct gc_stream_order){order->route, order->journal, order->gpu, .timer = order->timer};
}

/* Keep the log from forgetting a call that has not been compared. The driver's own queue would be full by then. */
static gpucoll_status_t make_room(struct gc_stream_order *order)
{
    const uint64_t begun = order->log.entries->begun.calls, lead = 2 * (uint64_t)COMPARED_EVERY;
    struct gc_calls *calls = &order->journal->calls[GC_DEVICE_CALLS];
    struct gc_wait wait = {.fault = order->route->team->fault};
    gpucoll_status_t status = GPUCOLL_OK;

    if (begun % COMPARED_EVERY != 0)
        return GPUCOLL_OK;
    if (order->log.entries->begun.messages)
        gc_comparison_vote(&order->comparison);
    gc_comparison_ask(&order->comparison, (struct gc_log_position){.calls = begun});
    while (!status && begun > lead &&
           !gc_comparison_covers(&order->comparison, (struct gc_log_position){.calls = begun - lead}))
        if ((status = gc_backoff(&wait, 0)) == GPUCOLL_OK && wait.started)
            gc_calls_await(calls, GC_AWAITS_CALLS);
    if (wait.started)
        gc_calls_await(calls, GC_AWAITS_NOTHING);
    return status;
}

/* From now on the serial event marks the end of all work, so it must begin at the end of the submissions. */
static gpucoll_status_t admit_graphs(struct gc_stream_order *order)
{
    gpucoll_status_t status = GC_CU(cuStreamWaitEvent, order->side, gc_submission(order, order->submitted)->end, 0);

    if (!status)
        status = GC_CU(cuEventRecord, order->graphs.serial, order->side);
    atomic_store(&order->has_graphs, !status);
    return status;
}

static gpucoll_status_t find_capture(struct gc_stream_order *order, gc_CUstream stream, uint64_t id,
                                     struct gc_capture **capture)
{
    const gpucoll_status_t status = order->has_graphs ? GPUCOLL_OK : admit_graphs(order);

    return status ? status : gc_graph_order_find(&order->graphs, stream, id, order->fork, capture);
}

static gpucoll_status_t run_on_engine(struct gc_engine *engine, const struct gc_call *call)
{
    gpucoll_status_t status = GPUCOLL_OK;

    if (call->kind != GC_GROUP)
        return engine->run(engine, call);
    for (size_t i = 0; !status && i < call->count; i++) {
        const struct gc_call member = gc_call_member(call, i);

        status = engine->run(engine, &member);
    }
    return gc_engine_flush(engine, status);
}

/* As the next submission, or in `capture` if that is not NULL. */
static gpucoll_status_t log_one(struct gc_stream_order *order, const struct gc_call *call, struct gc_capture *capture)
{
    gpucoll_status_t status;

    if (capture)
        return gc_call_log_capture(&order->log, call, &capture->run);
    if (order->is_shared && call->kind != GC_P2P_BATCH) /* as in gc_stream_order_announce() */
        return GPUCOLL_OK;
    status = order->log.complete && !order->log.on_gpu && !order->is_shared ? make_room(order) : GPUCOLL_OK;
    return status ? status : gc_call_log_add(&order->log, call, order->submitted + 1);
}

/* A group has an entry before those of its members, so ranks that group the same calls differently disagree. */
static gpucoll_status_t log_call(struct gc_stream_order *order, const struct gc_call *call, struct gc_capture *capture)
{
    gpucoll_status_t status = log_one(order, call, capture);

    for (size_t i = 0; !status && i < gc_call_member_count(call); i++) {
        const struct gc_call member = gc_call_member(call, i);

        status = log_one(order, &member, capture);
    }
    return status;
}

static gpucoll_status_t time_call(const struct gc_stream_order *order, const struct gc_call *call, gc_site site)
{
    return order->timer ? gc_device_timer_begin(order->device_timer, call, site) : GPUCOLL_OK;
}

static gpucoll_status_t end_capture(struct gc_stream_order *order, struct gc_capture *capture, gc_CUstream stream)
{
    const gpucoll_status_t status =
        order->timer ? gc_device_timer_end_capture(order->device_timer, stream) : GPUCOLL_OK;

    return status ? status : gc_graph_order_end(&order->graphs, &order->log, capture, stream);
}

static gpucoll_status_t capture_call(struct gc_stream_order *order, struct gc_call *call, gc_site site, uint64_t id,
                                     bool aside)
{
    struct gc_capture *capture = NULL;
    gpucoll_status_t status = find_capture(order, call->stream, id, &capture);

    if (status)
        return status;
    if (aside) {
        status = gc_gpu_follow(capture->side, call->stream, order->fork);
        call->stream = capture->side;
    }
    if (!status)
        status = gc_graph_order_begin(&order->graphs, capture, call->stream);
    if (!status)
        status = log_call(order, call, capture);
    if (!status)
        status = time_call(order, call, site);
    if (!status)
        status = run_on_engine(order->route->engine, call);
    return status ? status : end_capture(order, capture, call->stream);
}

static gpucoll_status_t follow_last(struct gc_stream_order *order, gc_CUstream stream, uint64_t id)
{
    const bool same = gc_cuda.cuStreamGetId && id == order->last_stream;

    order->last_stream = id;
    if (order->has_graphs)
        return GC_CU(cuStreamWaitEvent, stream, order->graphs.serial, 0);
    return same || !order->submitted ? GPUCOLL_OK
                                     : GC_CU(cuStreamWaitEvent, stream, gc_submission(order, order->submitted)->end, 0);
}

static bool needs_all(const struct gc_call *call)
{
    const struct gc_flow flow = gc_kinds[call->kind].flow;

    return call->kind == GC_BARRIER ||
           (call->count && (!gc_call_is_list(call) || gc_kind_wraps_allreduce(call->kind)) && flow.from != GC_ROOT &&
            flow.to != GC_ROOT);
}

static bool has_empty_receive(const struct gc_call_log *log, const struct gc_call *call)
{
    if (!log->has_messages || !gc_call_has_messages(call))
        return gc_call_log_has_blocks(log, call);
    for (int i = 0; i < call->transfer_count; i++)
        if (!call->transfers[i].sends && !call->transfers[i].bytes)
            return true;
    return false;
}

static void note_dependencies(const struct gc_call_log *log, const struct gc_call *call,
                              struct gc_submission *submission)
{
    bool all = needs_all(call), empty = has_empty_receive(log, call);

    for (size_t i = 0; i < gc_call_member_count(call); i++) {
        all |= needs_all(&call->members[i]);
        empty |= has_empty_receive(log, &call->members[i]);
    }
    atomic_store_explicit(&submission->needs_all, all, memory_order_relaxed);
    submission->has_empty_receive = empty;
}

static gpucoll_status_t record_end(const struct gc_stream_order *order, uint64_t number, gc_CUstream stream)
{
    gpucoll_status_t status = order->timer ? gc_device_timer_end(order->device_timer, number, stream) : GPUCOLL_OK;

    if (!status && order->has_graphs)
        status = GC_CU(cuEventRecord, order->graphs.serial, stream);
    return status ? status : GC_CU(cuEventRecord, gc_submission(order, number)->end, stream);
}

static gpucoll_status_t submit(struct gc_stream_order *order, const struct gc_call *call, gc_site site, bool aside)
{
    const uint64_t number = order->submitted + 1, id = gc_gpu_stream_id(call->stream);
    struct gc_submission *submission = gc_submission(order, number);
    gpucoll_status_t status = follow_last(order, call->stream, id);

    if (!status)
        status = log_call(order, call, NULL);
    if (!status)
        status = time_call(order, call, site);
    atomic_store_explicit(&order->is_submitting, true, memory_order_relaxed);
    if (!status)
        status = run_on_engine(order->route->engine, call);
    atomic_store_explicit(&order->is_submitting, false, memory_order_relaxed);
    if (!status)
        status = record_end(order, number, call->stream);
    if (status)
        return status;
    atomic_store_explicit(&submission->stream, aside ? 0 : id, memory_order_relaxed);
    note_dependencies(&order->log, call, submission);
    atomic_store_explicit(&order->submitted, number, memory_order_release);
    return GPUCOLL_OK;
}

static gpucoll_status_t submit_aside(struct gc_stream_order *order, struct gc_call *call, gc_site site,
                                     const struct gpucoll_request *request)
{
    const gpucoll_status_t status = request->queued ? GC_CU(cuStreamWaitEvent, order->side, request->event, 0)
                                                    : gc_gpu_follow(order->side, call->stream, order->fork);

    call->stream = order->side;
    return status ? status : submit(order, call, site, true);
}

gpucoll_status_t gc_stream_order_run(struct gc_stream_order *order, struct gc_call *call, gc_site site,
                                     uint64_t capture, struct gpucoll_request *request)
{
    const gpucoll_status_t status = call->captured ? capture_call(order, call, site, capture, request != NULL)
                                    : request      ? submit_aside(order, call, site, request)
                                                   : submit(order, call, site, false);

    if (status || !request)
        return status;
    request->goal = (struct gc_device_goal){.event = request->event, .submission = order->submitted};
    return GC_CU(cuEventRecord, request->event, call->stream);
}

/* The other library keeps its own calls in order. Only our own kernels, and those that write the log, need more. */
static gpucoll_status_t begin_observing(struct gc_stream_order *order, const struct gc_call *call)
{
    uint64_t id = 0;
    bool captured;
    gpucoll_status_t status = gc_gpu_capture(call->stream, gc_kinds[call->kind].name, &captured, &id);

    order->observed = NULL;
    if (!status && captured)
        status = find_capture(order, call->stream, id, &order->observed);
    if (!status && order->observed)
        status = gc_graph_order_begin(&order->graphs, order->observed, call->stream);
    else if (!status && (order->has_graphs || order->is_shared))
        status = follow_last(order, call->stream, gc_gpu_stream_id(call->stream));
    atomic_store_explicit(&order->is_submitting, !status, memory_order_relaxed);
    return status;
}

/* All ranks capture a call or none does. So the log can leave the plain collectives to the journal. */
gpucoll_status_t gc_stream_order_announce(struct gc_stream_order *order, struct gc_call *call, gc_site site)
{
    gpucoll_status_t status = order->is_submitting ? GPUCOLL_OK : begin_observing(order, call);

    if (status)
        return status;
    call->captured = order->observed != NULL;
    if (call->captured)
        status = gc_call_log_capture(&order->log, call, &order->observed->run);
    else if (call->kind == GC_P2P_BATCH)
        status = gc_call_log_add(&order->log, call, order->submitted + 1);
    return status ? status : time_call(order, call, site);
}

gpucoll_status_t gc_stream_order_mark(struct gc_stream_order *order, gc_CUstream stream)
{
    const uint64_t number = order->submitted + 1;
    gpucoll_status_t status;

    if (!order->is_submitting)
        return GPUCOLL_OK;
    status = order->observed ? end_capture(order, order->observed, stream) : record_end(order, number, stream);
    if (!status && !order->observed)
        atomic_store_explicit(&order->submitted, number, memory_order_release);
    atomic_store_explicit(&order->is_submitting, false, memory_order_release);
    return status;
}

gpucoll_status_t gc_stream_order_join(const struct gc_stream_order *order, const struct gpucoll_request *request,
                                      gc_CUstream stream)
{
    if (!request->call.captured && order->submitted - request->goal.submission < GC_LOGGED_CALLS - 1)
        atomic_store(&gc_submission(order, request->goal.submission)->stream, gc_gpu_stream_id(stream));
    return GC_CU(cuStreamWaitEvent, stream, request->event, 0);
}
