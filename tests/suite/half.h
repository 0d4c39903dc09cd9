/* Narrow floats for the tests, written apart from the library's. All round to nearest, ties to even. */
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

/* E4M3 has 4 `digits`, and E5M2 has 3. Only that one has an infinity. */
static inline float float8_value(int digits, uint8_t bits)
{
    const int hidden = 1 << (digits - 1), exponent = (bits & 127) / hidden, fraction = bits % hidden;
    float size = (float)(exponent ? (int64_t)(hidden + fraction) << (exponent - 1) : fraction);

    size *= digits == 4 ? 0x1p-9F : 0x1p-16F;
    if (digits == 4 ? (bits & 127) == 127 : exponent == 31)
        size = fraction ? NAN : INFINITY;
    return bits >> 7 ? -size : size;
}

/* A search among the finite numbers, so what lies beyond them becomes the greatest. */
static inline uint8_t float8_bits(int digits, float value)
{
    const int sign = signbit(value) ? 128 : 0, greatest = digits == 4 ? 126 : 123;
    int bits = 0;

    if (isnan(value))
        return 127;
    if (isinf(value) && digits == 3)
        return (uint8_t)(sign | 124);
    for (int step = 64; step > 0; step /= 2) {
        const int next = bits + step;
        const float tie = (float8_value(digits, (uint8_t)(next - 1)) + float8_value(digits, (uint8_t)next)) / 2;

        if (next <= greatest && (fabsf(value) > tie || (fabsf(value) == tie && next % 2 == 0)))
            bits = next;
    }
    return (uint8_t)(sign | bits);
}

#endif
