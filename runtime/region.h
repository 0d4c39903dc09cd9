/*
 * A buffer on every rank, made together so that neighbours can reach it: the ranks of a host, or the first rank of a
 * GPU. Where sharing fails, the buffer is still good, and collectives copy it as they would any other.
 */
#ifndef GC_REGION_H
#define GC_REGION_H

#include "runtime/gpu.h"
#include "runtime/segment.h"

struct gc_region {
    struct gc_region *next;
    uint32_t id; /* the same on every rank, and never 0 */
    enum gc_space space;
    char *base;
    size_t bytes;
    bool borrowed; /* the program owns the buffer */

    struct gc_segment segment; /* on the host, if shared: its parts go by rank within the host */

    gc_CUdeviceptr on_leader; /* on a GPU: where its first rank sees this rank's buffer, or 0 */
    gc_CUdeviceptr *imports;  /* on that rank: the others' buffers, or 0 */
    int import_count;
};

/* Collective. `region` is zeroed but for its id, space and bytes, and its base if it is borrowed. A device region needs
 * the context to be current. */
gpucoll_status_t gc_region_open(struct gc_region *region, const struct gc_team *team);

/* Collective: let go of the other ranks' buffers. */
void gc_region_detach(struct gc_region *region, const struct gc_team *team);

/* Free this rank's buffer, unless it is borrowed. */
void gc_region_release(struct gc_region *region);

/* The region of `list` that holds all of a buffer, or NULL. */
static inline const struct gc_region *gc_region_find(const struct gc_region *list, const void *buffer, size_t bytes)
{
    for (; list; list = list->next) {
        size_t offset = (uintptr_t)buffer - (uintptr_t)list->base;

        if (offset <= list->bytes && bytes <= list->bytes - offset)
            return list;
    }
    return NULL;
}

#endif
