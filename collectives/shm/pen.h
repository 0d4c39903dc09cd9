/*
 * Writing data that one other rank will read.
 *
 * Between cores that share a cache, an ordinary copy is best. Between those that do not, it must take each line back
 * from the reader, who then fetches it from the writer again, and going through memory is twice as fast. A virtual
 * machine does not say which is the case, and may change it. So the writer times both ways now and then. The reader
 * need not know.
 */
#ifndef GC_SHM_PEN_H
#define GC_SHM_PEN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { GC_PEN_LEAST_BYTES = 8 << 10 }; /* less is always copied in the ordinary way */

/* Zeroed to begin with. */
struct gc_pen {
    uint32_t writes;
    size_t costs[2]; /* the least of this trial, through the cache and past it */
    bool bypasses;
};

void gc_pen_write_large(struct gc_pen *pen, void *to, const void *from, size_t bytes);

/* `pen` may be NULL, for an ordinary copy. */
static inline void gc_pen_write(struct gc_pen *pen, void *to, const void *from, size_t bytes)
{
    if (bytes >= GC_PEN_LEAST_BYTES && pen)
        gc_pen_write_large(pen, to, from, bytes);
    else
        memcpy(to, from, bytes);
}

#endif
