/* The mock NCCL's arithmetic. Like NCCL it rounds at every step, and averages floats by scaling each input. */
#include "tests/mock/nccl_team.h"
#include "tests/suite/half.h"

enum { FLOAT8_E4M3 = 10, FLOAT8_E5M2 = 11 };

static int float8_digits(int type)
{
    return type == FLOAT8_E4M3 ? 4 : 3;
}

size_t type_size(int type)
{
    static const size_t sizes[] = {
        [GC_ncclInt8] = 1,   [GC_ncclUint8] = 1,   [GC_ncclInt32] = 4,   [GC_ncclUint32] = 4,  [GC_ncclInt64] = 8,
        [GC_ncclUint64] = 8, [GC_ncclFloat16] = 2, [GC_ncclFloat32] = 4, [GC_ncclFloat64] = 8, [GC_ncclBfloat16] = 2,
    };

    if (type == FLOAT8_E4M3 || type == FLOAT8_E5M2)
        return number_from("MOCK_NCCL_VERSION", 22809) >= 22400;
    return (size_t)type < COUNT_OF(sizes) ? sizes[type] : 0;
}

static double load_real(const void *from, size_t i, int type)
{
    if (type == GC_ncclFloat64)
        return ((const double *)from)[i];
    if (type == GC_ncclFloat32)
        return ((const float *)from)[i];
    if (type >= FLOAT8_E4M3)
        return float8_value(float8_digits(type), ((const uint8_t *)from)[i]);
    return (type == GC_ncclFloat16 ? float16_value : bfloat16_value)(((const uint16_t *)from)[i]);
}

static void store_real(void *to, size_t i, int type, double value)
{
    if (type == GC_ncclFloat64)
        ((double *)to)[i] = value;
    else if (type == GC_ncclFloat32)
        ((float *)to)[i] = (float)value;
    else if (type >= FLOAT8_E4M3)
        ((uint8_t *)to)[i] = float8_bits(float8_digits(type), (float)value);
    else
        ((uint16_t *)to)[i] = (type == GC_ncclFloat16 ? float16_bits : bfloat16_bits)((float)value);
}

static double rounded(double value, int type)
{
    if (type == GC_ncclFloat64)
        return value;
    if (type == GC_ncclFloat32)
        return (float)value;
    if (type == GC_ncclFloat16)
        return float16_value(float16_bits((float)value));
    if (type >= FLOAT8_E4M3)
        return float8_value(float8_digits(type), float8_bits(float8_digits(type), (float)value));
    return bfloat16_value(bfloat16_bits((float)value));
}

static double combine_reals(double a, double b, int op)
{
    if (op != GC_ncclMin && op != GC_ncclMax)
        return op == GC_ncclProd ? a * b : a + b;
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;

    bool a_is_less = a == b ? signbit(a) != 0 : a < b;

    return a_is_less == (op == GC_ncclMin) ? a : b;
}

static void reduce_reals(void *to, const void *const *from, int sources, size_t count, int type, int op)
{
    double scale = op == GC_ncclAvg ? rounded(1.0 / sources, type) : 1;

    for (size_t i = 0; i < count; i++) {
        double result = rounded(load_real(from[0], i, type) * scale, type);

        for (int j = 1; j < sources; j++)
            result = rounded(combine_reals(result, rounded(load_real(from[j], i, type) * scale, type), op), type);
        store_real(to, i, type, result);
    }
}

/* Integers are kept in the high bits of 64, where they wrap and compare as their own type does. */
static uint64_t load_integer(const void *from, size_t i, size_t size)
{
    if (size == 1)
        return (uint64_t)((const uint8_t *)from)[i] << 56;
    return size == 4 ? (uint64_t)((const uint32_t *)from)[i] << 32 : ((const uint64_t *)from)[i];
}

static void reduce_integers(void *to, const void *const *from, int sources, size_t count, int type, int op)
{
    bool is_signed = type == GC_ncclInt8 || type == GC_ncclInt32 || type == GC_ncclInt64;
    size_t size = type_size(type);
    int shift = size == 1 ? 56 : (size == 4) * 32;

    for (size_t i = 0; i < count; i++) {
        uint64_t result = load_integer(from[0], i, size);

        for (int j = 1; j < sources; j++) {
            uint64_t next = load_integer(from[j], i, size);
            bool is_less = is_signed ? (int64_t)next < (int64_t)result : next < result;

            if (op == GC_ncclMin || op == GC_ncclMax)
                result = is_less == (op == GC_ncclMin) ? next : result;
            else
                result = op == GC_ncclProd ? result * (next >> shift) : result + next;
        }
        result = is_signed ? (uint64_t)((int64_t)result >> shift) : result >> shift;
        if (op == GC_ncclAvg)
            result = is_signed ? (uint64_t)((int64_t)result / sources) : result / (uint64_t)sources;
        if (size == 1)
            ((uint8_t *)to)[i] = (uint8_t)result;
        else if (size == 4)
            ((uint32_t *)to)[i] = (uint32_t)result;
        else
            ((uint64_t *)to)[i] = result;
    }
}

void reduce(void *to, const void *const *from, int sources, size_t count, int type, int op)
{
    (type >= GC_ncclFloat16 ? reduce_reals : reduce_integers)(to, from, sources, count, type, op);
}

void multiply(void *elements, size_t count, int type, const struct factor *factor)
{
    const size_t size = type_size(type);

    for (size_t i = 0; i < count; i++) {
        char *element = (char *)elements + i * size;
        const void *from[] = {element, factor->address ? factor->address : &factor->bits};

        reduce(element, from, 2, 1, type, GC_ncclProd);
    }
}
