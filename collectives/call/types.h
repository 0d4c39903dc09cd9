/* The one list of element types and the one list of operations. The GPU kernels include this too. */
#ifndef GC_CALL_TYPES_H
#define GC_CALL_TYPES_H

#include <stdbool.h>

#include "gpucoll.h"

enum gc_family { GC_SIGNED, GC_UNSIGNED, GC_FLOAT, GC_COMPLEX, GC_INDEXED };

/* X(ID, name, bytes, family). Each of these has vector loops and kernels of its own. */
#define GC_COMMON_TYPES(X)             \
    X(INT8, int8, 1, GC_SIGNED)        \
    X(UINT8, uint8, 1, GC_UNSIGNED)    \
    X(INT16, int16, 2, GC_SIGNED)      \
    X(UINT16, uint16, 2, GC_UNSIGNED)  \
    X(INT32, int32, 4, GC_SIGNED)      \
    X(UINT32, uint32, 4, GC_UNSIGNED)  \
    X(INT64, int64, 8, GC_SIGNED)      \
    X(UINT64, uint64, 8, GC_UNSIGNED)  \
    X(FLOAT16, float16, 2, GC_FLOAT)   \
    X(BFLOAT16, bfloat16, 2, GC_FLOAT) \
    X(FLOAT32, float32, 4, GC_FLOAT)   \
    X(FLOAT64, float64, 8, GC_FLOAT)

/* These share one loop and one kernel, over the arithmetic of reduce/extended_types.h. */
#define GC_EXTENDED_TYPES(X)                        \
    X(COMPLEX64, complex64, 8, GC_COMPLEX)          \
    X(COMPLEX128, complex128, 16, GC_COMPLEX)       \
    X(FLOAT8_E4M3, float8_e4m3, 1, GC_FLOAT)        \
    X(FLOAT8_E5M2, float8_e5m2, 1, GC_FLOAT)        \
    X(FLOAT32_INDEX, float32_index, 8, GC_INDEXED)  \
    X(FLOAT64_INDEX, float64_index, 16, GC_INDEXED) \
    X(INT32_INDEX, int32_index, 8, GC_INDEXED)      \
    X(INT64_INDEX, int64_index, 16, GC_INDEXED)

#define GC_TYPES(X) GC_COMMON_TYPES(X) GC_EXTENDED_TYPES(X)

/* Sets of families. */
enum {
    GC_INTEGERS = 1 << GC_SIGNED | 1 << GC_UNSIGNED,
    GC_REALS = GC_INTEGERS | 1 << GC_FLOAT,
    GC_NUMBERS = GC_REALS | 1 << GC_COMPLEX,
    GC_PAIRS = 1 << GC_INDEXED,
};

/* What the four extrema become under MPI's arithmetic: any NaN is the result. A program cannot pass these. */
#define GPUCOLL_MIN_NAN (GPUCOLL_MAXLOC + 1)
#define GPUCOLL_MAX_NAN (GPUCOLL_MAXLOC + 2)
#define GPUCOLL_MINLOC_NAN (GPUCOLL_MAXLOC + 3)
#define GPUCOLL_MAXLOC_NAN (GPUCOLL_MAXLOC + 4)

/* X(ID, name, the families on which it has a meaning, ...) */
#define GC_OPS(X, ...)                               \
    X(SUM, sum, GC_NUMBERS, __VA_ARGS__)             \
    X(PROD, prod, GC_NUMBERS, __VA_ARGS__)           \
    X(MIN, min, GC_REALS, __VA_ARGS__)               \
    X(MAX, max, GC_REALS, __VA_ARGS__)               \
    X(AVG, avg, GC_NUMBERS, __VA_ARGS__)             \
    X(BAND, band, GC_INTEGERS, __VA_ARGS__)          \
    X(BOR, bor, GC_INTEGERS, __VA_ARGS__)            \
    X(BXOR, bxor, GC_INTEGERS, __VA_ARGS__)          \
    X(LAND, land, GC_INTEGERS, __VA_ARGS__)          \
    X(LOR, lor, GC_INTEGERS, __VA_ARGS__)            \
    X(LXOR, lxor, GC_INTEGERS, __VA_ARGS__)          \
    X(MINLOC, minloc, GC_PAIRS, __VA_ARGS__)         \
    X(MAXLOC, maxloc, GC_PAIRS, __VA_ARGS__)         \
    X(MIN_NAN, min_nan, 1 << GC_FLOAT, __VA_ARGS__)  \
    X(MAX_NAN, max_nan, 1 << GC_FLOAT, __VA_ARGS__)  \
    X(MINLOC_NAN, minloc_nan, GC_PAIRS, __VA_ARGS__) \
    X(MAXLOC_NAN, maxloc_nan, GC_PAIRS, __VA_ARGS__)

enum {
    GC_COMMON_TYPE_COUNT = GPUCOLL_FLOAT64 + 1,
    GC_TYPE_COUNT = GPUCOLL_INT64_INDEX + 1,
    GC_COMMON_OP_COUNT = GPUCOLL_AVG + 1,
    GC_PUBLIC_OP_COUNT = GPUCOLL_MAXLOC + 1,
    GC_OP_COUNT = GPUCOLL_MAXLOC_NAN + 1,
};

struct gc_type_info {
    const char *name;
    size_t size;
    uint32_t alignment;
    enum gc_family family;
};

struct gc_op_info {
    const char *name;
    unsigned families;
};

extern const struct gc_type_info gc_types[GC_TYPE_COUNT];
extern const struct gc_op_info gc_ops[GC_OP_COUNT];

static inline bool gc_is_common(gpucoll_type_t type, gpucoll_op_t op)
{
    return type <= GPUCOLL_FLOAT64 && op <= GPUCOLL_AVG;
}

/* The form of `op` that keeps a NaN, where `op` would skip one in a type that MPI has. */
gpucoll_op_t gc_op_keeping_nan(gpucoll_type_t type, gpucoll_op_t op);

static inline bool gc_has_meaning(gpucoll_type_t type, gpucoll_op_t op)
{
    return gc_ops[op].families >> gc_types[type].family & 1;
}

#endif
