/* The one list of element types and the one list of operations. The GPU kernels include this too. */
#ifndef GC_TYPES_H
#define GC_TYPES_H

#include "gpucoll.h"

enum gc_family { GC_SIGNED, GC_UNSIGNED, GC_FLOAT };

/* X(ID, name, bytes, family) */
#define GC_TYPES(X)                    \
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

/* X(ID, name) */
#define GC_OPS(X) X(SUM, sum) X(PROD, prod) X(MIN, min) X(MAX, max) X(AVG, avg)

enum { GC_TYPE_COUNT = GPUCOLL_FLOAT64 + 1, GC_OP_COUNT = GPUCOLL_AVG + 1 };

struct gc_type_info {
    const char *name;
    size_t size;
    enum gc_family family;
};

extern const struct gc_type_info gc_types[GC_TYPE_COUNT];
extern const char *const gc_op_names[GC_OP_COUNT];

#endif
