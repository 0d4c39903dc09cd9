#include "collectives/call/transfer.h"

#include <errno.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>

#include "runtime/base/error.h"

enum { SHORT_LIST = 32, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS };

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

/* One pass of a radix sort, in place: `done` holds each transfer's new index until it is there. */
static void sort_by_digit(struct gc_transfer *list, int count, int shift, int rank, int ranks)
{
    size_t starts[DIGITS + 1] = {0};

    for (int i = 0; i < count; i++)
        starts[(place_of(&list[i], rank, ranks) >> shift) % DIGITS + 1]++;
    for (int digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (int i = 0; i < count; i++)
        list[i].done = starts[(place_of(&list[i], rank, ranks) >> shift) % DIGITS]++;
    for (size_t i = 0; i < (size_t)count; i++) {
        while (list[i].done != i) {
            const struct gc_transfer moved = list[i];

            list[i] = list[moved.done];
            list[moved.done] = moved;
        }
    }
    for (int i = 0; i < count; i++)
        list[i].done = 0;
}

static void sort_by_insertion(struct gc_transfer *list, int count, int rank, int ranks)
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

void gc_transfers_sort(struct gc_transfer *list, int count, int rank, int ranks)
{
    if (count <= SHORT_LIST) {
        sort_by_insertion(list, count, rank, ranks);
        return;
    }
    for (int shift = 0; (2 * (long)ranks - 1) >> shift; shift += DIGIT_BITS)
        sort_by_digit(list, count, shift, rank, ranks);
}

/* The first from `from` on that is not in the channel of `from`, or, with `while_over`, that is not over either. */
static struct gc_transfer *skip(struct gc_transfer *from, struct gc_transfer *end, bool while_over)
{
    struct gc_transfer *low = from + 1;

    for (ptrdiff_t stride = 1; low < end; stride *= 2) {
        struct gc_transfer *probe = low + (stride <= (end - low) / 2 ? stride - 1 : (end - low) / 2);

        if (gc_transfers_share_channel(probe, from) && (probe->over || !while_over))
            low = probe + 1;
        else
            end = probe;
    }
    return low;
}

struct gc_transfer *gc_round_search(struct gc_round *round)
{
    struct gc_transfer *head = round->next;

    while (head < round->end && head->over)
        head = skip(head, round->end, true);
    round->next = head < round->end ? skip(head, round->end, false) : head;
    return head < round->end ? head : NULL;
}
