/*
 * A communicator's registered buffers, found by address or by id in logarithmic time.
 *
 * A call is given the newest buffer at the time that it is made, and finds only that and older ones. So a call in
 * flight on another thread sees the same buffers on every rank, whatever has been added since. None is removed
 * meanwhile.
 */
#ifndef GC_MEMORY_BUFFER_INDEX_H
#define GC_MEMORY_BUFFER_INDEX_H

#include <pthread.h>

#include "runtime/memory/registered_buffer.h"

/* Zeroed, it is empty. */
struct gc_buffer_index {
    pthread_mutex_t lock; /* for changes, and for calls, which may be on another thread */
    struct gc_registered_buffer **by_id;
    struct gc_buffer_entry *by_address;
    size_t count, room;
};

/* Make room for one more. */
gpucoll_status_t gc_buffer_index_reserve(struct gc_buffer_index *index);

/* Its id is greater than any there. */
void gc_buffer_index_add(struct gc_buffer_index *index, struct gc_registered_buffer *region);
void gc_buffer_index_remove(struct gc_registered_buffer *region);

/* Release and free all that are left. */
void gc_buffer_index_close(struct gc_buffer_index *index);

static inline struct gc_registered_buffer *gc_buffer_index_newest(const struct gc_buffer_index *index)
{
    return index->count ? index->by_id[index->count - 1] : NULL;
}

/* The newest that starts at `base`, or NULL. */
struct gc_registered_buffer *gc_buffer_index_at(const struct gc_buffer_index *index, const void *base, bool borrowed);

/* For calls. Of `newest`, which may be NULL, and those before it: the newest that holds all of a buffer, or NULL. */
const struct gc_registered_buffer *gc_registered_buffer_find(const struct gc_registered_buffer *newest,
                                                             const void *buffer, size_t bytes);

/* The same among the symmetric ones. */
const struct gc_registered_buffer *gc_symmetric_buffer_find(const struct gc_registered_buffer *newest,
                                                            const void *buffer, size_t bytes);

const struct gc_registered_buffer *gc_registered_buffer_with_id(const struct gc_registered_buffer *newest, uint32_t id);

#endif
