/*
 * Copying data that one other rank will read, through the cache or past it.
 *
 * Between cores that share a cache, an ordinary copy is best. Between cores that do not, an ordinary copy must take
 * each line back from the reader, who then fetches it again, and non-temporal stores are twice as fast. A virtual
 * machine does not say which is the case, and may move its cores. So the writer times both ways now and then. The
 * reader need not know which it chose.
 */
#ifndef GC_SHM_ADAPTIVE_COPY_H
#define GC_SHM_ADAPTIVE_COPY_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { GC_ADAPTIVE_COPY_MIN_BYTES = 8 << 10 }; /* less is always copied in the ordinary way */

/* Which way is faster at present. It starts zeroed. */
struct gc_copy_tuner {
    uint32_t writes;
    size_t costs[2]; /* the best times of this period, through the cache and past it */
    bool bypasses;
};

void gc_adaptive_copy_large(struct gc_copy_tuner *tuner, void *to, const void *from, size_t bytes);

/* `tuner` may be NULL, for an ordinary copy. */
static inline void gc_adaptive_copy(struct gc_copy_tuner *tuner, void *to, const void *from, size_t bytes)
{
    if (bytes >= GC_ADAPTIVE_COPY_MIN_BYTES && tuner)
        gc_adaptive_copy_large(tuner, to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
