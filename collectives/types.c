#include "collectives/types.h"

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
