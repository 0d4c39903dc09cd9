#include "runtime/watchdog/survey.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/watchdog/holdup.h"
#include "runtime/watchdog/query.h"

enum { SURVEYS_MAX = 8 };

static struct survey {
    struct gc_monitor *monitor; /* NULL if it is free */
    struct gc_connection *client;
    bool is_for_status;
    struct gc_poll_all *poll_all;
    struct gc_query query; /* once the poll has ended */
    struct gc_holdup *holdup;
} surveys[SURVEYS_MAX];

static void send_holdup(struct gc_connection *client, const struct gc_holdup *holdup, bool was_followed)
{
    struct gc_message reply;

    gc_message_begin(&reply, GC_HOLDUP, 0, -1);
    reply.holdup = *holdup;
    if (!was_followed)
        reply.holdup.end = GC_HAS_MOVED;
    gc_message_send(client, -1, &reply);
}

static void drop(struct survey *survey)
{
    gc_query_cancel(&survey->query);
    gc_poll_all_free(survey->poll_all);
    free(survey->holdup);
    *survey = (struct survey){0};
}

/* net/status_socket.h has the form. */
static void print_status(const struct survey *survey, FILE *out)
{
    const struct gc_monitor *monitor = survey->monitor;
    const struct gc_snapshot snapshot = gc_monitor_snapshot(monitor, survey->poll_all);

    for (int rank = 0; rank < monitor->ranks; rank++)
        if (gc_monitor_address(monitor, rank)->network == gc_monitor_address(monitor, monitor->rank)->network)
            fprintf(out, " %d", gc_monitor_address(monitor, rank)->pid);
    fputc('\n', out);
    gc_snapshot_print(&snapshot, out);
    gc_holdup_print(survey->holdup, &snapshot, out);
}

static void send_status(struct survey *survey)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    if (out)
        print_status(survey, out);
    if (out && fclose(out) == 0)
        gc_connection_send(survey->client, text, size);
    free(text);
    gc_connection_finish(survey->client);
    drop(survey);
}

static void follow(void *context, const struct gc_message *reply)
{
    struct survey *survey = context;

    if (reply)
        *survey->holdup = reply->holdup;
    if (reply && survey->holdup->end == GC_LEADS_ON)
        gc_query_hop(&survey->query, survey->holdup, follow, survey);
    else
        send_status(survey);
}

static void on_polled(void *context)
{
    struct survey *survey = context;
    struct gc_monitor *monitor = survey->monitor;
    const struct gc_snapshot snapshot = gc_monitor_snapshot(monitor, survey->poll_all);
    int waiter;

    gc_monitor_answer(monitor, &survey->poll_all->message.question, &survey->poll_all->answers[monitor->rank]);
    waiter = survey->is_for_status ? gc_holdup_choose_waiter(&snapshot) : monitor->rank;
    if (waiter >= 0)
        gc_holdup_follow(survey->holdup, &snapshot, waiter);
    if (!survey->is_for_status) {
        send_holdup(survey->client, survey->holdup, true);
        drop(survey);
    } else if (survey->holdup->end == GC_LEADS_ON) {
        gc_query_hop(&survey->query, survey->holdup, follow, survey);
    } else {
        send_status(survey);
    }
}

static bool always(void *context, int rank)
{
    (void)context, (void)rank;
    return true;
}

/* `holdup` is NULL for the status. */
static bool begin(struct gc_monitor *monitor, struct gc_connection *client, const struct gc_holdup *holdup)
{
    struct survey *survey = surveys;
    struct gc_poll_all *poll_all;

    while (survey < surveys + SURVEYS_MAX && survey->monitor)
        survey++;
    if (!monitor || survey == surveys + SURVEYS_MAX)
        return false;
    poll_all = gc_poll_all_new(monitor->addresses, &monitor->fault->roster, monitor->rank);
    *survey = (struct survey){monitor, client, !holdup, poll_all, .holdup = calloc(1, sizeof *holdup)};
    if (!poll_all || !survey->holdup) {
        drop(survey);
        return false;
    }
    if (holdup)
        *survey->holdup = *holdup;
    gc_message_begin(&poll_all->message, GC_QUESTION, monitor->id, monitor->rank);
    poll_all->message.question =
        (struct gc_question){.sequence = monitor->stall.call ? monitor->stall.sequence : GC_SETUPS, .is_survey = true};
    poll_all->keeps_going = always;
    poll_all->on_end = on_polled;
    poll_all->context = survey;
    gc_poll_all_tend(poll_all);
    return true;
}

void gc_survey_status(struct gc_monitor *monitor, struct gc_connection *client)
{
    if (!begin(monitor, client, NULL))
        gc_connection_close(client);
}

void gc_survey_hop(struct gc_monitor *monitor, struct gc_connection *client, const struct gc_holdup *holdup)
{
    if (!begin(monitor, client, holdup))
        send_holdup(client, holdup, false);
}

void gc_surveys_tend(void)
{
    for (struct survey *survey = surveys; survey < surveys + SURVEYS_MAX; survey++) {
        if (survey->query.on_reply)
            gc_query_tend(&survey->query);
        else if (survey->monitor)
            gc_poll_all_tend(survey->poll_all);
    }
}

bool gc_surveys_need(const struct gc_monitor *monitor)
{
    for (const struct survey *survey = surveys; survey < surveys + SURVEYS_MAX; survey++)
        if (survey->monitor == monitor)
            return true;
    return false;
}

void gc_surveys_end(const struct gc_monitor *monitor)
{
    for (struct survey *survey = surveys; survey < surveys + SURVEYS_MAX; survey++) {
        if (survey->monitor != monitor)
            continue;
        if (survey->is_for_status)
            gc_connection_close(survey->client);
        else
            send_holdup(survey->client, survey->holdup, false);
        drop(survey);
    }
}

void gc_surveys_drop(const struct gc_connection *client)
{
    for (struct survey *survey = surveys; survey < surveys + SURVEYS_MAX; survey++)
        if (survey->client == client)
            drop(survey);
}

void gc_surveys_forget(void)
{
    memset(surveys, 0, sizeof surveys);
}
