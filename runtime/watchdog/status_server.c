#include "runtime/watchdog/status_server.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/net/connection.h"

static bool always(void *context, int rank)
{
    (void)context, (void)rank;
    return true;
}

static void finish(struct gc_status_server *status_server, const char *text)
{
    gc_connection_send(status_server->client, text, strlen(text));
    gc_connection_finish(status_server->client);
    gc_poll_all_free(status_server->poll_all);
    status_server->poll_all = NULL;
}

/* net/status_socket.h has the form. */
static void print(const struct gc_status_server *status_server, FILE *out)
{
    const struct gc_snapshot snapshot = gc_monitor_snapshot(status_server->monitor, status_server->poll_all);

    for (int rank = 0; rank < snapshot.ranks; rank++)
        if (snapshot.addresses[rank].network == snapshot.addresses[status_server->monitor->rank].network)
            fprintf(out, " %d", snapshot.addresses[rank].pid);
    fputc('\n', out);
    gc_snapshot_print(&snapshot, out);
}

static void report(void *context)
{
    struct gc_status_server *status_server = context;
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    gc_monitor_answer(status_server->monitor, (struct gc_divergence){0},
                      &status_server->poll_all->answers[status_server->monitor->rank]);
    if (out)
        print(status_server, out);
    finish(status_server, out && fclose(out) == 0 ? text : "");
    free(text);
}

void gc_status_server_begin(struct gc_status_server *status_server, struct gc_monitor *monitor,
                            struct gc_connection *client)
{
    struct gc_poll_all *poll_all =
        status_server->poll_all ? NULL : gc_poll_all_new(monitor->addresses, monitor->rank, monitor->ranks);

    if (!poll_all) {
        gc_connection_close(client);
        return;
    }
    *status_server = (struct gc_status_server){monitor, poll_all, client};
    gc_message_begin(&poll_all->message, GC_QUESTION, monitor->id, monitor->rank);
    poll_all->message.question.for_status = true;
    poll_all->keeps_going = always;
    poll_all->on_end = report;
    poll_all->context = status_server;
    gc_poll_all_tend(poll_all);
}

void gc_status_server_tend(struct gc_status_server *status_server)
{
    if (status_server->poll_all)
        gc_poll_all_tend(status_server->poll_all);
}

void gc_status_server_end(struct gc_status_server *status_server)
{
    if (status_server->poll_all)
        finish(status_server, "");
}
