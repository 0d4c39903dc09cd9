#include "runtime/watchdog/query.h"

enum { HOP_PATIENCE_MS = 3000 }; /* for a poll with silent ranks, and for reading a binary */

void gc_query_cancel(struct gc_query *query)
{
    if (query->connection)
        gc_connection_close(query->connection);
    *query = (struct gc_query){0};
}

static void end(struct gc_query *query, const struct gc_message *reply)
{
    const struct gc_query ended = *query;

    gc_query_cancel(query);
    ended.on_reply(ended.context, reply);
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_query *query = context;

    (void)connection;
    if (!message)
        query->connection = NULL;
    if (!message || message->kind == query->expected)
        end(query, message);
}

void gc_query_start(struct gc_query *query, const struct gc_address *to, const struct gc_message *question,
                    int patience_ms, gc_reply_fn *on_reply, void *context)
{
    *query = (struct gc_query){on_reply, context, .deadline = gc_net_clock() + patience_ms};
    if (!to)
        return;
    query->expected = question->kind + 1;
    query->connection = gc_connection_open(to, &gc_watchdog_protocol, hear, query);
    if (query->connection)
        gc_connection_send(query->connection, question, gc_message_size(question->kind));
    else
        query->deadline = 0;
}

void gc_query_hop(struct gc_query *query, const struct gc_holdup *holdup, gc_reply_fn *on_reply, void *context)
{
    struct gc_message question;

    gc_message_begin(&question, GC_HOLDUP_QUESTION, holdup->next.communicator, -1);
    question.to = holdup->next.rank;
    question.holdup = *holdup;
    gc_query_start(query, &holdup->address, &question, HOP_PATIENCE_MS, on_reply, context);
}

void gc_query_tend(struct gc_query *query)
{
    if (query->on_reply && gc_net_clock() >= query->deadline)
        end(query, NULL);
}
