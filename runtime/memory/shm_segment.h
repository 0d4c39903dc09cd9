/* Memory that the ranks of one host share. Each gives a part, which lies on its NUMA node, and maps all the parts. */
#ifndef GC_MEMORY_SHM_SEGMENT_H
#define GC_MEMORY_SHM_SEGMENT_H

#include "runtime/bootstrap/team.h"

struct gc_shm_segment {
    char *base; /* NULL if it is not open */
    size_t bytes;
    char **parts; /* by rank; each is zeroed and starts a page */
};

/*
 * Collective, with the same result on all ranks. `bytes` may differ between them, and may be 0 on all but one. They are
 * followed by `spare_bytes` that take no memory until they are committed.
 */
gpucoll_status_t gc_shm_segment_open(struct gc_shm_segment *segment, const struct gc_team *team, size_t bytes,
                                     size_t spare_bytes);

/* Before a rank first touches any rank's spare bytes. It keeps what they hold. */
gpucoll_status_t gc_shm_segment_commit(char *start, size_t bytes);

/* Not collective: the memory lasts until its last rank lets go. */
void gc_shm_segment_close(struct gc_shm_segment *segment);

static inline size_t gc_divide_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit;
}

static inline size_t gc_round_up(size_t value, size_t unit)
{
    return gc_divide_up(value, unit) * unit;
}

#endif
