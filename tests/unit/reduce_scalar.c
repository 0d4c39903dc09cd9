#include "tests/unit/reduce_scalar.h"

#include <math.h>

union element {
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
};

uint64_t scalar_get(gpucoll_type_t type, const void *array, size_t index)
{
    switch (gc_types[type].size) {
    case 1:
        return ((const uint8_t *)array)[index];
    case 2:
        return ((const uint16_t *)array)[index];
    case 4:
        return ((const uint32_t *)array)[index];
    default:
        return ((const uint64_t *)array)[index];
    }
}

void scalar_put(gpucoll_type_t type, void *array, size_t index, uint64_t bits)
{
    switch (gc_types[type].size) {
    case 1:
        ((uint8_t *)array)[index] = bits;
        break;
    case 2:
        ((uint16_t *)array)[index] = bits;
        break;
    case 4:
        ((uint32_t *)array)[index] = bits;
        break;
    default:
        ((uint64_t *)array)[index] = bits;
    }
}

/* A 16-bit float has a sign, then its exponent, then `fraction` bits. */
static double decode_short(unsigned bits, int fraction)
{
    const int top = (1 << (15 - fraction)) - 1;
    const int exponent = (int)(bits >> fraction) & top;
    const int digits = (int)bits & ((1 << fraction) - 1);
    double size;
    if (exponent == top)
        size = digits ? NAN : INFINITY;
    else if (exponent == 0)
        size = ldexp(digits, 1 - top / 2 - fraction);
    else
        size = ldexp(digits + (1 << fraction), exponent - top / 2 - fraction);
    return bits & 0x8000 ? -size : size;
}

static unsigned encode_short(double value, int fraction)
{
    const int top = (1 << (15 - fraction)) - 1;
    const unsigned sign = signbit(value) ? 0x8000 : 0;
    const unsigned infinity = (unsigned)top << fraction;
    if (!isfinite(value))
        return sign | infinity | (isnan(value) ? 1 : 0);
    const int least = 1 - top / 2;
    const int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
    const unsigned digits = (unsigned)rint(ldexp(fabs(value), fraction - exponent));
    const unsigned size = ((unsigned)(exponent - least) << fraction) + digits;
    return sign | (size < infinity ? size : infinity);
}

static double to_double(gpucoll_type_t type, uint64_t bits)
{
    if (gc_types[type].size == 2)
        return decode_short(bits, type == GPUCOLL_FLOAT16 ? 10 : 7);
    return type == GPUCOLL_FLOAT32 ? (union element){.u32 = bits}.f32 : (union element){.u64 = bits}.f64;
}

uint64_t scalar_from_double(gpucoll_type_t type, double value)
{
    if (gc_types[type].size == 2)
        return encode_short(value, type == GPUCOLL_FLOAT16 ? 10 : 7);
    return type == GPUCOLL_FLOAT32 ? (union element){.f32 = (float)value}.u32 : (union element){.f64 = value}.u64;
}

/* A double has over twice a float's digits, so one operation in double and then this equals that operation in float. */
static double to_working_precision(gpucoll_type_t type, double value)
{
    return type == GPUCOLL_FLOAT64 ? value : (float)value;
}

static double combine_floats(gpucoll_op_t op, double a, double b)
{
    if (op == GPUCOLL_PROD)
        return a * b;
    if (op != GPUCOLL_MIN && op != GPUCOLL_MAX)
        return a + b;
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    const bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == (op == GPUCOLL_MIN) ? a : b;
}

static uint64_t wrap(gpucoll_type_t type, uint64_t bits)
{
    return bits & UINT64_MAX >> (64 - 8 * gc_types[type].size);
}

static int64_t to_signed(gpucoll_type_t type, uint64_t bits)
{
    const size_t spare = 64 - 8 * gc_types[type].size;
    return (int64_t)(bits << spare) >> spare;
}

static uint64_t combine_integers(gpucoll_type_t type, gpucoll_op_t op, uint64_t a, uint64_t b)
{
    if (op == GPUCOLL_PROD)
        return wrap(type, a * b);
    if (op != GPUCOLL_MIN && op != GPUCOLL_MAX)
        return wrap(type, a + b);
    const bool a_is_less = gc_types[type].family == GC_SIGNED ? to_signed(type, a) < to_signed(type, b) : a < b;
    return a_is_less == (op == GPUCOLL_MIN) ? a : b;
}

uint64_t scalar_convert(gpucoll_type_t to, gpucoll_type_t from, uint64_t bits, int divisor)
{
    if (gc_types[from].family == GC_FLOAT)
        return scalar_from_double(to, to_working_precision(from, to_double(from, bits) / divisor));
    return gc_types[from].family == GC_SIGNED ? wrap(to, to_signed(from, bits) / divisor) : bits / divisor;
}

uint64_t scalar_fold(gpucoll_type_t type, gpucoll_op_t op, const uint64_t *elements, int count)
{
    const int divisor = op == GPUCOLL_AVG ? count : 1;
    if (gc_types[type].family == GC_FLOAT) {
        double result = to_double(type, elements[0]);
        for (int i = 1; i < count; i++)
            result = to_working_precision(type, combine_floats(op, result, to_double(type, elements[i])));
        return scalar_from_double(type, to_working_precision(type, result / divisor));
    }
    uint64_t result = elements[0];
    for (int i = 1; i < count; i++)
        result = combine_integers(type, op, result, elements[i]);
    return scalar_convert(type, type, result, divisor);
}

bool scalar_same(gpucoll_type_t type, uint64_t a, uint64_t b)
{
    return a == b || (gc_types[type].family == GC_FLOAT && isnan(to_double(type, a)) && isnan(to_double(type, b)));
}
