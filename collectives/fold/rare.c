/* The folds of the rarer types, in scalar code. Each element is read from every source before it is written. */
#include <string.h>

#include "collectives/fold/float_mode.h"
#include "collectives/fold/isa.h"

#define INLINE static inline __attribute__((always_inline))
#include "collectives/rare.h"

INLINE void fold_element(gpucoll_type_t type, gpucoll_op_t op, size_t size, const struct gc_fold *fold, size_t at)
{
    union unit total = {{0}}, next = {{0}};

    memcpy(&total, (const char *)fold->from[0] + at, size);
    if (is_float8(type))
        total.single[0] = from_float8(type, *(const uint8_t *)&total);
    for (int source = 1; source < fold->sources; source++) {
        memcpy(&next, (const char *)fold->from[source] + at, size);
        if (is_float8(type))
            total.single[0] = combine_float8(op, total.single[0], from_float8(type, *(const uint8_t *)&next));
        else
            total = combine_pairs(type, op, total, next);
    }
    if (is_float8(type))
        *(uint8_t *)&total =
            (uint8_t)to_float8(type, op == GPUCOLL_AVG ? total.single[0] / (float)fold->sources : total.single[0]);
    for (int target = 0; target < fold->targets; target++)
        memcpy((char *)fold->to[target] + at, &total, size);
}

/* X(ID, bytes, OP) */
#define FLOAT8_FOLDS(X, ID) X(ID, 1, SUM) X(ID, 1, PROD) X(ID, 1, MIN) X(ID, 1, MAX) X(ID, 1, AVG)
#define INDEX_FOLDS(X, ID, bytes) X(ID, bytes, MINLOC) X(ID, bytes, MAXLOC)
/* clang-format off */
#define FOLDS(X) \
    X(COMPLEX64, 8, PROD) X(COMPLEX128, 16, PROD) FLOAT8_FOLDS(X, FLOAT8_E4M3) FLOAT8_FOLDS(X, FLOAT8_E5M2) \
    INDEX_FOLDS(X, FLOAT32_INDEX, 8) INDEX_FOLDS(X, FLOAT64_INDEX, 16) \
    INDEX_FOLDS(X, INT32_INDEX, 8) INDEX_FOLDS(X, INT64_INDEX, 16)
/* clang-format on */

#define X(ID, bytes, OP)                                                            \
    static void fold_##ID##_##OP(const struct gc_fold *fold)                        \
    {                                                                               \
        const struct gc_fold copy = *fold;                                          \
        if (!gc_float_mode_is_ieee(gc_float_mode()))                                \
            gc_fold_in_ieee_mode(fold, fold_##ID##_##OP);                           \
        else                                                                        \
            for (size_t i = 0; i < copy.count; i++)                                 \
                fold_element(GPUCOLL_##ID, GPUCOLL_##OP, bytes, &copy, i *(bytes)); \
    }
FOLDS(X)
#undef X

#define X(ID, bytes, OP) [GPUCOLL_##ID - GC_COMMON_TYPE_COUNT][GPUCOLL_##OP] = fold_##ID##_##OP,
gc_fold_fn *const gc_rare_folds[GC_TYPE_COUNT - GC_COMMON_TYPE_COUNT][GC_OP_COUNT] = {FOLDS(X)};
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
