#include "runtime/watchdog/reporter.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/debug/stack.h"
#include "runtime/watchdog/arbiter.h"
#include "runtime/watchdog/comm_entry.h"
#include "runtime/watchdog/holdup.h"
#include "runtime/watchdog/query.h"

enum {
    CLAIM_PATIENCE_MS = 1500,
    STACK_PATIENCE_MS = GC_STACK_PATIENCE_MS + 500,
    EXIT_DELAY_MS = 300, /* for a report to reach every rank, before the first exit makes the launcher end the rest */
};

/* One report on its way. */
struct gc_reporter {
    struct gc_comm_entry *entry;
    struct gc_query query;

    struct gc_poll_all *poll_all; /* of a stall, until it is known to be a fault */
    int waiter;
    bool is_fault;
    struct gc_holdup holdup;

    int suspects_asked;
    struct gc_process suspect; /* whose stack is awaited */
};

static struct {
    struct gc_arbiter arbiter;
    bool has_printed_ending;
    int64_t ends_at;
} process;

int64_t gc_reporter_ends_at(void)
{
    return process.ends_at;
}

void gc_reporter_forget(void)
{
    memset(&process, 0, sizeof process);
}

void gc_reporter_end(struct gc_comm_entry *entry)
{
    if (!entry->reporter)
        return;
    gc_query_cancel(&entry->reporter->query);
    gc_poll_all_free(entry->reporter->poll_all);
    free(entry->reporter);
    entry->reporter = NULL;
}

void gc_reporter_tend(struct gc_comm_entry *entry)
{
    if (entry->reporter)
        gc_query_tend(&entry->reporter->query);
}

static struct gc_reporter *begin(struct gc_monitor *monitor)
{
    struct gc_comm_entry *entry = gc_comm_entry_of(monitor);

    entry->reporter = calloc(1, sizeof *entry->reporter);
    if (entry->reporter)
        entry->reporter->entry = entry;
    return entry->reporter;
}

/* The culprit is the one process that every chain to it has in common. */
static void claim(struct gc_reporter *self, uint32_t milliseconds, gc_reply_fn *on_reply)
{
    const struct gc_holdup *holdup = &self->holdup;
    const uint64_t shunned = holdup->end == GC_SILENT_CULPRIT ? holdup->key : 0;
    struct gc_message message;

    gc_message_begin(&message, GC_CLAIM, 0, -1);
    message.claim = (struct gc_claim){holdup->key, .milliseconds = milliseconds};
    gc_query_start(&self->query, holdup->end == GC_CULPRIT ? &holdup->address : gc_comm_entries_first_rank(shunned),
                   &message, CLAIM_PATIENCE_MS, on_reply, self);
}

/* Two reports are better than none. */
static bool is_granted(const struct gc_message *reply)
{
    return !reply || reply->claim.is_granted;
}

static void print_ending(const struct gc_report *report)
{
    if (!process.has_printed_ending && !process.ends_at)
        gc_log(GC_LOG_ERROR, "%s", report->text);
    process.has_printed_ending = true;
}

static void tell(void *context, const struct gc_message *reply)
{
    struct gc_comm_entry *entry = ((struct gc_reporter *)context)->entry;

    (void)reply;
    gc_reporter_end(entry);
    gc_monitor_tell(&entry->monitor);
}

static void print_stack(const struct gc_process *suspect, const char *stack)
{
    char lines[2 * GC_STACK_SIZE] = "";
    size_t used = 0;

    for (size_t length; *stack && used < sizeof lines; stack += length + (stack[length] == '\n')) {
        length = strcspn(stack, "\n");
        used += (size_t)snprintf(lines + used, sizeof lines - used, "\n  %.*s", (int)length, stack);
    }
    if (used)
        gc_log(GC_LOG_ERROR, "The stack of rank %d (%s, pid %d) now, innermost first%s", suspect->rank, suspect->host,
               suspect->pid, lines);
}

/* NULL once there is none left. */
static const struct gc_address *next_suspect(struct gc_reporter *self)
{
    const struct gc_monitor *monitor = &self->entry->monitor;

    if (self->holdup.end == GC_CULPRIT) {
        self->suspect = self->holdup.culprit;
        return self->suspects_asked++ == 0 ? &self->holdup.address : NULL;
    }
    while (self->suspects_asked < 2) {
        const int rank = monitor->report.suspects[self->suspects_asked++] - 1;

        if (rank >= 0 && rank < monitor->ranks) {
            self->suspect = *gc_roster_process(&monitor->fault->roster, rank);
            return gc_monitor_address(monitor, rank);
        }
    }
    return NULL;
}

static void collect_stacks(void *context, const struct gc_message *reply)
{
    struct gc_reporter *self = context;
    const struct gc_address *address;
    struct gc_message question;

    if (reply)
        print_stack(&self->suspect, reply->stack);
    gc_message_begin(&question, GC_STACK_QUESTION, 0, -1);
    if ((address = next_suspect(self)) != NULL)
        gc_query_start(&self->query, address, &question, STACK_PATIENCE_MS, collect_stacks, self);
    else
        tell(self, NULL);
}

static void on_ending_claimed(void *context, const struct gc_message *reply)
{
    struct gc_reporter *self = context;
    struct gc_report *report = &self->entry->monitor.report;

    report->printed = true;
    if (is_granted(reply) && !process.has_printed_ending) {
        print_ending(report);
        collect_stacks(self, NULL);
    } else {
        /* Were these ranks to exit now, the launcher would end the one that prints. */
        gc_query_start(&self->query, NULL, NULL, STACK_PATIENCE_MS, tell, self);
    }
}

static void announce(struct gc_monitor *monitor)
{
    struct gc_comm_entry *entry = gc_comm_entry_of(monitor);
    struct gc_reporter *self = entry->reporter;

    /* Only the stall that has become this report has no query under way. */
    if (self && self->query.on_reply) {
        gc_reporter_end(entry);
        self = NULL;
    }
    if (gc_monitor_ends_job(monitor, &monitor->report) && !monitor->report.printed &&
        (self || (self = begin(monitor)) != NULL)) {
        claim(self, 0, on_ending_claimed);
        return;
    }
    gc_reporter_end(entry);
    gc_monitor_tell(monitor);
}

static void enforce(struct gc_monitor *monitor, const struct gc_report *report)
{
    if (!gc_monitor_ends_job(monitor, report)) {
        gc_fault_commit(monitor->fault, report->status, report->text);
        return;
    }
    if (!report->printed)
        print_ending(report);
    gc_fault_commit_fatal(monitor->fault, report->status);
    if (!process.ends_at)
        process.ends_at = gc_net_clock() + EXIT_DELAY_MS;
}

static const char *advise(const struct gc_reporter *self)
{
    const struct gc_settings *settings = self->entry->monitor.fault->settings;

    if (!self->is_fault)
        return gc_settings_stall_advice(settings);
    return settings->nccl_rules ? "Check that every rank makes the same calls, and groups those that wait for each "
                                  "other; or raise GPUCOLL_TIMEOUT."
                                : "Check that every rank makes the same calls, or raise GPUCOLL_TIMEOUT.";
}

static void describe_stall(const struct gc_reporter *self, struct gc_report *report)
{
    const struct gc_snapshot snapshot = gc_monitor_snapshot(&self->entry->monitor, self->poll_all);

    gc_diagnose_stall(&snapshot, self->waiter, &self->holdup, advise(self), report);
}

static void on_warning_claimed(void *context, const struct gc_message *reply)
{
    struct gc_reporter *self = context;
    struct gc_report report;

    if (is_granted(reply) && !process.has_printed_ending) {
        describe_stall(self, &report);
        gc_log(GC_LOG_WARN, "%s", report.text);
    }
    gc_reporter_end(self->entry);
}

static void make_fault(struct gc_reporter *self)
{
    struct gc_poll_all *poll_all = self->poll_all;
    struct gc_monitor *monitor = &self->entry->monitor;
    struct gc_report report;

    describe_stall(self, &report);
    if (self->holdup.end == GC_CYCLE)
        report.suspects[0] = 1 + self->waiter;
    self->poll_all = NULL;
    if (monitor->decided_at)
        gc_reporter_end(self->entry);
    gc_monitor_decide(monitor, poll_all, &report);
}

/* A rank may work on for as long as it likes after the others have finished. */
static bool is_innocent(const struct gc_reporter *self)
{
    return gc_answer_has_finished(&self->poll_all->answers[self->waiter]) && self->holdup.end != GC_CYCLE &&
           self->holdup.end != GC_SILENT_CULPRIT;
}

static void follow(void *context, const struct gc_message *reply)
{
    struct gc_reporter *self = context;

    if (reply)
        self->holdup = reply->holdup;
    if (reply && self->holdup.end == GC_LEADS_ON)
        gc_query_hop(&self->query, &self->holdup, follow, self);
    else if (is_innocent(self))
        gc_reporter_end(self->entry);
    else if (self->is_fault)
        make_fault(self);
    else
        claim(self, 1 | self->poll_all->answers[self->waiter].stall.milliseconds, on_warning_claimed);
}

static void report_stall(struct gc_monitor *monitor, struct gc_poll_all *poll_all, int waiter, bool is_fault)
{
    const struct gc_snapshot snapshot = gc_monitor_snapshot(monitor, poll_all);
    struct gc_reporter *self = gc_comm_entry_of(monitor)->reporter ? NULL : begin(monitor);

    if (!self) {
        gc_poll_all_free(poll_all);
        return;
    }
    self->poll_all = poll_all;
    self->waiter = waiter;
    self->is_fault = is_fault;
    gc_holdup_follow(&self->holdup, &snapshot, waiter);
    if (self->holdup.end == GC_LEADS_ON)
        gc_query_hop(&self->query, &self->holdup, follow, self);
    else
        follow(self, NULL);
}

const struct gc_monitor_actions gc_reporter_actions = {report_stall, announce, enforce, gc_comm_entries_describe};

void gc_reporter_hear(struct gc_connection *connection, const struct gc_message *message)
{
    struct gc_message reply;

    gc_message_begin(&reply, message->kind + 1, 0, -1);
    if (message->kind == GC_CLAIM)
        reply.claim.is_granted = gc_arbiter_grants(&process.arbiter, &message->claim, gc_net_clock());
    else
        gc_stack_describe(reply.stack, sizeof reply.stack);
    gc_message_send(connection, message->rank, &reply);
}
