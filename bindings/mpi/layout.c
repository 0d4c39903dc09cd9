/*
 * A derived type has its layout as an attribute. Predefined types are in a hash table, which is read without a lock:
 * a slot is filled once, under the lock, by a release store of its entry after its type, and is never emptied.
 */
#include "bindings/mpi/layout.h"

#include <pthread.h>
#include <stdlib.h>

#include "bindings/mpi/cuda.h"
#include "bindings/mpi/flatten.h"
#include "bindings/mpi/layout_entry.h"
#include "bindings/mpi/quiet.h"
#include "bindings/mpi/shape.h"

enum { SLOT_BITS = 8, SLOTS = 1 << SLOT_BITS, FEW_PARTS = 16, PAGE_BYTES = 4096 };

static struct slot {
    MPI_Datatype type;
    struct gm_layout_entry *_Atomic entry;
} predefined[SLOTS];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int keyval = MPI_KEYVAL_INVALID;
static int predefined_count;
static uint64_t last_id;

/* The slot of `type`, or the empty one that it would take. `entry` gets what that holds. */
static struct slot *slot_of(MPI_Datatype type, struct gm_layout_entry **entry)
{
    size_t index = gm_hash((uintptr_t)type, SLOT_BITS);

    while ((*entry = atomic_load_explicit(&predefined[index].entry, memory_order_acquire)) != NULL &&
           predefined[index].type != type)
        index = (index + 1) % SLOTS;
    return &predefined[index];
}

static struct gm_layout_entry *find(MPI_Datatype type)
{
    const int key = keyval;
    struct gm_layout_entry *entry;
    int is_set = 0;

    slot_of(type, &entry);
    if (entry || key == MPI_KEYVAL_INVALID)
        return entry;
    return PMPI_Type_get_attr(type, key, (void *)&entry, &is_set) == MPI_SUCCESS && is_set ? entry : NULL;
}

static void destroy(struct gm_layout_entry *entry)
{
    gm_typemap_free(&entry->map);
    free(entry);
}

static int delete_attribute(MPI_Datatype type, int key, void *layout, void *unused)
{
    (void)type, (void)key, (void)unused;
    gm_layout_release(layout);
    return MPI_SUCCESS;
}

/* MPI's true extent may count empty blocks, which lie anywhere, so the bounds come from the map. */
static void describe(MPI_Datatype type, struct gm_layout_entry *entry)
{
    gpucoll_pattern_t *pattern = &entry->map.pattern;
    struct gm_layout *layout = &entry->layout;
    int64_t low, high;

    layout->extent = gm_type_extent(type);
    gm_typemap_bounds(&entry->map, &low, &high);
    layout->size = (MPI_Count)gm_typemap_size(&entry->map);
    layout->first = low;
    layout->span = high - low;
    layout->is_dense =
        layout->size == 0 || (!pattern->segments && pattern->dimension_count == 0 && layout->size == layout->extent);
    layout->basic_size = entry->map.basic_size;
    pattern->extent = layout->extent;
    pattern->id = ++last_id;
}

static int remember(MPI_Datatype type, struct gm_layout_entry *entry)
{
    int key = keyval, error = MPI_SUCCESS;

    if (predefined_count < SLOTS / 2 && gm_is_predefined(type)) {
        struct slot *slot = slot_of(type, &(struct gm_layout_entry *){NULL});

        predefined_count++;
        entry->is_permanent = true;
        slot->type = type;
        atomic_store_explicit(&slot->entry, entry, memory_order_release);
        return MPI_SUCCESS;
    }
    if (key == MPI_KEYVAL_INVALID)
        error = PMPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, delete_attribute, &key, NULL);
    if (error)
        return error;
    keyval = key;
    entry->references = 1;
    return PMPI_Type_set_attr(type, key, entry);
}

static int create(MPI_Datatype type, struct gm_layout_entry **created)
{
    struct gm_layout_entry *entry = calloc(1, sizeof *entry);
    int error;

    if (!entry)
        return MPI_ERR_NO_MEM;
    error = gm_flatten(type, &entry->map);
    if (!error) {
        describe(type, entry);
        error = remember(type, entry);
    }
    if (error)
        destroy(entry);
    *created = error ? NULL : entry;
    return error;
}

/* The entry lasts as long as the type. MPI may never see that in a call, so it is asked here. */
static int look_up(MPI_Datatype type, struct gm_layout_entry **entry)
{
    int error = MPI_SUCCESS;

    if (!type || type == MPI_DATATYPE_NULL)
        return MPI_ERR_TYPE;
    *entry = find(type);
    if (*entry)
        return MPI_SUCCESS;
    pthread_mutex_lock(&lock);
    *entry = find(type);
    if (!*entry)
        error = gm_type_is_refused(type) ? MPI_ERR_TYPE : create(type, entry);
    pthread_mutex_unlock(&lock);
    return error;
}

int gm_layout_acquire(MPI_Datatype type, const struct gm_layout **layout)
{
    struct gm_layout_entry *entry;
    const int error = look_up(type, &entry);

    if (!error && !entry->is_permanent)
        atomic_fetch_add_explicit(&entry->references, 1, memory_order_relaxed);
    *layout = error ? NULL : &entry->layout;
    return error;
}

void gm_layout_release(const struct gm_layout *layout)
{
    struct gm_layout_entry *entry = gm_entry_of(layout);

    if (entry && !entry->is_permanent && atomic_fetch_sub(&entry->references, 1) == 1)
        destroy(entry);
}

/*
 * Where the first part that is not on `device` lies; `device` if there is none. MPI lets a type span variables only by
 * absolute addresses, but programs also take the differences of a few. A longer list is trusted to lie in one array.
 */
static int locate_other_part(const struct gm_typemap *map, const void *address, int device)
{
    const char *origin = gm_offset(address, map->pattern.origin);
    uintptr_t page = (uintptr_t)origin / PAGE_BYTES;
    int found = device;

    if (address != MPI_BOTTOM && map->part_count > FEW_PARTS)
        return device;
    for (size_t i = 0; found == device && i < map->part_count; i++) {
        const char *part = gm_offset(origin, map->parts[i]);

        if ((uintptr_t)part / PAGE_BYTES != page)
            found = gm_cuda_locate(part);
        page = (uintptr_t)part / PAGE_BYTES;
    }
    return found;
}

bool gm_layout_is_mixed(const struct gm_layout *layout, const void *address, int device)
{
    const struct gm_typemap *map = &gm_entry_of(layout)->map;

    return map->part_count > 0 && (gm_cuda_locate(gm_offset(address, map->pattern.origin)) != device ||
                                   locate_other_part(map, address, device) != device);
}

int gm_layout_locate(const void *address, MPI_Count count, MPI_Datatype type)
{
    struct gm_layout_entry *entry;
    int device;

    if (!gm_cuda_may_be_loaded() || count <= 0 || gpucoll_thread_is_helper())
        return GM_HOST;
    if (look_up(type, &entry) != MPI_SUCCESS || entry->layout.size == 0)
        return GM_HOST;
    device = gm_cuda_locate(gm_offset(address, entry->map.pattern.origin));
    return device != GM_HOST ? device : locate_other_part(&entry->map, address, GM_HOST);
}

/* MPI still deletes the attributes of the types that it frees later. */
void gm_layouts_free(void)
{
    int key = atomic_exchange(&keyval, MPI_KEYVAL_INVALID);

    if (key != MPI_KEYVAL_INVALID)
        PMPI_Type_free_keyval(&key);
}
