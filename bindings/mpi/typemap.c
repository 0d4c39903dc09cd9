#include "bindings/mpi/typemap.h"

#include <stdlib.h>
#include <string.h>

/* A displacement beyond this is taken for an address. */
#define FAR ((int64_t)1 << 32)

struct walk {
    const gpucoll_pattern_t *pattern;
    uint64_t position, bytes;
    gm_runs_fn *visit;
    void *context;
};

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t segment_bytes(const gpucoll_pattern_t *pattern, size_t index)
{
    const uint64_t end =
        index + 1 < pattern->segment_count ? pattern->segments[index + 1].position : pattern->unit_bytes;

    return end - pattern->segments[index].position;
}

static bool emit(struct walk *walk, int64_t offset, uint64_t width, uint64_t count, int64_t pitch)
{
    const struct gm_runs runs = {offset, pitch, walk->position, width, count};

    walk->position += width * count;
    return width * count == 0 || walk->visit(walk->context, &runs);
}

static bool walk_rows(struct walk *walk, int64_t offset, gpucoll_dimension_t rows)
{
    const uint64_t width = walk->pattern->unit_bytes;
    const uint64_t whole = min(rows.count, (walk->bytes - walk->position) / width);

    if (!emit(walk, offset, width, whole, rows.stride))
        return false;
    return whole == rows.count || emit(walk, offset + (int64_t)whole * rows.stride, walk->bytes - walk->position, 1, 0);
}

static bool walk_segments(struct walk *walk, int64_t offset)
{
    const gpucoll_pattern_t *pattern = walk->pattern;

    for (size_t i = 0; i < pattern->segment_count && walk->position < walk->bytes; i++) {
        const uint64_t width = min(segment_bytes(pattern, i), walk->bytes - walk->position);

        if (!emit(walk, offset + pattern->segments[i].offset, width, 1, 0))
            return false;
    }
    return true;
}

/* The level after the pattern's dimensions is that of the array's elements. */
static bool walk_level(struct walk *walk, int level, int64_t offset)
{
    const gpucoll_pattern_t *pattern = walk->pattern;
    const gpucoll_dimension_t dimension = level < pattern->dimension_count
                                              ? pattern->dimensions[level]
                                              : (gpucoll_dimension_t){UINT64_MAX, pattern->extent};

    if (level == 0 && !pattern->segments)
        return walk_rows(walk, offset, dimension);
    for (uint64_t i = 0; i < dimension.count && walk->position < walk->bytes; i++, offset += dimension.stride)
        if (!(level == 0 ? walk_segments(walk, offset) : walk_level(walk, level - 1, offset)))
            return false;
    return true;
}

bool gm_pattern_walk(const gpucoll_pattern_t *pattern, uint64_t bytes, gm_runs_fn *visit, void *context)
{
    return walk_level(&(struct walk){pattern, 0, bytes, visit, context}, pattern->dimension_count, pattern->origin);
}

static uint64_t size_of(const gpucoll_pattern_t *pattern)
{
    uint64_t bytes = pattern->unit_bytes;

    for (int i = 0; i < pattern->dimension_count; i++)
        bytes *= pattern->dimensions[i].count;
    return bytes;
}

/* An array's capacity is the power of two that its count rounds up to. This frees it on failure. */
static void *grow(void *array, size_t count, size_t size)
{
    void *larger = count & (count - 1) ? array : reallocarray(array, count ? 2 * count : 1, size);

    if (!larger)
        free(array);
    return larger;
}

static bool push_segment(gpucoll_pattern_t *list, int64_t offset, uint64_t position)
{
    list->segments = grow(list->segments, list->segment_count, sizeof *list->segments);
    if (list->segments)
        list->segments[list->segment_count++] = (gpucoll_segment_t){offset, position};
    return list->segments != NULL;
}

/* A list is a pattern with no dimensions. */
static int64_t end_of(const gpucoll_pattern_t *list)
{
    const gpucoll_segment_t last = list->segments ? list->segments[list->segment_count - 1] : (gpucoll_segment_t){0};

    return list->origin + last.offset + (int64_t)(list->unit_bytes - last.position);
}

struct extension {
    gpucoll_pattern_t *list;
    bool may_join; /* the first run to the list's last */
};

static bool add_run(struct extension *extension, int64_t offset, uint64_t bytes)
{
    gpucoll_pattern_t *list = extension->list;

    if (list->unit_bytes == 0) {
        list->origin = offset;
    } else if (!extension->may_join || offset != end_of(list)) {
        if ((!list->segments && !push_segment(list, 0, 0)) ||
            !push_segment(list, offset - list->origin, list->unit_bytes))
            return false;
    }
    list->unit_bytes += bytes;
    extension->may_join = true;
    return true;
}

static bool add_runs(void *extension, const struct gm_runs *runs)
{
    for (uint64_t i = 0; i < runs->count; i++)
        if (!add_run(extension, runs->offset + (int64_t)i * runs->pitch, runs->width))
            return false;
    return true;
}

static bool extend(gpucoll_pattern_t *list, const gpucoll_pattern_t *pattern, bool may_join)
{
    return gm_pattern_walk(pattern, size_of(pattern), add_runs, &(struct extension){list, may_join});
}

/* Turn the innermost `count` dimensions into segments. */
static bool unroll(gpucoll_pattern_t *pattern, int count)
{
    gpucoll_pattern_t inner = *pattern, list = {0};
    bool done;

    inner.dimension_count = count;
    done = extend(&list, &inner, true);
    list.dimension_count = pattern->dimension_count - count;
    memcpy(list.dimensions, pattern->dimensions + count, (size_t)list.dimension_count * sizeof *list.dimensions);
    free(pattern->segments);
    *pattern = list;
    return done;
}

static bool make_room_for_dimension(gpucoll_pattern_t *pattern)
{
    return pattern->dimension_count < GPUCOLL_PATTERN_DIMENSIONS || unroll(pattern, 1);
}

static void add_dimension(gpucoll_pattern_t *pattern, int64_t count, int64_t stride)
{
    gpucoll_dimension_t *outermost =
        pattern->dimension_count ? &pattern->dimensions[pattern->dimension_count - 1] : NULL;

    if (!outermost && !pattern->segments && stride == (int64_t)pattern->unit_bytes)
        pattern->unit_bytes *= (uint64_t)count;
    else if (outermost && stride == (int64_t)outermost->count * outermost->stride)
        outermost->count *= (uint64_t)count;
    else if (count > 1)
        pattern->dimensions[pattern->dimension_count++] = (gpucoll_dimension_t){(uint64_t)count, stride};
}

struct gm_typemap gm_typemap_of_bytes(int64_t bytes, int basic_size)
{
    return (struct gm_typemap){.pattern.unit_bytes = (uint64_t)bytes, .basic_size = basic_size};
}

bool gm_typemap_repeat(struct gm_typemap *map, int64_t count, int64_t stride)
{
    if (count <= 0)
        gm_typemap_free(map);
    if (count <= 1 || map->pattern.unit_bytes == 0)
        return true;
    if (!make_room_for_dimension(&map->pattern))
        return false;
    add_dimension(&map->pattern, count, stride);
    return true;
}

static bool push_part(struct gm_typemap *map, int64_t offset)
{
    map->parts = grow(map->parts, map->part_count, sizeof *map->parts);
    if (map->parts)
        map->parts[map->part_count++] = offset;
    return map->parts != NULL;
}

static bool add_parts(struct gm_typemap *map, const struct gm_typemap *child, int64_t offset)
{
    for (size_t i = 0; i < child->part_count; i++)
        if (!push_part(map, offset + child->parts[i]))
            return false;
    return true;
}

/* It keeps its dimensions, so that a type with a single block costs no more than its child. */
static bool take_first(struct gm_typemap *map, const struct gm_typemap *child, const gpucoll_pattern_t *block)
{
    map->basic_size = child->basic_size;
    map->pattern = *block;
    map->pattern.segments = NULL;
    map->pattern.segment_count = 0;
    for (size_t i = 0; i < block->segment_count; i++)
        if (!push_segment(&map->pattern, block->segments[i].offset, block->segments[i].position))
            return false;
    return add_parts(map, child, 0);
}

bool gm_typemap_append(struct gm_typemap *map, struct gm_typemap *child, struct gm_typemap_block block)
{
    gpucoll_pattern_t *list = &map->pattern, added;

    if (block.count <= 0 || child->pattern.unit_bytes == 0)
        return true;
    if (block.count > 1 && !make_room_for_dimension(&child->pattern))
        return false;
    added = child->pattern;
    added.origin += block.displacement;
    add_dimension(&added, block.count, block.stride);
    if (list->unit_bytes == 0)
        return take_first(map, child, &added);
    if (map->basic_size != child->basic_size)
        map->basic_size = 0;
    if (list->dimension_count > 0 && !unroll(list, list->dimension_count))
        return false;
    if (block.is_placed_by_address &&
        !(push_part(map, added.origin - list->origin) && add_parts(map, child, added.origin - list->origin)))
        return false;
    /* Two allocations may lie end to end, and the driver refuses a copy that spans both. */
    return extend(list, &added, !block.is_placed_by_address || block.displacement < FAR);
}

uint64_t gm_typemap_size(const struct gm_typemap *map)
{
    return size_of(&map->pattern);
}

void gm_typemap_bounds(const struct gm_typemap *map, int64_t *low, int64_t *high)
{
    const gpucoll_pattern_t *pattern = &map->pattern;

    *low = pattern->origin;
    *high = pattern->origin + (pattern->segments ? 0 : (int64_t)pattern->unit_bytes);
    for (size_t i = 0; pattern->segments && i < pattern->segment_count; i++) {
        const int64_t start = pattern->origin + pattern->segments[i].offset;
        const int64_t end = start + (int64_t)segment_bytes(pattern, i);

        *low = start < *low ? start : *low;
        *high = end > *high ? end : *high;
    }
    for (int i = 0; i < pattern->dimension_count; i++) {
        const int64_t reach = (int64_t)(pattern->dimensions[i].count - 1) * pattern->dimensions[i].stride;

        *(reach < 0 ? low : high) += reach;
    }
}

void gm_typemap_free(struct gm_typemap *map)
{
    free(map->pattern.segments);
    free(map->parts);
    *map = (struct gm_typemap){0};
}
