/* Happenings that wait until all before them have come. Each process's are nearly in order, so batches are merged. */
#ifndef GC_PROFILER_QUEUE_H
#define GC_PROFILER_QUEUE_H

#include "profiler/profile.h"

struct gc_batch {
    uint32_t count, taken;
    struct gc_happening items[];
};

/* Zeroed to begin with. */
struct gc_queue {
    struct gc_queued {
        int64_t time;
        struct gc_batch *batch;
    } * heap;
    size_t batches, room;
    size_t count; /* of happenings */
};

/* It takes the batch over. */
void gc_queue_add(struct gc_queue *queue, struct gc_batch *batch);

/* Take the one that ends first, unless that is after `limit`. */
bool gc_queue_take(struct gc_queue *queue, int64_t limit, struct gc_happening *happening);

void gc_queue_free(struct gc_queue *queue);

#endif
