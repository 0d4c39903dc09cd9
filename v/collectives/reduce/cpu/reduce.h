/* Reductions, conversions and copies on the CPU, with the widest vector instructions that it has. */
#ifndef GC_CPU_REDUCE_H
#define GC_CPU_REDUCE_H

#include <stdbool.h>

#include "collectives/call/types.h"

/*
 * Every to[j][i] = ((from[0][i] op from[1][i]) op from[2][i]) ..., in that order, with no fused multiply-add.
 *
 * 8- and 16-bit floats are combined in float32 and rounded once. AVG divides the sum by `sources`. Buffers are aligned
 * only to their element. A target may be one of the sources; it overlaps them in no other way.
 */
struct gc_reduction {
    void *const *to;
    const void *const *from;
    size_t count;
    int targets;     /* 1 or more */
    int sources;     /* 1 or more */
    bool bypass;     /* the targets will not be read soon: write past the cache where possible, and fence afterwards */
    bool keeps_mode; /* compute in the thread's floating-point mode, and not in IEEE's default one */
};

typedef void gc_reduce_loop(const struct gc_reduction *args);

/* The function for a type and an operation that gc_call_simplify() has left. Cheap enough to ask on every call. */
gc_reduce_loop *gc_reduce_loop_for(gpucoll_type_t type, gpucoll_op_t op);

/*
 * to[i] = from[i] / divisor, divided as AVG does and rounded once. The types are the same (and then `to` may be
 * `from`), or one is a narrower float and the other float32. A divisor of 1 divides nothing.
 */
void gc_convert(void *to, gpucoll_type_t to_type, const void *from, gpucoll_type_t from_type, size_t count,
                int divisor);

/* memcpy for a target that will not be read soon: it writes past the cache where possible, and fences afterwards. */
void gc_copy_bypass(void *to, const void *from, size_t bytes);

/* The instruction set in use: "avx512", "avx2", "neon" or "generic". */
const char *gc_reduce_isa(void);

#endif
