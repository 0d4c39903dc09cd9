/* When a rank polls the others, and what it does with their answers. monitor.h has the protocol. */
#include <stdio.h>
#include <string.h>

#include "runtime/watchdog/monitor.h"

enum {
    FIRST_POLL_MS = 1000, /* into a wait */
    REPEAT_MS = 2000,
    IDLE_AFTER_MS = 2000,
    HOLD_OFF_MS = REPEAT_MS + 500, /* to a rank that has asked us, and will again while the wait lasts */
    ALARMED_HOLD_OFF_MS = 400,
    ALARMED_REPEAT_MS = 50,
    DIVERGENCE_PATIENCE_MS = 1500, /* for the ring to find a mismatch that a back end has seen */
    LAGGARD_PATIENCE_MS = 1000,    /* for every rank to make the call in which some differ */
    FAILURE_PATIENCE_MS = 500,     /* the same, since a back end may fail because of one */
    DESTROY_PATIENCE_MS = 2500,    /* for this rank to end a destroy that another has ended, and exited after */
    STALE_WAIT_MS = 500,           /* for the GPU's monitor to see the end of a call that a rank has left after */
    RETURN_PATIENCE_MS = 3000,     /* for a blocked call to return after a fault */
    REFUSAL_PATIENCE_MS = 2000,    /* for a rank to make a refused call again */
    EARLY_TURNS = 8,
    EARLY_TURN_MS = 15,
    LATER_TURNS_PER_MS = 8,
};

static const int64_t never = INT64_MAX / 2;

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static int64_t limit_ms(double seconds)
{
    return seconds > 0 && seconds < (double)UINT32_MAX / 1000 ? (int64_t)(seconds * 1000) : never / 2;
}

static int64_t lost_at(const struct gc_monitor *monitor, int side)
{
    return gc_monitor_neighbour(monitor, side) ? gc_monitor_neighbour(monitor, side)->lost_at : 0;
}

void gc_monitor_end(struct gc_monitor *monitor)
{
    gc_poll_all_free(monitor->poll_all);
    monitor->poll_all = NULL;
    monitor->role = GC_NO_ROLE;
    monitor->is_announcing = false;
}

static void decide(struct gc_monitor *monitor, const struct gc_report *report)
{
    monitor->report = *report;
    monitor->decided_at = gc_net_clock();
    monitor->role = GC_TELLING;
    monitor->is_announcing = true;
    monitor->actions->announce(monitor);
}

void gc_monitor_decide(struct gc_monitor *monitor, struct gc_poll_all *poll_all, const struct gc_report *report)
{
    if (monitor->decided_at) {
        gc_poll_all_free(poll_all);
        return;
    }
    gc_monitor_end(monitor);
    monitor->poll_all = poll_all;
    decide(monitor, report);
}

void gc_monitor_tell(struct gc_monitor *monitor)
{
    struct gc_poll_all *poll_all = monitor->poll_all;
    const uint32_t status = monitor->report.status;

    if (!monitor->is_announcing)
        return;
    monitor->is_announcing = false;
    gc_message_begin(&poll_all->message, GC_REPORT, monitor->id, monitor->rank);
    poll_all->message.report = monitor->report;
    if (status < GPUCOLL_ERR_MISMATCH || status > GPUCOLL_ERR_TIMEOUT)
        poll_all->message.report.status = GPUCOLL_ERR_PEER;
    gc_poll_all_repeat(poll_all);
}

static void report_own_fault(struct gc_monitor *monitor, const struct gc_snapshot *snapshot, gpucoll_status_t pending)
{
    const struct gc_fault *fault = monitor->fault;
    const int ends[] = {atomic_load(&fault->message_ends[0]) - 1, atomic_load(&fault->message_ends[1]) - 1};
    struct gc_report report = {.status = pending};

    if (pending != GPUCOLL_ERR_MISMATCH)
        snprintf(report.text, sizeof report.text, "%s failed on communicator %s: %.2500s",
                 gc_roster_who(&fault->roster, monitor->rank).text, gc_roster_title(&fault->roster).text,
                 fault->pending_text);
    else if (monitor->kind != GC_OWN_CALLS || !gc_diagnose_labelled_mismatch(snapshot, &report))
        gc_diagnose_found_mismatch(snapshot, fault->pending_text, ends, &report);
    decide(monitor, &report);
}

/* A rank that cannot return would hang in silence, so the job ends after all. */
static void report_stuck_call(struct gc_monitor *monitor)
{
    struct gc_report report = {.status = monitor->report.status, .fatal = true};

    snprintf(report.text, sizeof report.text,
             "%.2800s\nGPUCOLL_ON_FAULT=return cannot be kept: %s is in a call that MPI cannot cancel.",
             monitor->report.text, gc_roster_who(&monitor->fault->roster, monitor->rank).text);
    decide(monitor, &report);
}

static bool is_stuck(const struct gc_monitor *monitor)
{
    if (monitor->kind == GC_WATCHED_CALLS)
        return monitor->stall.call && monitor->stall.sequence == GC_HOST_CALLS &&
               monitor->stall.milliseconds >= RETURN_PATIENCE_MS;
    return atomic_load(&monitor->fault->in_mpi) > 0;
}

/* No rank ends a communicator before this one has begun to. From then on, one that is gone may have done just that. */
static bool finds_loss(struct gc_monitor *monitor, const struct gc_snapshot *snapshot, struct gc_report *report)
{
    const struct gc_answer *own = &snapshot->answers[monitor->rank];
    const bool may_have_finished =
        own->last[GC_SETUPS] == GC_SETUP_DESTROY ||
        (own->stall.call && own->stall.sequence == GC_SETUPS && own->last[GC_SETUPS] == GC_SETUP_CREATE);
    const bool may_be_stale = monitor->fault->settings->nccl_rules && !atomic_load(&monitor->fault->pending);
    const int64_t now = gc_net_clock();

    if (may_have_finished && gc_diagnose_loss(snapshot, false, report))
        return true;
    if (!gc_diagnose_loss(snapshot, true, report))
        return false;
    if (!monitor->blames_at)
        monitor->blames_at = now + (may_have_finished ? DESTROY_PATIENCE_MS : may_be_stale ? STALE_WAIT_MS : 0);
    return now >= monitor->blames_at || !(may_have_finished || may_be_stale);
}

/* Warn or report a timeout if it is time to, and return in how many milliseconds it next will be. */
static int64_t check_stall(struct gc_monitor *monitor, const struct gc_snapshot *snapshot, int waiter)
{
    const struct gc_settings *settings = monitor->fault->settings;
    const struct gc_stall stall = snapshot->answers[waiter].stall;
    /* A set-up that all ranks are busy with may take what it needs. */
    const bool counts = stall.sequence != GC_SETUPS || gc_snapshot_has_absent(snapshot, waiter, false);
    const int64_t waited = stall.milliseconds, timeout = limit_ms(counts ? settings->timeout : 0);
    int64_t warning = limit_ms(settings->warn_after), warned_after = 0;

    /* Another rank may have held the poll before. */
    for (int rank = 0; rank < monitor->ranks; rank++) {
        const struct gc_stall *warned = &snapshot->answers[rank].warned;

        if (gc_stall_is_same(&stall, warned) && warned->milliseconds > warned_after)
            warned_after = warned->milliseconds;
    }
    if (warned_after)
        warning = later(warning, 4 * warned_after);
    else if (settings->warn_after > 0 && gc_snapshot_has_absent(snapshot, waiter, true))
        warning = earlier(warning, REFUSAL_PATIENCE_MS);
    if (waited >= timeout || waited >= warning) {
        struct gc_poll_all *poll_all = monitor->poll_all;

        monitor->poll_all = NULL;
        monitor->role = GC_NO_ROLE;
        monitor->warned = stall;
        monitor->actions->report_stall(monitor, poll_all, waiter, waited >= timeout);
        return waited >= timeout ? REPEAT_MS : earlier(timeout - waited, REPEAT_MS);
    }
    return earlier(earlier(warning, timeout) - waited, REPEAT_MS);
}

static void diagnose(struct gc_monitor *monitor)
{
    struct gc_poll_all *poll_all = monitor->poll_all;
    const struct gc_divergence disputed = poll_all->message.question.divergence;
    const struct gc_snapshot snapshot = gc_monitor_snapshot(monitor, poll_all);
    const gpucoll_status_t pending = atomic_load(&monitor->fault->pending);
    const int64_t now = gc_net_clock();
    const int64_t patience = pending == GPUCOLL_ERR_MISMATCH ? DIVERGENCE_PATIENCE_MS : FAILURE_PATIENCE_MS;
    int64_t pause = ALARMED_REPEAT_MS;
    struct gc_report report;
    int waiter;

    gc_monitor_answer(monitor, &poll_all->message.question, &poll_all->answers[monitor->rank]);
    for (int rank = 0; !monitor->divergence.call && rank < monitor->ranks; rank++)
        monitor->divergence = poll_all->answers[rank].divergence;
    waiter = gc_snapshot_longest_waiting(&snapshot);
    if (disputed.call &&
        (now >= monitor->alarmed_at + LAGGARD_PATIENCE_MS || !gc_snapshot_has_laggard(&snapshot, disputed))) {
        gc_diagnose_mismatch(&snapshot, disputed, &report);
        decide(monitor, &report);
        return;
    }
    if (!monitor->divergence.call &&
        (finds_loss(monitor, &snapshot, &report) || gc_diagnose_deadlock(&snapshot, &report))) {
        decide(monitor, &report);
        return;
    }
    if (!monitor->divergence.call && pending && monitor->alarmed_at && now >= monitor->alarmed_at + patience) {
        report_own_fault(monitor, &snapshot, pending);
        return;
    }
    if (!monitor->divergence.call && !pending)
        pause = waiter < 0 ? REPEAT_MS : check_stall(monitor, &snapshot, waiter);
    if (now < monitor->blames_at)
        pause = earlier(pause, monitor->blames_at - now);
    monitor->next_poll_at = now + pause;
    if (!monitor->decided_at)
        gc_monitor_end(monitor);
}

static void on_end(void *context)
{
    struct gc_monitor *monitor = context;

    if (monitor->role == GC_ASKING) {
        (monitor->decided_at ? report_stuck_call : diagnose)(monitor);
        return;
    }
    gc_monitor_end(monitor);
    monitor->actions->enforce(monitor, &monitor->report);
}

static bool keeps_going(void *context, int rank)
{
    struct gc_monitor *monitor = context;
    const enum gc_role theirs = monitor->poll_all->answers[rank].role;

    if (monitor->role == GC_TELLING || theirs == GC_NO_ROLE || (theirs == GC_ASKING && rank > monitor->rank))
        return true;
    monitor->asked_at = gc_net_clock();
    gc_monitor_end(monitor);
    return false;
}

static void start_poll(struct gc_monitor *monitor)
{
    struct gc_poll_all *poll_all = gc_poll_all_new(monitor->addresses, &monitor->fault->roster, monitor->rank);

    monitor->next_poll_at = gc_net_clock() + ALARMED_REPEAT_MS;
    if (!poll_all)
        return;
    gc_message_begin(&poll_all->message, GC_QUESTION, monitor->id, monitor->rank);
    poll_all->message.question =
        (struct gc_question){monitor->divergence, monitor->stall.sequence,
                             .about_message = atomic_load(&monitor->fault->message_ends[0]) > 0};
    poll_all->keeps_going = keeps_going;
    poll_all->on_end = on_end;
    poll_all->context = monitor;
    monitor->poll_all = poll_all;
    monitor->role = GC_ASKING;
    gc_poll_all_tend(poll_all);
}

static int64_t poll_due_at(const struct gc_monitor *monitor)
{
    const struct gc_settings *settings = monitor->fault->settings;
    const int64_t turn = earlier(monitor->rank, EARLY_TURNS) * EARLY_TURN_MS + monitor->rank / LATER_TURNS_PER_MS;
    const int64_t loss = later(lost_at(monitor, 0), lost_at(monitor, 1));
    int64_t cause = monitor->alarmed_at, hold_off = ALARMED_HOLD_OFF_MS;

    if (monitor->decided_at)
        cause = monitor->decided_at + RETURN_PATIENCE_MS;
    if (!cause && !monitor->stall.call)
        return never;
    if (!cause && loss > monitor->asked_at) {
        cause = later(loss, monitor->stalled_at);
    } else if (!cause) {
        const int64_t limit = earlier(limit_ms(settings->warn_after), limit_ms(settings->timeout));

        cause = monitor->stalled_at + earlier(FIRST_POLL_MS, limit);
        hold_off = HOLD_OFF_MS;
    }
    if (monitor->asked_at)
        cause = later(cause, monitor->asked_at + hold_off);
    return later(cause + turn, monitor->next_poll_at);
}

static bool may_poll(const struct gc_monitor *monitor)
{
    if (monitor->kind == GC_MESSAGE_WAITS)
        return false;
    return !monitor->decided_at || (!monitor->report.fatal && is_stuck(monitor));
}

static int tend_fault_protocol(struct gc_monitor *monitor)
{
    const int64_t now = gc_net_clock();

    gc_ring_tend(monitor);
    if (!monitor->alarmed_at && (monitor->divergence.call || atomic_load(&monitor->fault->pending))) {
        monitor->alarmed_at = now;
        monitor->next_poll_at = 0;
    }
    if (monitor->poll_all && !monitor->is_announcing)
        gc_poll_all_tend(monitor->poll_all);
    else if (!monitor->poll_all && may_poll(monitor) && now >= poll_due_at(monitor))
        start_poll(monitor);
    if (!monitor->stall.call && !monitor->alarmed_at && !monitor->poll_all && now >= monitor->told_at + IDLE_AFTER_MS)
        return GC_MONITOR_IDLE_TICK_MS;
    if (!may_poll(monitor) || (monitor->poll_all && !monitor->alarmed_at))
        return GC_MONITOR_TICK_MS;
    return (int)earlier(monitor->poll_all ? ALARMED_REPEAT_MS : later(poll_due_at(monitor) - now, 1),
                        GC_MONITOR_TICK_MS);
}

int gc_monitor_tend(struct gc_monitor *monitor)
{
    const int64_t due = earlier(gc_tree_tend(monitor), gc_matching_tend(monitor));

    return (int)earlier(tend_fault_protocol(monitor), due);
}

static void reply(struct gc_monitor *monitor, struct gc_connection *connection, int to,
                  const struct gc_question *question)
{
    struct gc_message message;

    gc_message_begin(&message, GC_ANSWER, monitor->id, monitor->rank);
    gc_monitor_answer(monitor, question, &message.answer);
    gc_message_send(connection, to, &message);
}

static void accept_report(struct gc_monitor *monitor, const struct gc_report *report)
{
    if (monitor->decided_at && (monitor->report.fatal || !report->fatal))
        return;
    gc_monitor_end(monitor);
    monitor->report = *report;
    monitor->decided_at = gc_net_clock();
    monitor->actions->enforce(monitor, report);
}

void gc_monitor_hear(struct gc_monitor *monitor, struct gc_connection *connection, const struct gc_message *message)
{
    switch (message->kind) {
    case GC_DIGEST:
    case GC_DIGEST_REPLY:
    case GC_HISTORY:
        gc_ring_hear(monitor, connection, message);
        break;
    case GC_SUBTREE_STATE:
    case GC_EXCERPT:
        gc_tree_hear(monitor, connection, message);
        break;
    case GC_CHANNEL_QUESTION:
        gc_matching_hear(monitor, connection, message);
        break;
    case GC_QUESTION:
        if (!message->question.is_survey && (monitor->role != GC_ASKING || message->rank < monitor->rank)) {
            monitor->asked_at = gc_net_clock();
            if (monitor->role == GC_ASKING)
                gc_monitor_end(monitor);
        }
        reply(monitor, connection, message->rank, &message->question);
        break;
    case GC_REPORT:
        reply(monitor, connection, message->rank, &(struct gc_question){0});
        accept_report(monitor, &message->report);
        break;
    default:
        break;
    }
}

void gc_monitor_reply_unknown(struct gc_connection *connection, const struct gc_message *message,
                              gpucoll_status_t failure)
{
    struct gc_message answer;

    /* A watched communicator that has yet to see a call has no monitor. */
    if (message->kind == GC_DIGEST && message->communicator % 2) {
        gc_message_begin(&answer, GC_DIGEST_REPLY, message->communicator, (int)message->to);
        gc_message_send(connection, message->rank, &answer);
    }
    if (message->kind != GC_QUESTION && message->kind != GC_REPORT)
        return;
    gc_message_begin(&answer, GC_ANSWER, message->communicator, -1);
    answer.answer.presence = GC_LEFT;
    answer.answer.failure = (uint16_t)failure;
    gc_message_send(connection, message->rank, &answer);
}
