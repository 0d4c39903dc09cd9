#include "runtime/watchdog/poll_all.h"

#include <errno.h>
#include <stdlib.h>

struct gc_poll_all *gc_poll_all_new(const struct gc_address *addresses, const struct gc_roster *roster, int rank)
{
    const int ranks = roster->size;
    struct gc_poll_all *poll_all = calloc(1, sizeof *poll_all + (size_t)ranks * sizeof *poll_all->answers);

    if (!poll_all)
        return NULL;
    poll_all->answers = (struct gc_answer *)(poll_all + 1);
    poll_all->addresses = addresses;
    poll_all->roster = roster;
    poll_all->rank = rank;
    poll_all->ranks = ranks;
    for (int other = 0; other < ranks; other++)
        poll_all->answers[other].presence = GC_PRESENT;
    return poll_all;
}

static void end_query(struct gc_peer_query *query, bool close)
{
    if (close)
        gc_connection_close(query->connection);
    query->connection = NULL;
    query->poll_all->pending--;
}

static struct gc_answer no_answer(int error)
{
    return (struct gc_answer){.presence = gc_connection_was_closed(error) ? GC_UNREACHABLE : GC_SILENT};
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_peer_query *query = context;
    struct gc_poll_all *poll_all = query->poll_all;

    (void)connection;
    if (message && message->kind != GC_ANSWER)
        return;
    poll_all->answers[query->rank] = message ? message->answer : no_answer(errno);
    end_query(query, message != NULL);
    if (poll_all->keeps_going(poll_all->context, query->rank))
        gc_poll_all_tend(poll_all);
}

/* The wait shrinks as more ranks stay silent, or a rack that is cut off would keep the poll going for minutes. */
static int64_t patience_for(const struct gc_poll_all *poll_all, bool was_silent)
{
    const int patience = GC_POLL_ALL_PATIENCE_MS / (1 + poll_all->silent / GC_POLL_ALL_WIDTH);

    return was_silent || patience < GC_POLL_ALL_SECOND_CHANCE_MS ? GC_POLL_ALL_SECOND_CHANCE_MS : patience;
}

/* Those after this rank come first: they are the next whose turn it would be to ask. */
static void start_query(struct gc_poll_all *poll_all, struct gc_peer_query *query, int64_t now)
{
    const int rank = (poll_all->rank + ++poll_all->asked) % poll_all->ranks;
    struct gc_answer *answer = &poll_all->answers[rank];
    const bool was_silent = answer->presence == GC_SILENT;

    if (answer->presence != GC_PRESENT && !was_silent)
        return;
    *query = (struct gc_peer_query){poll_all, NULL, rank, now + patience_for(poll_all, was_silent)};
    query->connection = gc_connection_open(&poll_all->addresses[gc_roster_index(poll_all->roster, rank)],
                                           &gc_watchdog_protocol, hear, query);
    *answer = no_answer(query->connection ? 0 : errno);
    if (query->connection) {
        poll_all->pending++;
        gc_message_send(query->connection, rank, &poll_all->message);
    }
}

void gc_poll_all_tend(struct gc_poll_all *poll_all)
{
    const int64_t now = gc_net_clock();

    for (struct gc_peer_query *query = poll_all->queries; query < poll_all->queries + GC_POLL_ALL_WIDTH; query++) {
        if (query->connection && now >= query->deadline) {
            poll_all->silent++;
            end_query(query, true);
        }
        while (!query->connection && poll_all->asked < poll_all->ranks - 1)
            start_query(poll_all, query, now);
    }
    if (poll_all->pending == 0)
        poll_all->on_end(poll_all->context);
}

void gc_poll_all_repeat(struct gc_poll_all *poll_all)
{
    poll_all->asked = 0;
    gc_poll_all_tend(poll_all);
}

void gc_poll_all_free(struct gc_poll_all *poll_all)
{
    for (int i = 0; poll_all && i < GC_POLL_ALL_WIDTH; i++)
        if (poll_all->queries[i].connection)
            gc_connection_close(poll_all->queries[i].connection);
    free(poll_all);
}
