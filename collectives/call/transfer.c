#include "collectives/call/transfer.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "runtime/base/error.h"

gpucoll_status_t gc_transfers_reserve(struct gc_transfers *list, int more)
{
    const size_t room = 2 * ((size_t)list->count + (size_t)more);
    struct gc_transfer *items;

    if (more <= list->room - list->count)
        return GPUCOLL_OK;
    items = room <= INT_MAX ? realloc(list->items, room * sizeof *items) : NULL;
    if (!items)
        return gc_fail_errno(ENOMEM, "list the messages of a call");
    list->items = items;
    list->room = (int)room;
    return GPUCOLL_OK;
}

gpucoll_status_t gc_transfers_append(struct gc_transfers *list, const struct gc_transfer *items, int count)
{
    const gpucoll_status_t status = gc_transfers_reserve(list, count);

    for (int i = 0; !status && i < count; i++)
        list->items[list->count++] = items[i];
    return status;
}

static int place_of(const struct gc_transfer *transfer, int rank, int ranks)
{
    return 2 * gc_transfer_distance(transfer, rank, ranks) + !transfer->sends;
}

void gc_transfers_sort(struct gc_transfer *list, int count, int rank, int ranks)
{
    for (int i = 1; i < count; i++) {
        const struct gc_transfer moved = list[i];
        const int place = place_of(&moved, rank, ranks);
        int at = i;

        for (; at > 0 && place_of(&list[at - 1], rank, ranks) > place; at--)
            list[at] = list[at - 1];
        list[at] = moved;
    }
}
