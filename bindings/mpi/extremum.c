#include "bindings/mpi/extremum.h"

#include <gpucoll_handles.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

enum extremum { LEAST, GREATEST, EXTREMA };

/* gpucoll's loops need aligned elements, and MPI hands an operation the program's buffers as they are. */
static void combine_reals(const char *in, char *inout, size_t count, gpucoll_type_t type, gpucoll_op_t op)
{
    const size_t size = gpucoll_type_size(type);

    if ((((uintptr_t)in | (uintptr_t)inout) & (size - 1)) == 0) {
        gpucoll_reduce_local(in, inout, count, type, op);
        return;
    }
    for (size_t at = 0; at < count * size; at += size) {
        double left, right;

        memcpy(&left, in + at, size);
        memcpy(&right, inout + at, size);
        gpucoll_reduce_local(&left, &right, 1, type, op);
        memcpy(inout + at, &right, size);
    }
}

#define DEFINE_REAL(name, type)                                                                    \
    static void combine_##name(const void *in, void *inout, int count, enum extremum which)        \
    {                                                                                              \
        combine_reals(in, inout, (size_t)count, type, which == LEAST ? GPUCOLL_MIN : GPUCOLL_MAX); \
    }

/* Whether a wins outright. */
#define BEATS(a, b, which) (((which) == LEAST ? (a) < (b) : (a) > (b)) || (isnan(a) && !isnan(b)))

static void combine_long_double(const void *in, void *inout, int count, enum extremum which)
{
    for (size_t at = 0; at < (size_t)count * sizeof(long double); at += sizeof(long double)) {
        long double a, b;

        memcpy(&a, (const char *)in + at, sizeof a);
        memcpy(&b, (char *)inout + at, sizeof b);
        if (BEATS(a, b, which) || (a == b && (signbit(a) != 0) == (which == LEAST)))
            memcpy((char *)inout + at, (const char *)in + at, sizeof a);
    }
}

/* A tie goes to the lower index. The padding after an element is not ours, and may lie past the end of a buffer. */
#define DEFINE_PAIR(name, value_t, index_t)                                                                            \
    static void combine_##name(const void *in, void *inout, int count, enum extremum which)                            \
    {                                                                                                                  \
        struct pair {                                                                                                  \
            value_t value;                                                                                             \
            index_t index;                                                                                             \
        } a, b;                                                                                                        \
        const size_t size = offsetof(struct pair, index) + sizeof a.index;                                             \
                                                                                                                       \
        for (size_t at = 0; at < (size_t)count * sizeof a; at += sizeof a) {                                           \
            memcpy(&a, (const char *)in + at, size);                                                                   \
            memcpy(&b, (char *)inout + at, size);                                                                      \
            if (BEATS(a.value, b.value, which) ||                                                                      \
                (!BEATS(b.value, a.value, which) && (a.index == b.index ? signbit(a.value) != 0 : a.index < b.index))) \
                memcpy((char *)inout + at, (const char *)in + at, size);                                               \
        }                                                                                                              \
    }

DEFINE_REAL(float, GPUCOLL_FLOAT32)
DEFINE_REAL(double, GPUCOLL_FLOAT64)
DEFINE_PAIR(float_int, float, int)
DEFINE_PAIR(double_int, double, int)
DEFINE_PAIR(long_double_int, long double, int)
DEFINE_PAIR(two_floats, float, float)
DEFINE_PAIR(two_doubles, double, double)

/* X(name, family, bytes of data) */
#define ELEMENTS(X)                                                        \
    X(double, GM_REAL, sizeof(double))                                     \
    X(float, GM_REAL, sizeof(float))                                       \
    X(long_double, GM_REAL, sizeof(long double))                           \
    X(float_int, GM_INDEXED_REAL, sizeof(float) + sizeof(int))             \
    X(double_int, GM_INDEXED_REAL, sizeof(double) + sizeof(int))           \
    X(long_double_int, GM_INDEXED_REAL, sizeof(long double) + sizeof(int)) \
    X(two_floats, GM_TWO_REALS, 2 * sizeof(float))                         \
    X(two_doubles, GM_TWO_REALS, 2 * sizeof(double))

/* MPI passes no context to an operation, so each needs a function. */
#define X(name, family, bytes)                                                         \
    static void least_##name(void *in, void *inout, int *count, MPI_Datatype *type)    \
    {                                                                                  \
        (void)type;                                                                    \
        combine_##name(in, inout, *count, LEAST);                                      \
    }                                                                                  \
    static void greatest_##name(void *in, void *inout, int *count, MPI_Datatype *type) \
    {                                                                                  \
        (void)type;                                                                    \
        combine_##name(in, inout, *count, GREATEST);                                   \
    }
ELEMENTS(X) /* NOLINT(readability-non-const-parameter) */
#undef X

#define X(name, its_family, bytes) \
    {.family = (its_family), .size = (bytes), .functions = {least_##name, greatest_##name}},
static struct element {
    enum gm_family family;
    MPI_Count size;
    MPI_User_function *functions[EXTREMA];
    MPI_Op ops[EXTREMA];
} elements[] = {ELEMENTS(X)};
#undef X

static struct element *const end = elements + sizeof elements / sizeof *elements;
static bool are_created;

static void create_ops(void)
{
    for (struct element *element = elements; element < end; element++)
        for (int which = 0; which < EXTREMA; which++)
            PMPI_Op_create(element->functions[which], true, &element->ops[which]);
    are_created = true;
}

MPI_Op gm_extremum_for(MPI_Datatype handle, const struct gm_type *type, MPI_Op op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const bool is_pair = type->family != GM_REAL, is_least = op == (is_pair ? MPI_MINLOC : MPI_MIN);

    if (!is_least && op != (is_pair ? MPI_MAXLOC : MPI_MAX))
        return op;
    /* Fortran's reals of 16 bytes have another format. */
    if (!is_pair && type->size > (MPI_Count)sizeof(double) && handle != MPI_LONG_DOUBLE)
        return op;
    for (const struct element *element = elements; element < end; element++) {
        if (element->family == type->family && element->size == type->size) {
            pthread_once(&once, create_ops);
            return element->ops[is_least ? LEAST : GREATEST];
        }
    }
    return op;
}

void gm_extrema_free(void)
{
    for (struct element *element = elements; are_created && element < end; element++)
        for (int which = 0; which < EXTREMA; which++)
            PMPI_Op_free(&element->ops[which]);
}
