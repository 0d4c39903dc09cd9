/* One question to one process, on a connection of its own. */
#ifndef GC_WATCHDOG_QUERY_H
#define GC_WATCHDOG_QUERY_H

#include "runtime/watchdog/message.h"

/* `reply` is NULL if none came in time. It may begin another query. */
typedef void gc_reply_fn(void *context, const struct gc_message *reply);

/* Zeroed, it is idle. */
struct gc_query {
    gc_reply_fn *on_reply; /* NULL while it is idle */
    void *context;
    struct gc_connection *connection;
    enum gc_message_kind expected;
    int64_t deadline;
};

/* The reply has the kind after the question's. With no address, this only lets the time pass. It never calls back. */
void gc_query_start(struct gc_query *query, const struct gc_address *to, const struct gc_message *question,
                    int patience_ms, gc_reply_fn *on_reply, void *context);

/* Ask the rank that `holdup` leads on to for the next hop. */
void gc_query_hop(struct gc_query *query, const struct gc_holdup *holdup, gc_reply_fn *on_reply, void *context);

/* Call it now and then. */
void gc_query_tend(struct gc_query *query);

void gc_query_cancel(struct gc_query *query);

#endif
