#include "collectives/call/types.h"

#define X(ID, name, bytes, family) \
    [GPUCOLL_##ID] = {#name, bytes, (family) >= GC_COMPLEX ? (bytes) / 2 : (bytes), family},
const struct gc_type_info gc_types[GC_TYPE_COUNT] = {GC_TYPES(X)};
#undef X

#define X(ID, name, families, ...) [GPUCOLL_##ID] = {#name, families},
const struct gc_op_info gc_ops[GC_OP_COUNT] = {GC_OPS(X, )};
#undef X

size_t gpucoll_type_size(gpucoll_type_t type)
{
    return (unsigned)type < GC_TYPE_COUNT ? gc_types[type].size : 0;
}

gpucoll_op_t gc_op_keeping_nan(gpucoll_type_t type, gpucoll_op_t op)
{
    if ((op == GPUCOLL_MIN || op == GPUCOLL_MAX) && (type == GPUCOLL_FLOAT32 || type == GPUCOLL_FLOAT64))
        return op == GPUCOLL_MIN ? GPUCOLL_MIN_NAN : GPUCOLL_MAX_NAN;
    if (op >= GPUCOLL_MINLOC && (type == GPUCOLL_FLOAT32_INDEX || type == GPUCOLL_FLOAT64_INDEX))
        return op == GPUCOLL_MINLOC ? GPUCOLL_MINLOC_NAN : GPUCOLL_MAXLOC_NAN;
    return op;
}
