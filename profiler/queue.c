#include "profiler/queue.h"

#include <stdlib.h>

static void sort(struct gc_batch *batch)
{
    for (uint32_t i = 1; i < batch->count; i++) {
        struct gc_happening item;
        uint32_t place = i;

        if (batch->items[i - 1].end <= batch->items[i].end)
            continue;
        for (item = batch->items[i]; place > 0 && batch->items[place - 1].end > item.end; place--)
            batch->items[place] = batch->items[place - 1];
        batch->items[place] = item;
    }
}

void gc_queue_add(struct gc_queue *queue, struct gc_batch *batch)
{
    size_t place = queue->batches;

    if (batch->count == 0) {
        free(batch);
        return;
    }
    if (place == queue->room)
        queue->heap = gc_profile_check(reallocarray(queue->heap, queue->room = 2 * place + 16, sizeof *queue->heap));
    sort(batch);
    for (; place > 0 && batch->items->end < queue->heap[(place - 1) / 2].time; place = (place - 1) / 2)
        queue->heap[place] = queue->heap[(place - 1) / 2];
    queue->heap[place] = (struct gc_queued){batch->items->end, batch};
    queue->batches++;
    queue->count += batch->count;
}

static void replace_first(struct gc_queue *queue, struct gc_queued queued)
{
    size_t place = 0;

    for (size_t child; (child = 2 * place + 1) < queue->batches; place = child) {
        child += child + 1 < queue->batches && queue->heap[child + 1].time < queue->heap[child].time;
        if (queued.time <= queue->heap[child].time)
            break;
        queue->heap[place] = queue->heap[child];
    }
    queue->heap[place] = queued;
}

bool gc_queue_take(struct gc_queue *queue, int64_t limit, struct gc_happening *happening)
{
    struct gc_batch *batch;

    if (queue->batches == 0 || queue->heap->time > limit)
        return false;
    batch = queue->heap->batch;
    *happening = batch->items[batch->taken++];
    queue->count--;
    if (batch->taken < batch->count) {
        replace_first(queue, (struct gc_queued){batch->items[batch->taken].end, batch});
        return true;
    }
    replace_first(queue, queue->heap[--queue->batches]);
    free(batch);
    return true;
}

void gc_queue_free(struct gc_queue *queue)
{
    for (size_t i = 0; i < queue->batches; i++)
        free(queue->heap[i].batch);
    free(queue->heap);
    *queue = (struct gc_queue){0};
}
