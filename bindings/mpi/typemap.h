/* Building the pattern of a datatype's bytes from those of its parts. Nothing here calls MPI or CUDA. */
#ifndef GM_TYPEMAP_H
#define GM_TYPEMAP_H

#include <stdbool.h>

#include <gpucoll_handles.h>

/* Zeroed, it is empty. A function that returns false has run out of memory, and leaves the map fit only to be freed. */
struct gm_typemap {
    gpucoll_pattern_t pattern; /* its id and extent are left to the caller */
    int basic_size;            /* as in struct gm_layout */
    /* From the origin to a byte of each further part that was placed by its address, and so may be any variable. */
    int64_t *parts;
    size_t part_count;
};

/* `count` copies of a map, `stride` bytes apart, from `displacement` on. */
struct gm_typemap_block {
    int64_t displacement, count, stride;
    bool is_placed_by_address;
};

struct gm_typemap gm_typemap_of_bytes(int64_t bytes, int basic_size);

/* Replace `map` by `count` copies of it, `stride` bytes apart. */
bool gm_typemap_repeat(struct gm_typemap *map, int64_t count, int64_t stride);

/* Put a block of `child` after all that `map` holds. `child` keeps its meaning, though maybe not its form. */
bool gm_typemap_append(struct gm_typemap *map, struct gm_typemap *child, struct gm_typemap_block block);

/* The bytes of data, and the offsets of the lowest of them and of the one after the highest. */
uint64_t gm_typemap_size(const struct gm_typemap *map);
void gm_typemap_bounds(const struct gm_typemap *map, int64_t *low, int64_t *high);

void gm_typemap_free(struct gm_typemap *map);

/* `count` runs of `width` bytes. They lie `pitch` apart from `offset` on, and together from `position` on if packed. */
struct gm_runs {
    int64_t offset, pitch;
    uint64_t position, width, count;
};

typedef bool gm_runs_fn(void *context, const struct gm_runs *runs);

/* Visit the first `bytes` of an array in packed order, until `visit` returns false. The pattern is not empty. */
bool gm_pattern_walk(const gpucoll_pattern_t *pattern, uint64_t bytes, gm_runs_fn *visit, void *context);

#endif
