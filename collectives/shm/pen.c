#include "collectives/shm/pen.h"

#include "collectives/shm/shm.h"

/* A trial, in writes. It starts with ordinary ones, until every line is where those leave it. */
enum {
    SETTLING = 2 * GC_SHM_LETTERS,
    SAMPLES = 4, /* of each way */
    TRIAL = SETTLING + 2 * SAMPLES,
    PERIOD = 512,
};

void gc_pen_write_large(struct gc_pen *pen, void *to, const void *from, size_t bytes)
{
    const uint32_t turn = pen->writes++ % PERIOD;
    const bool bypasses = turn < TRIAL ? turn >= SETTLING + SAMPLES : pen->bypasses;
    const bool timed = turn >= SETTLING && turn < TRIAL;
    const int64_t start = timed ? gc_now() : 0;
    size_t cost;

    gc_shm_copy(to, from, bytes, bypasses);
    if (!timed)
        return;
    cost = (size_t)(gc_now() - start) * GC_PEN_LEAST_BYTES / bytes;
    if ((turn - SETTLING) % SAMPLES == 0 || cost < pen->costs[bypasses])
        pen->costs[bypasses] = cost;
    /* Memory costs the reader more than a shared cache does, so it must win clearly. */
    pen->bypasses = 2 * pen->costs[false] > 3 * pen->costs[true];
}
