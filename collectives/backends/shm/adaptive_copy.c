#include "collectives/backends/shm/adaptive_copy.h"

#include "collectives/backends/shm/shm.h"

/* Counts of writes. Each period starts with ordinary copies to warm the cache, and then times both ways. */
enum {
    WARM_UP = 2 * GC_SHM_RING_CHUNKS,
    SAMPLES = 4, /* of each way */
    MEASURED = WARM_UP + 2 * SAMPLES,
    PERIOD = 512,
};

void gc_adaptive_copy_large(struct gc_copy_tuner *tuner, void *to, const void *from, size_t bytes)
{
    const uint32_t phase = tuner->writes++ % PERIOD;
    const bool bypasses = phase < MEASURED ? phase >= WARM_UP + SAMPLES : tuner->bypasses;
    const bool timed = phase >= WARM_UP && phase < MEASURED;
    const int64_t start = timed ? gc_now() : 0;
    size_t cost;

    gc_shm_copy(to, from, bytes, bypasses);
    if (!timed)
        return;
    cost = (size_t)(gc_now() - start) * GC_ADAPTIVE_COPY_MIN_BYTES / bytes;
    if ((phase - WARM_UP) % SAMPLES == 0 || cost < tuner->costs[bypasses])
        tuner->costs[bypasses] = cost;
    /* The reader pays more for memory than for a shared cache, so bypassing the cache must win clearly. */
    tuner->bypasses = 2 * tuner->costs[false] > 3 * tuner->costs[true];
}
