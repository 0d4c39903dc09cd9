/*
 * The arithmetic of the extended types and operations, written once for the CPU and the GPU so that their bits agree.
 * Whoever includes this defines INLINE.
 */
#ifndef GC_REDUCE_EXTENDED_TYPES_H
#define GC_REDUCE_EXTENDED_TYPES_H

#include "collectives/call/types.h"

/* One element, or a word of those that are smaller. */
union unit {
    uint32_t word[4];
    uint64_t wide[2];
    float float32[4];
    double float64[2];
};

INLINE bool is_float8(int type)
{
    return type == GPUCOLL_FLOAT8_E4M3 || type == GPUCOLL_FLOAT8_E5M2;
}

INLINE float from_float8(int type, uint32_t bits)
{
    const bool e4m3 = type == GPUCOLL_FLOAT8_E4M3;
    const uint32_t size = bits & 0x7f, places = e4m3 ? 3 : 2;
    union unit unit = {{(size << (23 - places)) + ((e4m3 ? 127U - 7 : 127U - 15) << 23)}};

    if (size >> places == 0)
        unit.float32[0] = (float)size * (e4m3 ? 0x1p-9F : 0x1p-16F);
    if (size >= (e4m3 ? 0x7fU : 0x7cU))
        unit.word[0] = size == 0x7c ? 0x7f800000 : 0x7fc00000;
    unit.word[0] |= (bits & 0x80) << 24;
    return unit.float32[0];
}

/* To nearest, ties to even. What is too large becomes the greatest number, unless it is an infinity of E5M2. */
INLINE uint32_t to_float8(int type, float value)
{
    const bool e4m3 = type == GPUCOLL_FLOAT8_E4M3;
    const uint32_t dropped = e4m3 ? 20 : 21, rebias = (e4m3 ? 127U - 7 : 127U - 15) << 23;
    const uint32_t greatest = e4m3 ? 0x7e : 0x7b;
    uint32_t sign, size, bits;
    union unit unit;

    unit.float32[0] = value;
    sign = unit.word[0] >> 24 & 0x80;
    size = unit.word[0] & 0x7fffffff;
    /* The last place of this number is the least subnormal, so the addition rounds for us. */
    unit.word[0] = size;
    unit.float32[0] += e4m3 ? 0x1p14F : 0x1p7F;
    bits = size < rebias + (1 << 23) ? unit.word[0] & 0xff
                                     : (size - rebias + (1 << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    if (size > 0x7f800000)
        return 0x7f;
    return sign | (size == 0x7f800000 && !e4m3 ? 0x7c : bits < greatest ? bits : greatest);
}

/* SUM, PROD, MIN or MAX of two 8-bit floats that are held in float32. */
INLINE float combine_float8(int op, float a, float b)
{
    union unit both;

    if (op != GPUCOLL_MIN && op != GPUCOLL_MAX)
        return op == GPUCOLL_PROD ? a * b : a + b;
    both.float32[0] = a;
    both.float32[1] = b;
    both.word[0] = op == GPUCOLL_MIN ? both.word[0] | both.word[1] : both.word[0] & both.word[1];
    if (a == b)
        return both.float32[0];
    return a != a || (op == GPUCOLL_MIN ? b < a : b > a) ? b : a; /* NOLINT(misc-redundant-expression): NaN */
}

/* Whether b takes the place of a. No two elements tie unless they are the same, so the order of ranks does not matter.
 */
INLINE bool is_better(int type, int op, union unit a, union unit b)
{
    const bool wide = type == GPUCOLL_FLOAT64_INDEX || type == GPUCOLL_INT64_INDEX;
    const int32_t a_index = (int32_t)(wide ? a.word[2] : a.word[1]), b_index = (int32_t)(wide ? b.word[2] : b.word[1]);
    bool less = wide ? (int64_t)b.wide[0] < (int64_t)a.wide[0] : (int32_t)b.word[0] < (int32_t)a.word[0];
    bool greater = wide ? (int64_t)b.wide[0] > (int64_t)a.wide[0] : (int32_t)b.word[0] > (int32_t)a.word[0];
    const bool lower_bits = less, keeps_nan = op >= GPUCOLL_MINLOC_NAN;

    if (type == GPUCOLL_FLOAT32_INDEX || type == GPUCOLL_FLOAT64_INDEX) {
        const double x = wide ? a.float64[0] : a.float32[0], y = wide ? b.float64[0] : b.float32[0];

        less = y < x;
        greater = y > x;
        if (!less && !greater && (x != x) != (y != y)) /* NOLINT(misc-redundant-expression): NaN */
            return (y != y) == keeps_nan;              /* NOLINT(misc-redundant-expression) */
    }
    if (less || greater)
        return less == (op == GPUCOLL_MINLOC || op == GPUCOLL_MINLOC_NAN);
    return a_index == b_index ? lower_bits : b_index < a_index;
}

/* PROD of complex numbers, whose sums are those of their parts; or MINLOC or MAXLOC. */
INLINE union unit combine_pairs(int type, int op, union unit a, union unit b)
{
    union unit result = a;

    if (type == GPUCOLL_COMPLEX64) {
        result.float32[0] = a.float32[0] * b.float32[0] - a.float32[1] * b.float32[1];
        result.float32[1] = a.float32[0] * b.float32[1] + a.float32[1] * b.float32[0];
    } else if (type == GPUCOLL_COMPLEX128) {
        result.float64[0] = a.float64[0] * b.float64[0] - a.float64[1] * b.float64[1];
        result.float64[1] = a.float64[0] * b.float64[1] + a.float64[1] * b.float64[0];
    } else if (is_better(type, op, a, b)) {
        result = b;
    }
    return result;
}

#endif
