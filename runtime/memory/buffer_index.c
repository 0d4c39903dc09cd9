#include "runtime/memory/buffer_index.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* Buffers that the program has registered may overlap. */
struct gc_buffer_entry {
    uintptr_t base;
    uintptr_t reach; /* the greatest end of this buffer and those before it */
    struct gc_registered_buffer *region;
};

/* How many start at `address` or before it. */
static size_t count_up_to(const struct gc_buffer_index *index, uintptr_t address)
{
    size_t low = 0;

    for (size_t high = index->count; low < high;) {
        const size_t middle = low + (high - low) / 2;

        if (index->by_address[middle].base <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int compare_id(const void *id, const void *entry)
{
    const uint32_t wanted = *(const uint32_t *)id, other = (*(struct gc_registered_buffer *const *)entry)->id;

    return (wanted > other) - (wanted < other);
}

static struct gc_registered_buffer **find_id(const struct gc_buffer_index *index, uint32_t id)
{
    return bsearch(&id, (void *)index->by_id, index->count, sizeof(struct gc_registered_buffer *), compare_id);
}

/* After a change at `first`. It stops where nothing changes any more. */
static void update_reaches(struct gc_buffer_index *index, size_t first)
{
    for (size_t i = first; i < index->count; i++) {
        struct gc_buffer_entry *entry = &index->by_address[i];
        const uintptr_t end = entry->base + entry->region->bytes, before = i ? entry[-1].reach : 0;
        const uintptr_t reach = end > before ? end : before;

        if (i > first && reach == entry->reach)
            return;
        entry->reach = reach;
    }
}

gpucoll_status_t gc_buffer_index_reserve(struct gc_buffer_index *index)
{
    const size_t room = 2 * index->room + 8;
    void *by_id, *by_address;

    if (index->count < index->room)
        return GPUCOLL_OK;
    pthread_mutex_lock(&index->lock);
    if ((by_id = reallocarray((void *)index->by_id, room, sizeof(struct gc_registered_buffer *))) != NULL)
        index->by_id = by_id;
    if ((by_address = reallocarray(index->by_address, room, sizeof *index->by_address)) != NULL)
        index->by_address = by_address;
    pthread_mutex_unlock(&index->lock);
    if (!by_id || !by_address)
        return gc_fail_errno(ENOMEM, "list a buffer");
    index->room = room;
    return GPUCOLL_OK;
}

void gc_buffer_index_add(struct gc_buffer_index *index, struct gc_registered_buffer *region)
{
    const size_t place = count_up_to(index, (uintptr_t)region->base);
    struct gc_buffer_entry *entry = &index->by_address[place];

    region->index = index;
    pthread_mutex_lock(&index->lock);
    memmove(entry + 1, entry, (index->count - place) * sizeof *entry);
    *entry = (struct gc_buffer_entry){(uintptr_t)region->base, .region = region};
    index->by_id[index->count++] = region;
    update_reaches(index, place);
    pthread_mutex_unlock(&index->lock);
}

void gc_buffer_index_remove(struct gc_registered_buffer *region)
{
    struct gc_buffer_index *index = region->index;
    struct gc_registered_buffer **listed = find_id(index, region->id);
    size_t place = count_up_to(index, (uintptr_t)region->base) - 1;

    while (index->by_address[place].region != region)
        place--;
    pthread_mutex_lock(&index->lock);
    index->count--;
    memmove((void *)listed, (void *)(listed + 1),
            (size_t)(index->by_id + index->count - listed) * sizeof(struct gc_registered_buffer *));
    memmove(&index->by_address[place], &index->by_address[place + 1],
            (index->count - place) * sizeof *index->by_address);
    update_reaches(index, place);
    pthread_mutex_unlock(&index->lock);
}

void gc_buffer_index_close(struct gc_buffer_index *index)
{
    while (index->count > 0) {
        gc_registered_buffer_release(index->by_id[--index->count]);
        free(index->by_id[index->count]);
    }
    free((void *)index->by_id);
    free(index->by_address);
}

struct gc_registered_buffer *gc_buffer_index_at(const struct gc_buffer_index *index, const void *base, bool borrowed)
{
    for (size_t i = count_up_to(index, (uintptr_t)base); i > 0 && index->by_address[i - 1].base == (uintptr_t)base; i--)
        if (index->by_address[i - 1].region->borrowed == borrowed)
            return index->by_address[i - 1].region;
    return NULL;
}

static bool suits(const struct gc_registered_buffer *region, const void *buffer, size_t bytes, bool must_be_symmetric)
{
    return gc_registered_buffer_holds(region, buffer, bytes) &&
           (!must_be_symmetric || region->allocator || region->registration);
}

static const struct gc_registered_buffer *find(const struct gc_registered_buffer *newest, const void *buffer,
                                               size_t bytes, bool must_be_symmetric)
{
    const struct gc_registered_buffer *found = NULL;
    struct gc_buffer_index *index = newest ? newest->index : NULL;

    if (newest && suits(newest, buffer, bytes, must_be_symmetric))
        return newest;
    if (!index)
        return NULL;
    pthread_mutex_lock(&index->lock);
    for (size_t i = count_up_to(index, (uintptr_t)buffer);
         i > 0 && index->by_address[i - 1].reach >= (uintptr_t)buffer + bytes; i--) {
        const struct gc_registered_buffer *region = index->by_address[i - 1].region;

        if (region->id < newest->id && (!found || region->id > found->id) &&
            suits(region, buffer, bytes, must_be_symmetric))
            found = region;
    }
    pthread_mutex_unlock(&index->lock);
    return found;
}

const struct gc_registered_buffer *gc_registered_buffer_find(const struct gc_registered_buffer *newest,
                                                             const void *buffer, size_t bytes)
{
    return find(newest, buffer, bytes, false);
}

const struct gc_registered_buffer *gc_symmetric_buffer_find(const struct gc_registered_buffer *newest,
                                                            const void *buffer, size_t bytes)
{
    return find(newest, buffer, bytes, true);
}

const struct gc_registered_buffer *gc_registered_buffer_with_id(const struct gc_registered_buffer *newest, uint32_t id)
{
    struct gc_registered_buffer **listed, *found;

    if (id >= newest->id || !newest->index)
        return id == newest->id ? newest : NULL;
    pthread_mutex_lock(&newest->index->lock);
    listed = find_id(newest->index, id);
    found = listed ? *listed : NULL;
    pthread_mutex_unlock(&newest->index->lock);
    return found;
}
