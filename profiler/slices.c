#include "profiler/slices.h"

static int64_t length_of(const struct gc_slice *slice)
{
    return slice->end - slice->start;
}

/* The shortest is at the top. */
static void push(struct gc_slice *heap, int place, const struct gc_slice *slice)
{
    for (; place > 0 && length_of(slice) < length_of(&heap[(place - 1) / 2]); place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    heap[place] = *slice;
}

static void replace_shortest(struct gc_slice *heap, int count, const struct gc_slice *slice)
{
    int place = 0;

    for (int child; (child = 2 * place + 1) < count; place = child) {
        child += child + 1 < count && length_of(&heap[child + 1]) < length_of(&heap[child]);
        if (length_of(slice) <= length_of(&heap[child]))
            break;
        heap[place] = heap[child];
    }
    heap[place] = *slice;
}

void gc_slices_add(struct gc_slices *slices, const struct gc_slice *slice)
{
    const uint64_t quarter = (uint64_t)slices->room / 4, number = slices->seen++;
    struct gc_slice *heap = slices->all + 3 * quarter;
    struct gc_slice *place = slices->all + (number < 2 * quarter ? number : 2 * quarter + number % quarter);

    if (number >= 3 * quarter && number < 4 * quarter)
        push(heap, (int)(number - 3 * quarter), place);
    else if (number >= 4 * quarter && length_of(place) > length_of(heap))
        replace_shortest(heap, (int)quarter, place);
    *place = *slice;
}
