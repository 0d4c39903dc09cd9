#include "profiler/arrivals.h"

#include <stdlib.h>
#include <string.h>

enum { KEPT = 256, WAYS = 8, LEAST_LISTS = 1024, LISTS_PER_RANK = 16 };

/* A stack whose calls rise. */
struct gc_arrival_list {
    uint64_t communicator;
    uint32_t count;
    struct entry {
        struct gc_arrival arrival;
        int64_t pause; /* since the arrival before */
    } items[KEPT];
};

static const struct gc_arrival *item(const struct gc_arrival_list *list, uint32_t depth)
{
    return &list->items[list->count - 1 - depth].arrival;
}

/* Where its list is; or else an empty place, or that of the list which has been idle longest. */
static struct gc_arrival_list **find_place(const struct gc_arrivals *arrivals, uint64_t communicator)
{
    const size_t first = communicator * UINT64_C(0x9e3779b97f4a7c15) >> 32;
    struct gc_arrival_list **oldest = NULL;

    for (size_t way = 0; way < WAYS; way++) {
        struct gc_arrival_list **place = &arrivals->lists[(first + way) & (arrivals->room - 1)];

        if (!*place || (*place)->communicator == communicator)
            return place;
        if (!oldest || item(*place, 0)->time < item(*oldest, 0)->time)
            oldest = place;
    }
    return oldest;
}

void gc_arrivals_fit(struct gc_arrivals *arrivals, int ranks)
{
    const struct gc_arrivals old = *arrivals;
    size_t room = LEAST_LISTS;

    if (old.room >= (size_t)ranks * LISTS_PER_RANK)
        return;
    while (room < (size_t)ranks * LISTS_PER_RANK)
        room *= 2;
    *arrivals = (struct gc_arrivals){gc_profile_alloc(room, sizeof(struct gc_arrival_list *)), room};
    for (size_t i = 0; i < old.room; i++) {
        if (old.lists[i]) {
            struct gc_arrival_list **place = find_place(arrivals, old.lists[i]->communicator);

            free(*place);
            *place = old.lists[i];
        }
    }
    free(old.lists);
}

/* The numbers wrap. */
static bool is_after(uint32_t call, uint32_t other)
{
    return (int32_t)(call - other) > 0;
}

/* A rank may be far behind the others. So of each two in the older half, keep the one that ended the longer pause. */
static void thin_out(struct gc_arrival_list *list)
{
    struct entry *items = list->items;

    for (size_t i = 0; i < KEPT / 4; i++)
        items[i] = items[2 * i + (items[2 * i + 1].pause > items[2 * i].pause)];
    memmove(items + KEPT / 4, items + KEPT / 2, KEPT / 2 * sizeof *items);
    list->count = KEPT / 4 + KEPT / 2;
}

void gc_arrivals_add(struct gc_arrivals *arrivals, uint64_t communicator, struct gc_arrival arrival)
{
    struct gc_arrival_list **place = find_place(arrivals, communicator), *list;
    int64_t pause;

    if (!*place)
        *place = gc_profile_alloc(1, sizeof **place);
    list = *place;
    if (list->communicator != communicator)
        list->count = 0;
    list->communicator = communicator;
    pause = list->count ? arrival.time - item(list, 0)->time : 0;
    while (list->count > 0 && !is_after(arrival.call, item(list, 0)->call))
        list->count--;
    if (list->count == KEPT)
        thin_out(list);
    list->items[list->count++] = (struct entry){arrival, pause};
}

struct gc_arrival gc_arrivals_last(const struct gc_arrivals *arrivals, uint64_t communicator, uint32_t call)
{
    const struct gc_arrival_list *list = *find_place(arrivals, communicator);

    for (uint32_t depth = 0; list && list->communicator == communicator && depth < list->count; depth++)
        if (!is_after(item(list, depth)->call, call))
            return *item(list, depth);
    return (struct gc_arrival){0};
}

void gc_arrivals_free(struct gc_arrivals *arrivals)
{
    for (size_t i = 0; i < arrivals->room; i++)
        free(arrivals->lists[i]);
    free(arrivals->lists);
    *arrivals = (struct gc_arrivals){0};
}
