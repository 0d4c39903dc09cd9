#include "bench/measure/pattern.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "An element is taken to be the first bytes of a uint64_t."
#endif

enum {
    MAX_FACTORS = 5,        /* 3^5 fits the 8 digits of bfloat16; a type with fewer gets its share */
    MAX_AVERAGED_TERMS = 8, /* so that the tolerance stays below the smallest term; an 8-bit float has one */
};

static int exponent_bias(const struct bench_type *type)
{
    return (1 << (8 * (int)type->size - type->digits - 1)) - 1;
}

uint64_t bench_float_encode(const struct bench_type *type, double value)
{
    if (value == 0)
        return 0;
    int bias = exponent_bias(type);
    int exponent = MAX(ilogb(value), 1 - bias);
    uint64_t significand = (uint64_t)llrint(ldexp(fabs(value), type->digits - 1 - exponent));
    uint64_t sign = (uint64_t)(value < 0) << (8 * type->size - 1);
    /* The hidden bit, where there is one, adds the last 1 to the exponent. */
    return sign | (((uint64_t)(exponent + bias - 1) << (type->digits - 1)) + significand);
}

double bench_float_decode(const struct bench_type *type, uint64_t bits)
{
    uint64_t sign = UINT64_C(1) << (8 * type->size - 1);
    uint64_t magnitude = bits & (sign - 1);
    int field = MAX((int)(magnitude >> (type->digits - 1)), 1);
    uint64_t significand = magnitude - ((uint64_t)(field - 1) << (type->digits - 1));
    double value = ldexp((double)significand, field - exponent_bias(type) - (type->digits - 1));
    return bits & sign ? -value : value;
}

static bool is_prime(size_t number)
{
    for (size_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return true;
}

size_t bench_pattern_period(size_t count)
{
    size_t period = 4099;
    while (!is_prime(period) || (count > 0 && count % period == 0))
        period++;
    return period;
}

/* Random bits for one rank's element; rank -1 gives those that all ranks share. */
static uint64_t noise(const struct bench_pattern *pattern, int rank, size_t index)
{
    uint64_t bits = (pattern->seed << 40) + ((uint64_t)(rank + 1) << 13) + index % pattern->period;
    for (int round = 0; round < 3; round++) {
        bits = (bits + 1) * UINT64_C(0x9e3779b97f4a7c15);
        bits ^= bits >> 29;
    }
    return bits;
}

static int terms(const struct bench_pattern *pattern)
{
    return pattern->ranks - pattern->left_out;
}

static bool op_is(const struct bench_pattern *pattern, gpucoll_op_t op)
{
    return pattern->op && pattern->op->id == op;
}

static int factor(const struct bench_pattern *pattern, int rank)
{
    return pattern->op && pattern->op->premultiplies ? bench_factor(rank) : 1;
}

/* Up to here, the type and a double both hold every integer. */
static uint64_t exact_limit(const struct bench_type *type)
{
    return (UINT64_C(1) << MIN(type->digits, 50)) - 1;
}

/* How many ranks may give an element something other than the identity, if its reduction is to be exact. */
static int contributors(const struct bench_pattern *pattern)
{
    uint64_t most = exact_limit(pattern->type) / 4;
    if (op_is(pattern, GPUCOLL_PROD))
        most = (uint64_t)MIN(pattern->type->digits * MAX_FACTORS / 8, MAX_FACTORS);
    else if (op_is(pattern, GPUCOLL_AVG))
        most = pattern->type->digits < 7 ? 1 : MAX_AVERAGED_TERMS;
    return (int)MIN(most, (uint64_t)pattern->ranks);
}

/* Which ranks those are turns with the index. */
static bool contributes(const struct bench_pattern *pattern, int rank, size_t index)
{
    return (int)((index % pattern->period + (size_t)rank) % (size_t)pattern->ranks) < contributors(pattern);
}

/* Terms share a sign and are within a factor of two, so nothing cancels and none is too small to be missed. */
static double term(const struct bench_pattern *pattern, int rank, size_t index)
{
    if (!contributes(pattern, rank, index))
        return 0;
    uint64_t largest = exact_limit(pattern->type) / (uint64_t)(contributors(pattern) * factor(pattern, 1));
    double value = (double)(largest - noise(pattern, rank, index) % (largest / 2 + 1));
    return pattern->type->is_signed && noise(pattern, -1, index) & 1 ? -value : value;
}

static double float_input(const struct bench_pattern *pattern, int rank, size_t index)
{
    static const double factors[] = {1.5, 2, 3};
    if (op_is(pattern, GPUCOLL_SUM) || op_is(pattern, GPUCOLL_AVG))
        return term(pattern, rank, index);
    uint64_t bits = noise(pattern, rank, index);
    double sign = bits & 1 ? -1 : 1;
    if (op_is(pattern, GPUCOLL_PROD))
        return contributes(pattern, rank, index) ? sign * factors[(bits >> 1) % 3] : sign;
    return sign * (double)(1 + (bits >> 1) % exact_limit(pattern->type));
}

/* Extended to 64 bits as its type is. Sums and products wrap, and odd factors never wrap to zero. */
static uint64_t integer_input(const struct bench_pattern *pattern, int rank, size_t index)
{
    if (op_is(pattern, GPUCOLL_AVG))
        return (uint64_t)(int64_t)term(pattern, rank, index);
    int unused = 64 - 8 * (int)pattern->type->size;
    uint64_t bits = (noise(pattern, rank, index) | op_is(pattern, GPUCOLL_PROD)) << unused;
    return pattern->type->is_signed ? (uint64_t)((int64_t)bits >> unused) : bits >> unused;
}

static double float_result(const struct bench_pattern *pattern, size_t index)
{
    double result = float_input(pattern, 0, index);
    for (int rank = 1; rank < terms(pattern); rank++) {
        double value = float_input(pattern, rank, index) * factor(pattern, rank);
        if (op_is(pattern, GPUCOLL_PROD))
            result *= value;
        else if (op_is(pattern, GPUCOLL_MIN))
            result = fmin(result, value);
        else if (op_is(pattern, GPUCOLL_MAX))
            result = fmax(result, value);
        else
            result += value;
    }
    return op_is(pattern, GPUCOLL_AVG) ? result / terms(pattern) : result;
}

static uint64_t integer_result(const struct bench_pattern *pattern, size_t index)
{
    uint64_t result = integer_input(pattern, 0, index);
    for (int rank = 1; rank < terms(pattern); rank++) {
        uint64_t value = integer_input(pattern, rank, index) * (uint64_t)factor(pattern, rank);
        bool is_less = pattern->type->is_signed ? (int64_t)value < (int64_t)result : value < result;
        if (op_is(pattern, GPUCOLL_PROD))
            result *= value;
        else if (op_is(pattern, GPUCOLL_MIN) || op_is(pattern, GPUCOLL_MAX))
            result = is_less == op_is(pattern, GPUCOLL_MIN) ? value : result;
        else
            result += value;
    }
    return op_is(pattern, GPUCOLL_AVG) ? (uint64_t)((int64_t)result / terms(pattern)) : result;
}

void bench_pattern_input(const struct bench_pattern *pattern, int rank, size_t first, size_t count, void *to)
{
    const struct bench_type *type = pattern->type;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = type->is_float ? bench_float_encode(type, float_input(pattern, rank, first + i))
                                       : integer_input(pattern, rank, first + i);
        memcpy((char *)to + i * type->size, &bits, type->size);
    }
}

void bench_pattern_result(const struct bench_pattern *pattern, size_t first, size_t count, void *to)
{
    const struct bench_type *type = pattern->type;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = type->is_float ? bench_float_encode(type, float_result(pattern, first + i))
                                       : integer_result(pattern, first + i);
        memcpy((char *)to + i * type->size, &bits, type->size);
    }
}

/* Relative. One rounding for 1/n, one for a product, one for each addition, and one in the expected value. */
static double tolerance(const struct bench_pattern *pattern)
{
    const struct bench_type *type = pattern->type;
    if (!type->is_float || !op_is(pattern, GPUCOLL_AVG) || powerof2(terms(pattern)))
        return 0;
    double rounding = ldexp(1, -type->digits);
    double subnormal_reciprocal = pattern->ranks * bench_float_decode(type, 1) / 2;
    return expm1((contributors(pattern) + 3) * rounding + subnormal_reciprocal);
}

static size_t wrong_in_period(const struct bench_pattern *pattern, const char *got, const char *expected, size_t bytes)
{
    const struct bench_type *type = pattern->type;
    double allowed = tolerance(pattern);
    size_t wrong = 0;
    for (size_t at = 0; at < bytes; at += type->size) {
        uint64_t got_bits = 0;
        uint64_t expected_bits = 0;
        memcpy(&got_bits, got + at, type->size);
        memcpy(&expected_bits, expected + at, type->size);
        if (got_bits == expected_bits)
            continue;
        wrong += allowed == 0 ||
                 fabs(bench_float_decode(type, got_bits) / bench_float_decode(type, expected_bits) - 1) > allowed;
    }
    return wrong;
}

size_t bench_pattern_wrong(const struct bench_pattern *pattern, const void *got, const void *expected, size_t count)
{
    size_t total = count * pattern->type->size;
    size_t stride = pattern->period * pattern->type->size;
    const char *accepted = expected; /* a period that was within the tolerance is likely to come again */
    size_t wrong = 0;
    for (size_t at = 0; at < total; at += stride) {
        const char *period = (const char *)got + at;
        size_t bytes = MIN(stride, total - at);
        if (memcmp(period, accepted, bytes) == 0)
            continue;
        size_t found = wrong_in_period(pattern, period, expected, bytes);
        if (found == 0)
            accepted = period;
        wrong += found;
    }
    return wrong;
}
