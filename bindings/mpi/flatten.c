#include "bindings/mpi/flatten.h"

#include <stdlib.h>

#include "bindings/mpi/types.h"

struct envelope {
    gm_count integers, addresses, large_counts, types;
    int combiner;
};

/* A constructor's arguments. Its numbers of every width stand in one list, in the order of its parameters. */
struct contents {
    int combiner;
    MPI_Count *numbers;
    MPI_Datatype *types;
    MPI_Count type_count;
};

/* The indices that a subarray or darray has along one axis: blocks of `length`, and then a shorter one. */
struct axis {
    MPI_Count size, start, length, period, blocks, rest;
};

static int code_of(bool had_memory)
{
    return had_memory ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

static int read_envelope(MPI_Datatype type, struct envelope *envelope)
{
    *envelope = (struct envelope){0};
#if MPI_VERSION >= 4
    return PMPI_Type_get_envelope_c(type, &envelope->integers, &envelope->addresses, &envelope->large_counts,
                                    &envelope->types, &envelope->combiner);
#else
    return PMPI_Type_get_envelope(type, &envelope->integers, &envelope->addresses, &envelope->types,
                                  &envelope->combiner);
#endif
}

static bool is_basic_or_pair(int combiner)
{
#if MPI_VERSION > 4 || (MPI_VERSION == 4 && MPI_SUBVERSION >= 1)
    if (combiner == MPI_COMBINER_VALUE_INDEX)
        return true;
#endif
    return combiner == MPI_COMBINER_NAMED || combiner == MPI_COMBINER_F90_REAL ||
           combiner == MPI_COMBINER_F90_COMPLEX || combiner == MPI_COMBINER_F90_INTEGER;
}

bool gm_is_predefined(MPI_Datatype type)
{
    struct envelope envelope;

    return read_envelope(type, &envelope) == MPI_SUCCESS && is_basic_or_pair(envelope.combiner);
}

/* Addresses follow the integers. Large counts stand where the same constructor's small form has its counts. */
static void merge_numbers(const struct envelope *envelope, const int *integers, const MPI_Aint *addresses,
                          const MPI_Count *large_counts, MPI_Count *numbers)
{
    const gm_count leading = envelope->combiner == MPI_COMBINER_SUBARRAY ? 1
                             : envelope->combiner == MPI_COMBINER_DARRAY ? 3
                                                                         : 0;

    for (gm_count i = 0; i < leading; i++)
        *numbers++ = integers[i];
    for (gm_count i = 0; i < envelope->large_counts; i++)
        *numbers++ = large_counts[i];
    for (gm_count i = leading; i < envelope->integers; i++)
        *numbers++ = integers[i];
    for (gm_count i = 0; i < envelope->addresses; i++)
        *numbers++ = addresses[i];
}

static int read_contents(MPI_Datatype type, const struct envelope *envelope, struct contents *contents)
{
    const size_t count = (size_t)envelope->integers + (size_t)envelope->addresses + (size_t)envelope->large_counts;
    int *integers = calloc((size_t)envelope->integers + 1, sizeof *integers);
    MPI_Aint *addresses = calloc((size_t)envelope->addresses + 1, sizeof *addresses);
    MPI_Count *large_counts = calloc((size_t)envelope->large_counts + 1, sizeof *large_counts);
    int error = MPI_ERR_NO_MEM;

    *contents = (struct contents){.combiner = envelope->combiner,
                                  .numbers = calloc(count + 1, sizeof(MPI_Count)),
                                  .types = calloc((size_t)envelope->types + 1, sizeof(MPI_Datatype))};
    if (integers && addresses && large_counts && contents->numbers && contents->types)
#if MPI_VERSION >= 4
        error = PMPI_Type_get_contents_c(type, envelope->integers, envelope->addresses, envelope->large_counts,
                                         envelope->types, integers, addresses, large_counts, contents->types);
#else
        error = PMPI_Type_get_contents(type, envelope->integers, envelope->addresses, envelope->types, integers,
                                       addresses, contents->types);
#endif
    if (error == MPI_SUCCESS) {
        contents->type_count = envelope->types;
        merge_numbers(envelope, integers, addresses, large_counts, contents->numbers);
    }
    free(large_counts);
    free(addresses);
    free(integers);
    return error;
}

static void free_contents(struct contents *contents)
{
    for (MPI_Count i = 0; i < contents->type_count; i++)
        if (!gm_is_predefined(contents->types[i]))
            PMPI_Type_free(&contents->types[i]);
    free(contents->types);
    free(contents->numbers);
}

static MPI_Count bytes_of(MPI_Datatype type)
{
    MPI_Count size = 0;

    PMPI_Type_size_x(type, &size);
    return size;
}

/* The bytes of a pair's second member, or 0 if `type` is no pair. */
static MPI_Count index_bytes_of(MPI_Datatype type)
{
    if (type == MPI_FLOAT_INT || type == MPI_DOUBLE_INT || type == MPI_LONG_INT || type == MPI_SHORT_INT ||
        type == MPI_LONG_DOUBLE_INT || type == MPI_2INT)
        return sizeof(int);
    if (type == MPI_2INTEGER || type == MPI_2REAL || type == MPI_2DOUBLE_PRECISION)
        return bytes_of(type) / 2;
    return 0;
}

static int flatten_predefined(MPI_Datatype type, MPI_Count index_bytes, struct gm_typemap *map)
{
    const MPI_Count value_bytes = bytes_of(type) - index_bytes;
    struct gm_typemap index = gm_typemap_of_bytes(index_bytes, (int)index_bytes);
    MPI_Count first, span = 0;

    *map = gm_typemap_of_bytes(value_bytes, type == MPI_PACKED ? 0 : (int)value_bytes);
    PMPI_Type_get_true_extent_x(type, &first, &span);
    return code_of(gm_typemap_append(map, &index, (struct gm_typemap_block){span - index_bytes, .count = 1}));
}

static int flatten_vector(const struct contents *contents, struct gm_typemap *map)
{
    const MPI_Count *numbers = contents->numbers, extent = gm_type_extent(contents->types[0]);
    const int error = gm_flatten(contents->types[0], map);

    if (error)
        return error;
    if (contents->combiner == MPI_COMBINER_CONTIGUOUS)
        return code_of(gm_typemap_repeat(map, numbers[0], extent));
    return code_of(gm_typemap_repeat(map, numbers[1], extent) &&
                   gm_typemap_repeat(map, numbers[0],
                                     contents->combiner == MPI_COMBINER_VECTOR ? numbers[2] * extent : numbers[2]));
}

/* A struct, or any of the indexed forms. */
static int flatten_list(const struct contents *contents, struct gm_typemap *map)
{
    const int combiner = contents->combiner;
    const bool has_one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    const bool in_bytes = combiner != MPI_COMBINER_INDEXED && combiner != MPI_COMBINER_INDEXED_BLOCK;
    const MPI_Count count = contents->numbers[0], *lengths = contents->numbers + 1;
    const MPI_Count *displacements = lengths + (has_one_length ? 1 : count);
    struct gm_typemap_block block = {.is_placed_by_address = in_bytes};
    struct gm_typemap child = {0};
    int error = MPI_SUCCESS;

    for (MPI_Count i = 0; !error && i < count; i++) {
        if (i == 0 || (i < contents->type_count && contents->types[i] != contents->types[i - 1])) {
            gm_typemap_free(&child);
            error = gm_flatten(contents->types[i], &child);
            block.stride = gm_type_extent(contents->types[i]);
        }
        block.displacement = in_bytes ? displacements[i] : displacements[i] * block.stride;
        block.count = lengths[has_one_length ? 0 : i];
        if (!error)
            error = code_of(gm_typemap_append(map, &child, block));
    }
    gm_typemap_free(&child);
    return error;
}

/* The numbers are the count of axes, and then their sizes, subsizes and starts. */
static struct axis subarray_axis(const MPI_Count *numbers, MPI_Count index)
{
    const MPI_Count axes = numbers[0], *sizes = numbers + 1, *subsizes = sizes + axes, *starts = subsizes + axes;

    return (struct axis){.size = sizes[index], .start = starts[index], .rest = subsizes[index]};
}

/* The numbers are the count of ranks, the rank, the count of axes, and then four lists. The grid is in C's order. */
static struct axis darray_axis(const MPI_Count *numbers, MPI_Count index)
{
    const MPI_Count axes = numbers[2], *sizes = numbers + 3, *distributions = sizes + axes;
    const MPI_Count *lengths = distributions + axes, *grid = lengths + axes;
    struct axis axis = {.size = sizes[index], .length = lengths[index]};
    MPI_Count coordinate = numbers[1], left;

    for (MPI_Count i = index + 1; i < axes; i++)
        coordinate /= grid[i];
    if (distributions[index] == MPI_DISTRIBUTE_NONE || axis.length == MPI_DISTRIBUTE_DFLT_DARG)
        axis.length = distributions[index] == MPI_DISTRIBUTE_CYCLIC ? 1 : (axis.size + grid[index] - 1) / grid[index];
    axis.start = coordinate % grid[index] * axis.length;
    axis.period = axis.length * grid[index];
    left = axis.size - axis.start;
    axis.blocks = left < axis.length || axis.period == 0 ? 0 : (left - axis.length) / axis.period + 1;
    axis.rest = left - axis.blocks * axis.period;
    return axis;
}

/* Replace `map`, which is one index of the axis and `stride` long, by all those that are chosen. */
static bool select_along(struct gm_typemap *map, struct axis axis, MPI_Count stride)
{
    const MPI_Count rest_start = axis.start + axis.blocks * axis.period;
    struct gm_typemap chosen = {0};
    bool done = true;

    if (axis.blocks > 0)
        done = gm_typemap_append(&chosen, map,
                                 (struct gm_typemap_block){axis.start * stride, axis.length, stride, false}) &&
               gm_typemap_repeat(&chosen, axis.blocks, axis.period * stride);
    done = done &&
           gm_typemap_append(&chosen, map, (struct gm_typemap_block){rest_start * stride, axis.rest, stride, false});
    gm_typemap_free(map);
    *map = chosen;
    return done;
}

static int flatten_array(const struct contents *contents, struct gm_typemap *map)
{
    const bool is_subarray = contents->combiner == MPI_COMBINER_SUBARRAY;
    const MPI_Count *numbers = contents->numbers, axes = numbers[is_subarray ? 0 : 2];
    const MPI_Count order = numbers[is_subarray ? 1 + 3 * axes : 3 + 4 * axes];
    MPI_Count stride = gm_type_extent(contents->types[0]);
    int error = gm_flatten(contents->types[0], map);

    for (MPI_Count i = 0; !error && i < axes; i++) {
        const MPI_Count index = order == MPI_ORDER_C ? axes - 1 - i : i;
        const struct axis axis = is_subarray ? subarray_axis(numbers, index) : darray_axis(numbers, index);

        error = code_of(select_along(map, axis, stride));
        stride *= axis.size;
    }
    return error;
}

static int flatten_contents(MPI_Datatype type, const struct contents *contents, struct gm_typemap *map)
{
    switch (contents->combiner) {
    case MPI_COMBINER_DUP:
    case MPI_COMBINER_RESIZED:
        return gm_flatten(contents->types[0], map);
    case MPI_COMBINER_CONTIGUOUS:
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        return flatten_vector(contents, map);
    case MPI_COMBINER_INDEXED:
    case MPI_COMBINER_HINDEXED:
    case MPI_COMBINER_INDEXED_BLOCK:
    case MPI_COMBINER_HINDEXED_BLOCK:
    case MPI_COMBINER_STRUCT:
        return flatten_list(contents, map);
    case MPI_COMBINER_SUBARRAY:
    case MPI_COMBINER_DARRAY:
        return flatten_array(contents, map);
    default:
        if (!is_basic_or_pair(contents->combiner))
            return MPI_ERR_INTERN;
        return flatten_predefined(type, contents->type_count == 2 ? bytes_of(contents->types[1]) : 0, map);
    }
}

int gm_flatten(MPI_Datatype type, struct gm_typemap *map)
{
    struct envelope envelope;
    struct contents contents;
    int error;

    if (read_envelope(type, &envelope) != MPI_SUCCESS)
        return MPI_ERR_TYPE;
    /* An MPI may not have kept the arguments of an empty type. */
    if (bytes_of(type) == 0)
        return MPI_SUCCESS;
    if (envelope.combiner == MPI_COMBINER_NAMED)
        return flatten_predefined(type, index_bytes_of(type), map);
    error = read_contents(type, &envelope, &contents);
    if (!error)
        error = flatten_contents(type, &contents, map);
    free_contents(&contents);
    return error || (MPI_Count)gm_typemap_size(map) == bytes_of(type) ? error : MPI_ERR_INTERN;
}
