#include "runtime/watchdog/neighbour.h"

#include <errno.h>

enum { RETRY_MS = 1000 };

static void note_break(struct gc_neighbour *neighbour, int error)
{
    neighbour->connection = NULL;
    if (!neighbour->welcomes || !gc_connection_was_closed(error))
        return;
    /* Something between the hosts may have reset the connection, so the first time is worth another try. */
    if (neighbour->lost_at)
        neighbour->refuses = true;
    else
        neighbour->lost_at = gc_net_clock();
}

static void hear(void *context, struct gc_connection *connection, const void *heard)
{
    const struct gc_message *message = heard;
    struct gc_neighbour *neighbour = context;

    if (!message) {
        note_break(neighbour, errno);
    } else if (message->kind == GC_WELCOME) {
        neighbour->welcomes++;
        neighbour->lost_at = 0;
    }
    neighbour->hear(neighbour->context, connection, message);
}

void gc_neighbour_tend(struct gc_neighbour *neighbour)
{
    const int64_t now = gc_net_clock();

    if (neighbour->connection || neighbour->refuses ||
        (neighbour->tried_at && (!neighbour->welcomes || now < neighbour->tried_at + RETRY_MS)))
        return;
    neighbour->tried_at = now;
    neighbour->connection = gc_connection_open(&neighbour->address, &gc_watchdog_protocol, hear, neighbour);
    if (!neighbour->connection)
        note_break(neighbour, errno);
}
