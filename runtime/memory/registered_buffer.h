/*
 * A buffer on every rank, made together so that neighbours can reach it: the ranks of a host, or those of a GPU. Where
 * sharing fails, the buffer is still good, and collectives copy it as they would any other.
 */
#ifndef GC_MEMORY_REGISTERED_BUFFER_H
#define GC_MEMORY_REGISTERED_BUFFER_H

#include "runtime/cuda/gpu.h"
#include "runtime/memory/shm_segment.h"

struct gc_buffer_index;
struct gc_registered_buffer;

/* How a back end lets ranks reach each other's device buffers. */
struct gc_buffer_sharing {
    enum gc_scope scope; /* what those ranks have in common */
    /* Collective over those ranks. It sets `attachment` and `remote_base` where it can. */
    void (*attach)(struct gc_registered_buffer *region, const struct gc_team *team);
    /* Undo and free `attachment`. */
    void (*detach)(struct gc_registered_buffer *region);
};

/* A library's own way to device memory. */
struct gc_device_allocator {
    gpucoll_status_t (*allocate)(gc_CUdeviceptr *address, size_t bytes);
    void (*release)(gc_CUdeviceptr address);
};

/* The first member of what a library keeps for a buffer that it has registered. */
struct gc_buffer_registration {
    void (*deregister)(struct gc_buffer_registration *registration); /* and free it */
};

struct gc_registered_buffer {
    struct gc_buffer_index *index; /* that lists it, or NULL if it stands alone */
    uint32_t id;                   /* the same on every rank, and never 0 */
    enum gc_space space;
    char *base;
    size_t bytes;
    bool borrowed; /* the program owns the buffer */

    struct gc_shm_segment segment; /* on the host, if shared: its parts go by rank within the host */

    const struct gc_gpu *gpu;
    const struct gc_buffer_sharing *sharing; /* on a GPU */
    void *attachment;                        /* what `sharing` has to undo, or NULL */
    gc_CUdeviceptr remote_base;              /* where another process has mapped this rank's buffer, or 0 */
    bool is_exported; /* so another process may have mapped it, even if a fault has kept `remote_base` from us */

    /* Either makes a device buffer symmetric. Each is NULL on all ranks or on none. */
    const struct gc_device_allocator *allocator;
    struct gc_buffer_registration *registration;
};

/* Collective. `region` is zeroed but for its id, space and bytes, and its base if it is borrowed. A device region needs
 * `sharing` too, and the context to be current. */
gpucoll_status_t gc_registered_buffer_open(struct gc_registered_buffer *region, const struct gc_team *team);

/* Let go of the other ranks' buffers, and end its registration. */
void gc_registered_buffer_detach(struct gc_registered_buffer *region);

/* After a fault, when other ranks may not have detached: never free a buffer that one has mapped. */
void gc_registered_buffer_abandon(struct gc_registered_buffer *region);

/* Collective: detach, and release it once all ranks have. */
void gc_registered_buffer_close(struct gc_registered_buffer *region, const struct gc_team *team);

/* Free this rank's buffer, unless it is borrowed. */
void gc_registered_buffer_release(struct gc_registered_buffer *region);

static inline bool gc_registered_buffer_holds(const struct gc_registered_buffer *region, const void *buffer,
                                              size_t bytes)
{
    const size_t offset = (uintptr_t)buffer - (uintptr_t)region->base;

    return offset <= region->bytes && bytes <= region->bytes - offset;
}

#endif
