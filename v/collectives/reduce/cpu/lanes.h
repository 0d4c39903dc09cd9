/*
 * What each element type does to one vector, in the compiler's own vector arithmetic. A type T has:
 *
 *   load_T(p), pack_T(w)   one vector of memory to the form in which T is combined, and back
 *   sum_T(a, b), ...       an operation on one part of that form
 *   divide_T(a, n)         AVG's division
 */
#ifndef GC_CPU_LANES_H
#define GC_CPU_LANES_H

#include "collectives/reduce/cpu/vector.h"

/* A vector of 16-bit floats takes two of float32. The other types use the first, and the compiler drops the second. */
struct wide {
    vec part[2];
};

#define DEFINE_PLAIN(name)                         \
    LEAF struct wide load_##name(const char *from) \
    {                                              \
        return (struct wide){{load(from)}};        \
    }                                              \
    LEAF vec pack_##name(struct wide w)            \
    {                                              \
        return w.part[0];                          \
    }

/* Defines `function` as `result`, an expression in a and b, which are vectors of `element`. */
#define DEFINE_OP(function, element, result) \
    LEAF vec function(vec left, vec right)   \
    {                                        \
        typedef VECTOR_OF(element) lanes;    \
        const lanes a = (lanes)left;         \
        const lanes b = (lanes)right;        \
        return (vec)(result);                \
    }

/*
 * Signed lanes add and multiply as unsigned ones, which wrap. No instruction set divides integer vectors, but in a
 * float with bits to spare the quotient never rounds up to the next integer, so cutting it off is exact.
 */
#define DEFINE_INTEGER(name, bits, quotient)                                       \
    DEFINE_PLAIN(name)                                                             \
    DEFINE_OP(sum_##name, uint##bits##_t, a + b)                                   \
    DEFINE_OP(prod_##name, uint##bits##_t, (a) * (b))                              \
    DEFINE_OP(min_##name, name##_t, choose((vec)(b < a), right, left))             \
    DEFINE_OP(max_##name, name##_t, choose((vec)(b > a), right, left))             \
    TARGET __attribute__((noinline, const)) static vec divide_##name(vec v, int n) \
    {                                                                              \
        name##_t lane[VECTOR_BYTES / sizeof(name##_t)];                            \
        memcpy(lane, &v, sizeof v);                                                \
        for (size_t i = 0; i < sizeof lane / sizeof *lane; i++)                    \
            lane[i] = (name##_t)((quotient)lane[i] / (quotient)n);                 \
        return load((const char *)lane);                                           \
    }

/* Equal lanes can differ only in the sign of zero, so OR gives the lesser and AND the greater. */
#define DEFINE_FLOAT(name, element)                                                                          \
    DEFINE_OP(sum_##name, element, a + b)                                                                    \
    DEFINE_OP(prod_##name, element, (a) * (b))                                                               \
    DEFINE_OP(min_##name, element, choose((vec)((b < a) | (a != a)), right, left) | ((vec)(a == b) & right)) \
    DEFINE_OP(max_##name, element, choose((vec)((b > a) | (a != a)), right, left) & ((vec)(a != b) | right)) \
    LEAF vec divide_##name(vec v, int n)                                                                     \
    {                                                                                                        \
        typedef VECTOR_OF(element) lanes;                                                                    \
        return (vec)((lanes)v / (element)n);                                                                 \
    }

/*
 * A lane keeps the bits of each operand that is a NaN, or that nothing beats. Two NaNs are joined by OR, so that the
 * order of the sources does not matter. Of equal lanes, a maximum keeps the bits that both have.
 */
#define DEFINE_KEEPING_NAN(name, element)                                                                          \
    DEFINE_OP(min_nan_##name, element, ((vec)((a <= b) | (a != a)) & left) | ((vec)((b <= a) | (b != b)) & right)) \
    DEFINE_OP(max_nan_##name, element,                                                                             \
              (((vec)((a > b) | (a != a)) & left) | ((vec)((b > a) | (b != b)) & right)) |                         \
                  ((vec)(a == b) & left & right))

DEFINE_INTEGER(int8, 8, float)
DEFINE_INTEGER(uint8, 8, float)
DEFINE_INTEGER(int16, 16, float)
DEFINE_INTEGER(uint16, 16, float)
DEFINE_INTEGER(int32, 32, double)
DEFINE_INTEGER(uint32, 32, double)
DEFINE_INTEGER(int64, 64, int64_t)
DEFINE_INTEGER(uint64, 64, uint64_t)
/* NOLINTBEGIN(misc-redundant-expression): a != a finds NaN */
DEFINE_FLOAT(float16, float)
DEFINE_FLOAT(bfloat16, float)
DEFINE_FLOAT(float32, float)
DEFINE_FLOAT(float64, double)
DEFINE_KEEPING_NAN(float32, float)
DEFINE_KEEPING_NAN(float64, double)
/* NOLINTEND(misc-redundant-expression) */

#define DEFINE_LOGICAL(name)                                  \
    DEFINE_OP(land_##name, name##_t, (a != 0) & (b != 0) & 1) \
    DEFINE_OP(lor_##name, name##_t, ((a | b) != 0) & 1)       \
    DEFINE_OP(lxor_##name, name##_t, ((a != 0) ^ (b != 0)) & 1)

DEFINE_LOGICAL(uint8)
DEFINE_LOGICAL(uint16)
DEFINE_LOGICAL(uint32)
DEFINE_LOGICAL(uint64)
DEFINE_OP(band_uint8, uint8_t, (a) & (b))
DEFINE_OP(bor_uint8, uint8_t, a | b)
DEFINE_OP(bxor_uint8, uint8_t, a ^ b)
DEFINE_PLAIN(float32)
DEFINE_PLAIN(float64)

LEAF struct wide load_float16(const char *from)
{
    return (struct wide){{(vec)load_floats16(from), (vec)load_floats16(from + VECTOR_BYTES / 2)}};
}

LEAF vec pack_float16(struct wide w)
{
    return pack_floats16((vec_f32)w.part[0], (vec_f32)w.part[1]);
}

/* Leaves the nearest bfloat16, ties to even, in the upper half of each lane. */
INLINE vec_u32 round_to_bfloat16(vec v)
{
    return (vec_u32)v + 0x7fff + ((vec_u32)v >> 16 & 1);
}

/* The parts are the even and the odd elements, which takes no shuffle. */
LEAF struct wide load_bfloat16(const char *from)
{
    const vec_u32 v = (vec_u32)load(from);
    return (struct wide){{(vec)(v << 16), (vec)(v & 0xffff0000)}};
}

/* A NaN here came from a bfloat16 or is the processor's own. Its lower half is zero, so rounding leaves it a NaN. */
LEAF vec pack_bfloat16(struct wide w)
{
#ifdef HAS_PACK_EVEN_ODD
    return pack_even_odd(w.part[0], w.part[1]);
#else
    return (vec)(round_to_bfloat16(w.part[0]) >> 16 | (round_to_bfloat16(w.part[1]) & 0xffff0000));
#endif
}

/* Conversions to and from float32 in memory keep the elements in order, and meet any NaN. */
LEAF struct wide load_bfloat16_in_order(const char *from)
{
    return (struct wide){{(vec)(load_halves(from) << 16), (vec)(load_halves(from + VECTOR_BYTES / 2) << 16)}};
}

INLINE vec_u32 any_float_to_bfloat16(vec v)
{
    const vec is_nan = (vec)(((vec_i32)v & 0x7fffffff) > 0x7f800000);
    return (vec_u32)choose(is_nan, (vec)((vec_u32)v | 0x00400000), (vec)round_to_bfloat16(v)) >> 16;
}

LEAF vec pack_bfloat16_in_order(struct wide w)
{
    return pack_halves(any_float_to_bfloat16(w.part[0]), any_float_to_bfloat16(w.part[1]));
}

#endif
