#include "tests/interposer/draw_type.h"

#include <stdbool.h>

enum { BLOCKS_MAX = 4, AXES_MAX = 3 };
enum constructor {
    CONTIGUOUS,
    VECTOR,
    HVECTOR,
    INDEXED,
    HINDEXED,
    BLOCKS,
    HBLOCKS,
    STRUCT,
    SUBARRAY,
    DARRAY,
    RESIZED,
    DUP
};

/* Call a constructor in its large form half of the time. */
#if MPI_VERSION >= 4
#define CONSTRUCT(name, small, large) (draw(0, 1) ? MPI_Type_##name small : MPI_Type_##name##_c large)
#else
#define CONSTRUCT(name, small, large) MPI_Type_##name small
#endif

/* One list in each of the widths that constructors take. */
struct list {
    int ints[BLOCKS_MAX];
    MPI_Aint addresses[BLOCKS_MAX];
    MPI_Count counts[BLOCKS_MAX];
};

static uint64_t state;

void seed_draws(uint64_t seed)
{
    state = seed * 0x9e3779b97f4a7c15;
}

int draw(int low, int high)
{
    state = state * 6364136223846793005 + 1442695040888963407;
    return low + (int)((state >> 33) % (uint64_t)(high - low + 1));
}

static void set(struct list *list, int index, int value)
{
    list->counts[index] = list->addresses[index] = list->ints[index] = value;
}

static int draw_length(void)
{
    return draw(0, 15) == 0 ? 0 : draw(1, 4);
}

static int extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;

    MPI_Type_get_extent(type, &lower, &extent);
    return (int)extent;
}

/* Mostly a multiple of a word, so that every width of word is used. */
static int draw_bytes(MPI_Datatype beside)
{
    const int word = 1 << draw(0, 5);

    return draw(-3, 8) * extent_of(beside) + draw(0, 2) * word;
}

static MPI_Datatype draw_predefined(void)
{
    const MPI_Datatype types[] = {
        MPI_BYTE,      MPI_SHORT,     MPI_INT,  MPI_DOUBLE,     MPI_DOUBLE,  MPI_C_DOUBLE_COMPLEX,
        MPI_SHORT_INT, MPI_FLOAT_INT, MPI_2INT, MPI_DOUBLE_INT, MPI_LONG_INT};
    MPI_Datatype type = types[draw(0, sizeof types / sizeof(MPI_Datatype) - 1)];

    if (draw(0, 15) == 0 && MPI_REAL != MPI_DATATYPE_NULL)
        MPI_Type_create_f90_real(6, MPI_UNDEFINED, &type);
    return type;
}

/* MPI_Pack misplaces bytes or crashes on an empty member, and in MPICH on an inner extent that is negative. */
static bool is_mishandled_as_child(MPI_Datatype type)
{
    int size;

    MPI_Type_size(type, &size);
#ifdef OPEN_MPI
    return size == 0;
#else
    return size == 0 || extent_of(type) < 0;
#endif
}

static MPI_Datatype draw_child(int depth)
{
    MPI_Datatype type;

    while (is_mishandled_as_child(type = draw_type(depth)))
        free_type(type);
    return type;
}

static MPI_Datatype draw_vector(enum constructor constructor, MPI_Datatype child)
{
    const int count = draw_length(), length = draw_length();
    int stride = constructor == VECTOR ? draw(-5, 8) : draw_bytes(child);
    MPI_Datatype type;

    /* Open MPI takes a stride of -1 byte to mean the child's extent. */
    if (stride * (constructor == VECTOR ? extent_of(child) : 1) == -1)
        stride *= 2;
    if (constructor == CONTIGUOUS)
        CONSTRUCT(contiguous, (count, child, &type), (count, child, &type));
    else if (constructor == VECTOR)
        CONSTRUCT(vector, (count, length, stride, child, &type), (count, length, stride, child, &type));
    else
        CONSTRUCT(create_hvector, (count, length, stride, child, &type), (count, length, stride, child, &type));
    return type;
}

static MPI_Datatype draw_indexed(enum constructor constructor, MPI_Datatype child)
{
    const int count = draw(1, BLOCKS_MAX), length = draw(1, 3);
    struct list lengths, at;
    MPI_Datatype type;

    for (int i = 0; i < count; i++) {
        set(&lengths, i, draw_length());
        set(&at, i, constructor == INDEXED || constructor == BLOCKS ? draw(-4, 12) : draw_bytes(child));
    }
    if (constructor == INDEXED)
        CONSTRUCT(indexed, (count, lengths.ints, at.ints, child, &type),
                  (count, lengths.counts, at.counts, child, &type));
    else if (constructor == HINDEXED)
        CONSTRUCT(create_hindexed, (count, lengths.ints, at.addresses, child, &type),
                  (count, lengths.counts, at.counts, child, &type));
    else if (constructor == BLOCKS)
        CONSTRUCT(create_indexed_block, (count, length, at.ints, child, &type),
                  (count, length, at.counts, child, &type));
    else
        CONSTRUCT(create_hindexed_block, (count, length, at.addresses, child, &type),
                  (count, length, at.counts, child, &type));
    return type;
}

static MPI_Datatype draw_struct(MPI_Datatype first, int depth)
{
    const int count = draw(1, BLOCKS_MAX);
    MPI_Datatype members[BLOCKS_MAX], type;
    struct list lengths, at;

    for (int i = 0; i < count; i++) {
        members[i] = i == 0 || draw(0, 3) == 0 ? first : draw_child(depth - 1);
        set(&lengths, i, draw_length());
        set(&at, i, draw_bytes(members[i]));
    }
    CONSTRUCT(create_struct, (count, lengths.ints, at.addresses, members, &type),
              (count, lengths.counts, at.counts, members, &type));
    for (int i = 0; i < count; i++)
        if (members[i] != first)
            free_type(members[i]);
    return type;
}

static MPI_Datatype draw_subarray(MPI_Datatype child)
{
    const int axes = draw(1, AXES_MAX), order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    struct list sizes, subsizes, starts;
    MPI_Datatype type;

    for (int i = 0; i < axes; i++) {
        set(&sizes, i, draw(1, 5));
        set(&subsizes, i, draw(1, sizes.ints[i]));
        set(&starts, i, draw(0, sizes.ints[i] - subsizes.ints[i]));
    }
    CONSTRUCT(create_subarray, (axes, sizes.ints, subsizes.ints, starts.ints, order, child, &type),
              (axes, sizes.counts, subsizes.counts, starts.counts, order, child, &type));
    return type;
}

static MPI_Datatype draw_darray(MPI_Datatype child)
{
    const int kinds[] = {MPI_DISTRIBUTE_NONE, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_CYCLIC};
    const int axes = draw(1, AXES_MAX), order = draw(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int distributions[AXES_MAX], lengths[AXES_MAX], grid[AXES_MAX], ranks = 1, rank;
    struct list sizes;
    MPI_Datatype type;

    for (int i = 0; i < axes; i++) {
        set(&sizes, i, draw(1, 12 / axes + 2));
        distributions[i] = kinds[draw(0, 3)];
        grid[i] = distributions[i] == MPI_DISTRIBUTE_NONE ? 1 : draw(1, 3);
        lengths[i] = distributions[i] == MPI_DISTRIBUTE_CYCLIC ? draw(1, 3) : sizes.ints[i] / grid[i] + 1;
        if (distributions[i] == MPI_DISTRIBUTE_NONE || draw(0, 2) == 0)
            lengths[i] = MPI_DISTRIBUTE_DFLT_DARG;
        ranks *= grid[i];
    }
    rank = draw(0, ranks - 1);
    CONSTRUCT(create_darray, (ranks, rank, axes, sizes.ints, distributions, lengths, grid, order, child, &type),
              (ranks, rank, axes, sizes.counts, distributions, lengths, grid, order, child, &type));
    return type;
}

static MPI_Datatype draw_resized(MPI_Datatype child)
{
    const int lower = draw(-2, 2) * 4, extent = draw_bytes(child);
    MPI_Datatype type;

    CONSTRUCT(create_resized, (child, lower, extent, &type), (child, lower, extent, &type));
    return type;
}

static MPI_Datatype derive(enum constructor constructor, MPI_Datatype child, int depth)
{
    MPI_Datatype type;

    if (constructor <= HVECTOR)
        return draw_vector(constructor, child);
    if (constructor <= HBLOCKS)
        return draw_indexed(constructor, child);
    if (constructor == STRUCT)
        return draw_struct(child, depth);
    if (constructor == SUBARRAY)
        return draw_subarray(child);
    if (constructor == DARRAY)
        return draw_darray(child);
    if (constructor == RESIZED)
        return draw_resized(child);
    MPI_Type_dup(child, &type);
    return type;
}

MPI_Datatype draw_type(int depth)
{
    MPI_Datatype child, type;

    if (depth == 0 || draw(0, 9) == 0)
        return draw_predefined();
    child = draw_child(depth - 1);
    type = derive((enum constructor)draw(CONTIGUOUS, DUP), child, depth);
    free_type(child);
    return type;
}

void free_type(MPI_Datatype type)
{
    int combiner;
#if MPI_VERSION >= 4
    MPI_Count integers, addresses, counts, types;

    MPI_Type_get_envelope_c(type, &integers, &addresses, &counts, &types, &combiner);
#else
    int integers, addresses, types;

    MPI_Type_get_envelope(type, &integers, &addresses, &types, &combiner);
#endif
    if (combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_REAL)
        MPI_Type_free(&type);
}
