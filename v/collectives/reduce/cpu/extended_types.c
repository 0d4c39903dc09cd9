/* The reductions of the extended types, in scalar code. Each element is read from every source before it is written. */
#include <string.h>

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/isa.h"

#define INLINE static inline __attribute__((always_inline))
#include "collectives/reduce/extended_types.h"

INLINE void reduce_element(gpucoll_type_t type, gpucoll_op_t op, size_t size, const struct gc_reduction *args,
                           size_t at)
{
    union unit total = {{0}}, next = {{0}};

    memcpy(&total, (const char *)args->from[0] + at, size);
    if (is_float8(type))
        total.float32[0] = from_float8(type, *(const uint8_t *)&total);
    for (int source = 1; source < args->sources; source++) {
        memcpy(&next, (const char *)args->from[source] + at, size);
        if (is_float8(type))
            total.float32[0] = combine_float8(op, total.float32[0], from_float8(type, *(const uint8_t *)&next));
        else
            total = combine_pairs(type, op, total, next);
    }
    if (is_float8(type))
        *(uint8_t *)&total =
            (uint8_t)to_float8(type, op == GPUCOLL_AVG ? total.float32[0] / (float)args->sources : total.float32[0]);
    for (int target = 0; target < args->targets; target++)
        memcpy((char *)args->to[target] + at, &total, size);
}

/* X(ID, bytes, OP) */
#define FLOAT8_LOOPS(X, ID) X(ID, 1, SUM) X(ID, 1, PROD) X(ID, 1, MIN) X(ID, 1, MAX) X(ID, 1, AVG)
#define INDEX_LOOPS(X, ID, bytes) X(ID, bytes, MINLOC) X(ID, bytes, MAXLOC)
#define REAL_INDEX_LOOPS(X, ID, bytes) INDEX_LOOPS(X, ID, bytes) X(ID, bytes, MINLOC_NAN) X(ID, bytes, MAXLOC_NAN)
/* clang-format off */
#define LOOPS(X) \
    X(COMPLEX64, 8, PROD) X(COMPLEX128, 16, PROD) FLOAT8_LOOPS(X, FLOAT8_E4M3) FLOAT8_LOOPS(X, FLOAT8_E5M2) \
    REAL_INDEX_LOOPS(X, FLOAT32_INDEX, 8) REAL_INDEX_LOOPS(X, FLOAT64_INDEX, 16) \
    INDEX_LOOPS(X, INT32_INDEX, 8) INDEX_LOOPS(X, INT64_INDEX, 16)
/* clang-format on */

#define X(ID, bytes, OP)                                                              \
    static void reduce_##ID##_##OP(const struct gc_reduction *args)                   \
    {                                                                                 \
        const struct gc_reduction copy = *args;                                       \
        if (!gc_float_mode_is_ieee(gc_float_mode()) && !copy.keeps_mode)              \
            gc_reduce_in_ieee_mode(args, reduce_##ID##_##OP);                         \
        else                                                                          \
            for (size_t i = 0; i < copy.count; i++)                                   \
                reduce_element(GPUCOLL_##ID, GPUCOLL_##OP, bytes, &copy, i *(bytes)); \
    }
LOOPS(X)
#undef X

#define X(ID, bytes, OP) [GPUCOLL_##ID - GC_COMMON_TYPE_COUNT][GPUCOLL_##OP] = reduce_##ID##_##OP,
gc_reduce_loop *const gc_extended_loops[GC_TYPE_COUNT - GC_COMMON_TYPE_COUNT][GC_OP_COUNT] = {LOOPS(X)};
#undef X

void gc_convert_float8(void *to, gpucoll_type_t to_type, const void *from, gpucoll_type_t from_type, size_t count,
                       int divisor)
{
    for (size_t i = 0; i < count; i++) {
        float value =
            is_float8(from_type) ? from_float8(from_type, ((const uint8_t *)from)[i]) : ((const float *)from)[i];

        value /= (float)divisor;
        if (is_float8(to_type))
            ((uint8_t *)to)[i] = (uint8_t)to_float8(to_type, value);
        else
            ((float *)to)[i] = value;
    }
}
