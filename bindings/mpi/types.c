#include "bindings/mpi/types.h"

#include <pthread.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/*
 * Ranks may spell one type differently (MPI_LONG, MPI_INT64_T, MPI_INTEGER8), so only family and size count. Each
 * family has all its spellings, the commonest types first. Those that an MPI lacks are MPI_DATATYPE_NULL, or no macro.
 */
static struct known {
    MPI_Datatype handle;
    const char *name;
    struct gm_type type;
} known[] = {
#define KNOWN(handle, its_family)     \
    {                                 \
        handle, #handle,              \
        {                             \
            .family = GM_##its_family \
        }                             \
    }
    KNOWN(MPI_DOUBLE, REAL),
    KNOWN(MPI_INT, SIGNED),
    KNOWN(MPI_FLOAT, REAL),
    KNOWN(MPI_DOUBLE_PRECISION, REAL),
    KNOWN(MPI_INTEGER, SIGNED),
    KNOWN(MPI_REAL, REAL),
    KNOWN(MPI_BYTE, BYTE),
    KNOWN(MPI_CHAR, OTHER),
    KNOWN(MPI_LONG, SIGNED),
    KNOWN(MPI_LONG_LONG, SIGNED),
    KNOWN(MPI_SHORT, SIGNED),
    KNOWN(MPI_SIGNED_CHAR, SIGNED),
    KNOWN(MPI_INT8_T, SIGNED),
    KNOWN(MPI_INT16_T, SIGNED),
    KNOWN(MPI_INT32_T, SIGNED),
    KNOWN(MPI_INT64_T, SIGNED),
    KNOWN(MPI_AINT, SIGNED),
    KNOWN(MPI_OFFSET, SIGNED),
    KNOWN(MPI_COUNT, SIGNED),
    KNOWN(MPI_UNSIGNED, UNSIGNED),
    KNOWN(MPI_UNSIGNED_LONG, UNSIGNED),
    KNOWN(MPI_UNSIGNED_LONG_LONG, UNSIGNED),
    KNOWN(MPI_UNSIGNED_SHORT, UNSIGNED),
    KNOWN(MPI_UNSIGNED_CHAR, UNSIGNED),
    KNOWN(MPI_UINT8_T, UNSIGNED),
    KNOWN(MPI_UINT16_T, UNSIGNED),
    KNOWN(MPI_UINT32_T, UNSIGNED),
    KNOWN(MPI_UINT64_T, UNSIGNED),
    KNOWN(MPI_C_FLOAT_COMPLEX, COMPLEX),
    KNOWN(MPI_C_DOUBLE_COMPLEX, COMPLEX),
    KNOWN(MPI_CXX_FLOAT_COMPLEX, COMPLEX),
    KNOWN(MPI_CXX_DOUBLE_COMPLEX, COMPLEX),
    KNOWN(MPI_COMPLEX, COMPLEX),
    KNOWN(MPI_DOUBLE_COMPLEX, COMPLEX),
    KNOWN(MPI_C_BOOL, LOGICAL),
    KNOWN(MPI_CXX_BOOL, LOGICAL),
    KNOWN(MPI_LOGICAL, LOGICAL),
    KNOWN(MPI_FLOAT_INT, INDEXED_REAL),
    KNOWN(MPI_DOUBLE_INT, INDEXED_REAL),
    KNOWN(MPI_2INT, INDEXED_SIGNED),
    KNOWN(MPI_LONG_INT, INDEXED_SIGNED),
    KNOWN(MPI_2INTEGER, INDEXED_SIGNED),
    KNOWN(MPI_LONG_DOUBLE, REAL),
    KNOWN(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX),
    KNOWN(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX),
    KNOWN(MPI_LONG_DOUBLE_INT, INDEXED_REAL),
    KNOWN(MPI_2REAL, TWO_REALS),
    KNOWN(MPI_2DOUBLE_PRECISION, TWO_REALS),
    KNOWN(MPI_SHORT_INT, OTHER),
    KNOWN(MPI_CHARACTER, OTHER),
    KNOWN(MPI_WCHAR, OTHER),
    KNOWN(MPI_PACKED, OTHER),
#if defined(MPI_INTEGER1) && defined(MPI_INTEGER2) && defined(MPI_INTEGER4) && defined(MPI_INTEGER8)
    KNOWN(MPI_INTEGER1, SIGNED),
    KNOWN(MPI_INTEGER2, SIGNED),
    KNOWN(MPI_INTEGER4, SIGNED),
    KNOWN(MPI_INTEGER8, SIGNED),
#endif
#if defined(MPI_REAL4) && defined(MPI_REAL8) && defined(MPI_COMPLEX8) && defined(MPI_COMPLEX16)
    KNOWN(MPI_REAL4, REAL),
    KNOWN(MPI_REAL8, REAL),
    KNOWN(MPI_COMPLEX8, COMPLEX),
    KNOWN(MPI_COMPLEX16, COMPLEX),
#endif
#if defined(MPI_REAL16) && defined(MPI_COMPLEX32)
    KNOWN(MPI_REAL16, REAL),
    KNOWN(MPI_COMPLEX32, COMPLEX),
#endif
#undef KNOWN
};

enum { OTHER_PREDEFINED = 1, DERIVED, FIRST_KNOWN };

static int combiner_of(MPI_Datatype handle)
{
    int combiner = MPI_UNDEFINED;
    gm_count integers, addresses, types;

#if MPI_VERSION >= 4
    PMPI_Type_get_envelope_c(handle, &integers, &addresses, &(MPI_Count){0}, &types, &combiner);
#else
    PMPI_Type_get_envelope(handle, &integers, &addresses, &types, &combiner);
#endif
    return combiner;
}

static bool measure(MPI_Datatype handle, struct gm_type *type)
{
    MPI_Count lower;

    if (!handle || handle == MPI_DATATYPE_NULL || PMPI_Type_size_x(handle, &type->size) != MPI_SUCCESS)
        return false;
    PMPI_Type_get_extent_x(handle, &lower, &type->extent);
    PMPI_Type_get_true_extent_x(handle, &type->first, &type->span);
    type->predefined = combiner_of(handle) == MPI_COMBINER_NAMED;
    type->dense = type->predefined && type->size == type->extent;
    return true;
}

static void measure_known(void)
{
    for (size_t i = 0; i < LENGTH(known); i++) {
        known[i].type.name = (uint8_t)(FIRST_KNOWN + i);
        measure(known[i].handle, &known[i].type);
    }
}

bool gm_type_describe(MPI_Datatype handle, struct gm_type *type)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, measure_known);
    for (size_t i = 0; i < LENGTH(known); i++) {
        if (known[i].handle == handle) {
            *type = known[i].type;
            return type->predefined;
        }
    }
    type->family = GM_OTHER;
    if (!measure(handle, type))
        return false;
    type->name = type->predefined ? OTHER_PREDEFINED : DERIVED;
    return true;
}

struct gm_type_size gm_type_sizes[UINT8_MAX + 1];

/* Where two collide, the more common one stays. */
void gm_types_begin(void)
{
    struct gm_type type;

    for (size_t i = LENGTH(known); i-- > 0;)
        if (gm_type_describe(known[i].handle, &type))
            *gm_type_size_entry(known[i].handle) = (struct gm_type_size){known[i].handle, type.size};
}

const char *gm_type_name(unsigned number)
{
    if (number >= FIRST_KNOWN && number - FIRST_KNOWN < LENGTH(known))
        return known[number - FIRST_KNOWN].name;
    return !number ? NULL : number == DERIVED ? "of a derived type" : "of a predefined type";
}

#define NAMED(handle)   \
    {                   \
        handle, #handle \
    }
static const struct {
    MPI_Op handle;
    const char *name;
} named_ops[] = {NAMED(MPI_SUM),  NAMED(MPI_MAX),  NAMED(MPI_MIN),    NAMED(MPI_PROD),
                 NAMED(MPI_LAND), NAMED(MPI_LOR),  NAMED(MPI_LXOR),   NAMED(MPI_BAND),
                 NAMED(MPI_BOR),  NAMED(MPI_BXOR), NAMED(MPI_MINLOC), NAMED(MPI_MAXLOC)};
#undef NAMED

const char *gm_op_name(unsigned number)
{
    return number >= 1 && number <= LENGTH(named_ops) ? named_ops[number - 1].name : NULL;
}

unsigned gm_op_number(MPI_Op op)
{
    for (unsigned i = 0; i < LENGTH(named_ops); i++)
        if (named_ops[i].handle == op)
            return i + 1;
    return 0;
}

static bool find_op(MPI_Op handle, enum gm_family family, gpucoll_op_t *op)
{
    enum {
        INTEGERS = 1 << GM_SIGNED | 1 << GM_UNSIGNED,
        ORDERED = INTEGERS | 1 << GM_REAL,
        NUMBERS = ORDERED | 1 << GM_COMPLEX,
        BITS = INTEGERS | 1 << GM_BYTE,
        INDEXED = 1 << GM_INDEXED_SIGNED | 1 << GM_INDEXED_REAL,
    };
    static const struct {
        MPI_Op handle;
        unsigned families;
        gpucoll_op_t op;
    } ops[] = {
        {MPI_SUM, NUMBERS, GPUCOLL_SUM},
        {MPI_MAX, ORDERED, GPUCOLL_MAX},
        {MPI_MIN, ORDERED, GPUCOLL_MIN},
        {MPI_PROD, NUMBERS, GPUCOLL_PROD},
        {MPI_LAND, INTEGERS, GPUCOLL_LAND},
        {MPI_LOR, INTEGERS, GPUCOLL_LOR},
        {MPI_LXOR, INTEGERS, GPUCOLL_LXOR},
        {MPI_BAND, BITS, GPUCOLL_BAND},
        {MPI_BOR, BITS, GPUCOLL_BOR},
        {MPI_BXOR, BITS, GPUCOLL_BXOR},
        {MPI_MINLOC, INDEXED, GPUCOLL_MINLOC},
        {MPI_MAXLOC, INDEXED, GPUCOLL_MAXLOC},
        /* Fortran compilers differ in the bits of .true., and these keep whichever they are given. */
        {MPI_LAND, 1 << GM_LOGICAL, GPUCOLL_MIN},
        {MPI_LOR, 1 << GM_LOGICAL, GPUCOLL_MAX},
        {MPI_LXOR, 1 << GM_LOGICAL, GPUCOLL_BXOR},
    };

    for (size_t i = 0; i < LENGTH(ops); i++) {
        *op = ops[i].op;
        if (ops[i].handle == handle && ops[i].families >> family & 1)
            return true;
    }
    return false;
}

bool gm_type_reduction(const struct gm_type *type, MPI_Op op, struct gm_native_call *native)
{
    static const struct {
        enum gm_family family;
        MPI_Count size;
        gpucoll_type_t type;
    } elements[] = {
        {GM_REAL, 8, GPUCOLL_FLOAT64},
        {GM_REAL, 4, GPUCOLL_FLOAT32},
        {GM_SIGNED, 4, GPUCOLL_INT32},
        {GM_SIGNED, 8, GPUCOLL_INT64},
        {GM_SIGNED, 2, GPUCOLL_INT16},
        {GM_SIGNED, 1, GPUCOLL_INT8},
        {GM_UNSIGNED, 4, GPUCOLL_UINT32},
        {GM_UNSIGNED, 8, GPUCOLL_UINT64},
        {GM_UNSIGNED, 2, GPUCOLL_UINT16},
        {GM_UNSIGNED, 1, GPUCOLL_UINT8},
        {GM_COMPLEX, 8, GPUCOLL_COMPLEX64},
        {GM_COMPLEX, 16, GPUCOLL_COMPLEX128},
        {GM_BYTE, 1, GPUCOLL_UINT8},
        {GM_LOGICAL, 1, GPUCOLL_UINT8},
        {GM_LOGICAL, 4, GPUCOLL_UINT32},
        {GM_INDEXED_REAL, 8, GPUCOLL_FLOAT32_INDEX},
        {GM_INDEXED_REAL, 12, GPUCOLL_FLOAT64_INDEX},
        {GM_INDEXED_SIGNED, 8, GPUCOLL_INT32_INDEX},
        {GM_INDEXED_SIGNED, 12, GPUCOLL_INT64_INDEX},
    };

    for (size_t i = 0; i < LENGTH(elements); i++) {
        native->type = elements[i].type;
        if (elements[i].family == type->family && elements[i].size == type->size)
            return find_op(op, type->family, &native->op);
    }
    return false;
}
