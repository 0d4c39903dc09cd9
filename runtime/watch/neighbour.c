#include "runtime/watch/neighbour.h"

#include <errno.h>

enum { RETRY_MS = 1000 };

static void note_break(struct gc_neighbour *neighbour, int error)
{
    neighbour->link = NULL;
    if (!neighbour->welcomes || !gc_link_was_closed(error))
        return;
    /* Something between the hosts may have reset the link, so the first time is worth another try. */
    if (neighbour->lost_at)
        neighbour->refuses = true;
    else
        neighbour->lost_at = gc_link_clock();
}

static void hear(void *context, struct gc_link *link, const struct gc_message *message)
{
    struct gc_neighbour *neighbour = context;

    if (!message) {
        note_break(neighbour, errno);
    } else if (message->kind == GC_WELCOME) {
        neighbour->welcomes++;
        neighbour->lost_at = 0;
    }
    neighbour->hear(neighbour->context, link, message);
}

void gc_neighbour_tend(struct gc_neighbour *neighbour)
{
    const int64_t now = gc_link_clock();

    if (neighbour->link || neighbour->refuses ||
        (neighbour->tried_at && (!neighbour->welcomes || now < neighbour->tried_at + RETRY_MS)))
        return;
    neighbour->tried_at = now;
    neighbour->link = gc_link_open(&neighbour->address, hear, neighbour);
    if (!neighbour->link)
        note_break(neighbour, errno);
}
