/* float16 and bfloat16 for the tests, written apart from the library's. Both round to nearest, ties to even. */
#ifndef SUITE_HALF_H
#define SUITE_HALF_H

#include <math.h>
#include <stdint.h>
#include <string.h>

static inline float float_of_bits(uint32_t bits)
{
    float value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* bits / 2^shift, rounded. */
static inline uint32_t shift_rounding(uint32_t bits, int shift)
{
    uint32_t kept = bits >> shift;
    uint32_t lost = bits - (kept << shift);
    uint32_t tie = 1U << (shift - 1);

    return kept + (lost > tie || (lost == tie && kept % 2 == 1));
}

static inline float bfloat16_value(uint16_t bits)
{
    return float_of_bits((uint32_t)bits << 16);
}

static inline uint16_t bfloat16_bits(float value)
{
    return isnan(value) ? 0x7fc0 : (uint16_t)shift_rounding(bits_of_float(value), 16);
}

static inline float float16_value(uint16_t bits)
{
    uint32_t exponent = bits >> 10 & 31;
    uint32_t fraction = bits & 1023;
    float size;

    if (exponent == 31)
        size = fraction ? NAN : INFINITY;
    else if (exponent == 0)
        size = (float)fraction * 0x1p-24F;
    else
        size = float_of_bits((exponent + 127 - 15) << 23 | fraction << 13);
    return bits >> 15 ? -size : size;
}

static inline uint16_t float16_bits(float value)
{
    uint32_t sign = signbit(value) ? 0x8000 : 0;
    uint32_t size = bits_of_float(fabsf(value));
    int exponent = (int)(size >> 23) - 127;

    if (isnan(value))
        return 0x7e00;
    if (exponent > 15)
        return (uint16_t)(sign | 0x7c00);
    if (exponent < -25)
        return (uint16_t)sign;
    if (exponent < -14)
        return (uint16_t)(sign | shift_rounding((size & 0x7fffff) | 0x800000, -1 - exponent));
    return (uint16_t)(sign | shift_rounding(size - ((127U - 15) << 23), 13));
}

#endif
