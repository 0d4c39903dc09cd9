/*
 * The arithmetic of exact sums, written once for the CPU and the GPU. It is all in integers, so no floating-point mode
 * can change it. Whoever includes this defines INLINE.
 */
#ifndef GC_REDUCE_EXACT_H
#define GC_REDUCE_EXACT_H

#include <stdbool.h>
#include <stdint.h>

#include "collectives/reduce/exact_form.h"

#define PLUS_INFINITY UINT64_C(1)
#define MINUS_INFINITY (UINT64_C(1) << 32)

/* The number significand * 2^position, in a sum's unit. The significand is below 2^53. */
struct term {
    uint64_t significand;
    uint32_t position;
    bool is_negative;
};

INLINE uint32_t exponent_of(int form, uint64_t bits)
{
    return (uint32_t)(bits >> (GC_EXACT_PRECISION(form) - 1)) & (2 * GC_EXACT_BIAS(form) + 1);
}

INLINE bool is_finite(int form, uint64_t bits)
{
    return exponent_of(form, bits) != 2U * GC_EXACT_BIAS(form) + 1;
}

INLINE struct term term_of(int form, uint64_t bits)
{
    const uint32_t exponent = exponent_of(form, bits);
    const uint64_t one = UINT64_C(1) << (GC_EXACT_PRECISION(form) - 1);
    const struct term term = {(bits & (one - 1)) | (exponent ? one : 0), exponent ? exponent : 1,
                              (int32_t)(bits >> (8 * GC_EXACT_BYTES(form) - 32)) < 0};

    return term;
}

/* The low 53 bits of a product, which are all of one of float32, or the high 53. */
INLINE struct term product_of(struct term x, struct term y, bool high)
{
    const unsigned __int128 product = (unsigned __int128)x.significand * y.significand;
    const struct term term = {high ? (uint64_t)(product >> 53) : (uint64_t)product & ((UINT64_C(1) << 53) - 1),
                              x.position + y.position + (high ? 53 : 0), x.is_negative != y.is_negative};

    return term;
}

/* The infinities that x * y counts as, if one of them is not finite. A sum passes 1 for `y`, the least float. */
INLINE uint64_t infinities_of(int form, uint64_t x, uint64_t y)
{
    const uint64_t sign = UINT64_C(1) << (8 * GC_EXACT_BYTES(form) - 1), a = x & ~sign, b = y & ~sign;
    const uint64_t infinity = (uint64_t)(2 * GC_EXACT_BIAS(form) + 1) << (GC_EXACT_PRECISION(form) - 1);

    if (a > infinity || b > infinity || a == 0 || b == 0)
        return PLUS_INFINITY | MINUS_INFINITY;
    return (x ^ y) & sign ? MINUS_INFINITY : PLUS_INFINITY;
}

/*
 * What a digit becomes when each keeps 32 bits and passes the rest up: at most 2^32 in size. No digit waits for the
 * carry of another, and since what it keeps is signed, a negative sum does not fill the digits above it.
 */
INLINE int64_t carry_into(int64_t digit, int64_t below)
{
    return (int32_t)digit + ((below - (int32_t)below) >> 32);
}

/* The leading bits of a sum. The top bit of `bits` is set, and the last is also set if any below it is. */
struct leading_bits {
    uint64_t bits; /* 0 if the sum is */
    int32_t position;
    bool is_negative;
};

/* The digits from `first` to `last`. Returns whether they are negative. */
INLINE bool sign_of(const int64_t *sum, int32_t first, int32_t last)
{
    int64_t carry = 0;

    for (int32_t i = first; i <= last; i++)
        carry = (carry + sum[i]) >> 32;
    return carry < 0;
}

INLINE struct leading_bits leading_bits_of(const int64_t *sum, int32_t first, int32_t last)
{
    struct leading_bits result = {0, 0, sign_of(sum, first, last)};
    uint64_t recent = 0, older = 0; /* the latest two digits of the magnitude; and any bit from before them */
    uint64_t top = 0, next = 0, rest = 0;
    int64_t carry = 0;
    int32_t zeros;

    for (int32_t i = first; i <= last + 1; i++) {
        const int64_t digit = i <= last ? sum[i] : 0;

        carry += result.is_negative ? -digit : digit;
        if ((uint32_t)carry) {
            top = (uint32_t)carry;
            next = recent;
            rest = older;
            result.position = 32 * i;
        }
        older |= (uint32_t)recent;
        recent = recent >> 32 | (uint64_t)carry << 32;
        carry >>= 32;
    }
    if (!top)
        return result;
    zeros = (int32_t)leading_zeros((uint32_t)top);
    result.bits = top << (32 + zeros) | next >> (32 - zeros) | (next << (32 + zeros) != 0 || rest != 0);
    result.position += 31 - zeros;
    return result;
}

/* The bits of the nearest float, or of the even one of two. */
INLINE uint64_t round_bits(int form, struct leading_bits sum)
{
    const int32_t precision = GC_EXACT_PRECISION(form), most = 2 * GC_EXACT_BIAS(form) + 1;
    const int32_t exponent = sum.position + GC_EXACT_UNIT(form) + GC_EXACT_BIAS(form);
    const int32_t kept = exponent > 0 ? precision : precision + exponent - 1;
    const uint64_t sign = (uint64_t)sum.is_negative << (8 * GC_EXACT_BYTES(form) - 1);
    uint64_t significand, dropped;

    if (!sum.bits || kept < 0)
        return sign;
    if (exponent >= most)
        return sign | (uint64_t)most << (precision - 1);
    significand = sum.bits >> 1 >> (63 - kept);
    dropped = sum.bits << kept;
    significand += (dropped | (significand & 1)) > UINT64_C(1) << 63;
    /* The leading one goes into the exponent, and so does a carry, even one that makes an infinity. */
    return sign | (((uint64_t)(exponent > 0 ? exponent - 1 : 0) << (precision - 1)) + significand);
}

/* The bits of the result. Every NaN is the same one. */
INLINE uint64_t round_sum(int form, const int64_t *sum)
{
    const int32_t digits = GC_EXACT_DIGITS(form), precision = GC_EXACT_PRECISION(form);
    const uint64_t infinities = (uint64_t)sum[digits];
    int32_t first = digits, last = -1;

    if (infinities) {
        const struct leading_bits huge = {1, INT32_MAX / 2, (uint32_t)infinities == 0};

        return round_bits(form, huge) | (uint64_t)(!huge.is_negative && infinities >> 32) << (precision - 2);
    }
    for (int32_t i = 0; i < digits; i++) {
        first = sum[i] && last < 0 ? i : first;
        last = sum[i] ? i : last;
    }
    return round_bits(form, leading_bits_of(sum, first, last));
}

#endif
