/*
 * The vector types of one instruction set. Its file defines, before it includes this:
 *
 *   VECTOR_BYTES                            the width
 *   TARGET                                  the attribute that lets a function use the instructions
 *
 * and then, before it includes loops.h:
 *
 *   ISA, ISA_NAME, usable()                 its struct gc_isa, its name, and whether this CPU has it
 *   load_halves(p), pack_halves(a, b)       16-bit lanes to 32-bit lanes and back, in order
 *   load_floats16(p), pack_floats16(a, b)   the same for float16 and float32, rounding to nearest even
 *   CAN_BYPASS                              if it has store_bypass(p, v), for an aligned p, and fence_bypass()
 *   HAS_PACK_EVEN_ODD                       if it has pack_even_odd(a, b), a shorter pack_bfloat16()
 *   NARROWER_ISA                            if another set is to take the reductions that are shorter than one vector
 *   load_split(p, q), store_split(p, q, v)  otherwise, at 32 bytes: a vector whose halves lie apart
 *
 * A set that speeds exact sums up includes exact_blocks.h before loops.h, and defines for it:
 *
 *   min_words(a, b), max_words(a, b)        of unsigned 32-bit lanes
 *   load_widened(p)                         half a vector of float32, as float64
 *   multiply_add(a, b, c)                   a * b + c, rounded once
 */
#ifndef GC_CPU_VECTOR_H
#define GC_CPU_VECTOR_H

#include <stdint.h>
#include <string.h>

#include "collectives/reduce/cpu/isa.h"

#define VECTOR_OF(element) element __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(uint64_t) vec; /* lanes of any type */
typedef VECTOR_OF(uint32_t) vec_u32;
typedef VECTOR_OF(int32_t) vec_i32;
typedef VECTOR_OF(float) vec_f32;
typedef VECTOR_OF(double) vec_f64;

#define INLINE TARGET static inline __attribute__((always_inline))

/* For functions that reach the loops as constant pointers. gcc may refuse always_inline there, and has `flatten`. */
#ifdef __clang__
#define LEAF INLINE __attribute__((unused))
#else
#define LEAF TARGET static inline
#endif

INLINE vec load(const char *from)
{
    vec v;
    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(char *to, vec v)
{
    memcpy(to, &v, sizeof v);
}

/* `mask` has whole lanes of ones or zeros, as a comparison gives. */
INLINE vec choose(vec mask, vec ones, vec zeros)
{
    return (mask & ones) | (~mask & zeros);
}

#endif
