#include "tests/cuda_aware/datatypes.h"

#include "tests/cuda_aware/draw.h"

enum { MAX_BLOCKS = 100 };

/* Open MPI 5.0 drops a gap that is shorter than a basic element. */
enum { GAP = ON_OPEN_MPI_5 ? 16 : 8 };

static MPI_Datatype mixed = MPI_DATATYPE_NULL;

static int free_mixed(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    return MPI_Type_free(&mixed);
}

static MPI_Datatype mixed_struct(void)
{
    int key;

    if (mixed != MPI_DATATYPE_NULL)
        return mixed;
    MPI_Type_create_struct(3, (int[]){3, 1, 1}, (MPI_Aint[]){0, 8, 18},
                           (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &mixed);
    MPI_Type_set_name(mixed, "mixed struct");
    MPI_Type_commit(&mixed);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_mixed, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
    return mixed;
}

static MPI_Datatype draw_base(void)
{
    const MPI_Datatype bases[] = {MPI_BYTE,       MPI_CHAR,      MPI_SHORT,     MPI_INT,  MPI_FLOAT,
                                  MPI_DOUBLE,     MPI_DOUBLE,    MPI_LONG_LONG, MPI_2INT, MPI_C_DOUBLE_COMPLEX,
                                  MPI_DOUBLE_INT, MPI_SHORT_INT, mixed_struct()};

    return bases[shared(LENGTH(bases))];
}

struct signature draw_signature(MPI_Datatype base, int bytes)
{
    static const int grains[] = {5040, 360, 256, 60, 12, 7, 2, 1};
    struct signature signature = {.base = base == MPI_DATATYPE_NULL ? draw_base() : base};
    char name[MPI_MAX_OBJECT_NAME];
    int units, length, choice = shared(LENGTH(grains) - 1);

    MPI_Type_size(signature.base, &signature.base_bytes);
    /* MPICH fails where it cuts a message into fragments in the middle of a struct's member. */
    if (ON_MPICH && signature.base_bytes != extent_of(signature.base))
        bytes %= KIB;
    units = (bytes + signature.base_bytes - 1) / signature.base_bytes;
    while (grains[choice] > units && grains[choice] > 1)
        choice++;
    signature.grain = grains[choice];
    signature.grains = (units + signature.grain - 1) / signature.grain;
    MPI_Type_get_name(signature.base, name, &length);
    note("\n  %d x %d %s", signature.grains, signature.grain, name);
    return signature;
}

int draw_divisor(int (*draw)(int), int number)
{
    int divisor = 1;

    for (int prime = 2; prime <= 7; prime++)
        for (; number > 1 && number % prime == 0; number /= prime)
            divisor *= draw(2) ? prime : 1;
    return number > 1 && draw(2) ? divisor * number : divisor;
}

MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;

    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

void release_type(MPI_Datatype *type)
{
    int integers, addresses, types, combiner;

    if (*type == MPI_DATATYPE_NULL || *type == mixed)
        return;
    MPI_Type_get_envelope(*type, &integers, &addresses, &types, &combiner);
    if (combiner != MPI_COMBINER_NAMED)
        MPI_Type_free(type);
}

/* Each of these makes a type of so many copies of another. */

static void make_contiguous(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    note(" contiguous(%d)", copies);
    MPI_Type_contiguous(copies, inner, type);
}

static void make_vector(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    const int block = draw_divisor(own, copies), stride = block + own(3);

    note(" vector(%d, %d, %d)", copies / block, block, stride);
    MPI_Type_vector(copies / block, block, stride, inner, type);
}

static void make_hvector(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    const int block = draw_divisor(own, copies);
    const MPI_Aint step = block * extent_of(inner) + GAP * (1 + own(2)), stride = own(2) ? step : -step;

    note(" hvector(%d, %d, %ld)", copies / block, block, (long)stride);
    MPI_Type_create_hvector(copies / block, block, stride, inner, type);
}

static void make_subarray(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    int sizes[3], parts[3], starts[3];

    note(" subarray(");
    for (int i = 0; i < 3; i++) {
        parts[i] = i == 2 ? copies : draw_divisor(own, copies);
        copies /= parts[i];
        sizes[i] = parts[i] + own(parts[i] > 3 ? 3 : 2);
        starts[i] = own(sizes[i] - parts[i] + 1);
        note("%d+%d/%d%s", starts[i], parts[i], sizes[i], i == 2 ? ")" : ", ");
    }
    MPI_Type_create_subarray(3, sizes, parts, starts, own(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN, inner, type);
}

/* The blocks lie out of order, and some are empty. */
static void make_indexed(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    const int blocks = 1 + own(own(4) || copies < MAX_BLOCKS ? 5 : MAX_BLOCKS), turn = own(blocks);
    int lengths[MAX_BLOCKS], places[MAX_BLOCKS], end = 0;

    note(" indexed(%d in %d)", copies, blocks);
    for (int i = 0; i < blocks; i++) {
        const int block = (i + turn) % blocks;

        lengths[block] = i == blocks - 1 ? copies : own(2 * copies / (blocks - i) + 1);
        copies -= lengths[block];
        places[block] = end + own(2);
        end = places[block] + lengths[block];
    }
    MPI_Type_indexed(blocks, lengths, places, inner, type);
}

/* The second member lies before the first. */
static void make_struct(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    const int tail = copies / 2;
    const MPI_Aint offset = tail * extent_of(inner) + GAP * own(3);
    MPI_Datatype head;

    note(" struct(%ld:", (long)offset);
    make_vector(inner, copies - tail, &head);
    note(", 0: %d)", tail);
    MPI_Type_create_struct(tail ? 2 : 1, (int[]){1, tail}, (MPI_Aint[]){offset, 0}, (MPI_Datatype[]){head, inner},
                           type);
    MPI_Type_free(&head);
}

static void make_resized(MPI_Datatype inner, int copies, MPI_Datatype *type)
{
    const int before = GAP * own(2), after = GAP * own(2);
    MPI_Aint lower, extent;
    MPI_Datatype whole;

    make_contiguous(inner, copies, &whole);
    note(" resized(-%d, +%d)", before, after);
    MPI_Type_get_extent(whole, &lower, &extent);
    MPI_Type_create_resized(whole, lower - before, before + extent + after, type);
    MPI_Type_free(&whole);
}

MPI_Datatype draw_type(MPI_Datatype base, int units)
{
    static void (*const makers[])(MPI_Datatype, int, MPI_Datatype *) = {make_contiguous, make_vector,   make_vector,
                                                                        make_hvector,    make_subarray, make_indexed,
                                                                        make_struct,     make_resized};
    MPI_Datatype type = base;

    if (units == 1 && own(4))
        return base;
    /* Gaps at each level multiply, so only a small type has three. */
    for (int levels = 1 + own(2) * own(units < 1000 ? 3 : 2); levels > 0; levels--) {
        const int copies = levels == 1 ? units : draw_divisor(own, units);
        MPI_Datatype inner = type;

        makers[own(LENGTH(makers))](inner, copies, &type);
        release_type(&inner);
        units /= copies;
    }
    MPI_Type_commit(&type);
    return type;
}
