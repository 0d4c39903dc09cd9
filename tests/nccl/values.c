#include "tests/nccl/values.h"

#include "tests/suite/half.h"

static const struct {
    const char *name;
    size_t size;
    int digits; /* 0 for an integer */
} types[ncclNumTypes] = {
    {"int8", 1, 0},     {"uint8", 1, 0},    {"int32", 4, 0},      {"uint32", 4, 0},
    {"int64", 8, 0},    {"uint64", 8, 0},   {"float16", 2, 11},   {"float32", 4, 24},
    {"float64", 8, 53}, {"bfloat16", 2, 8}, {"float8e4m3", 1, 4}, {"float8e5m2", 1, 3},
};

size_t type_size(int type)
{
    return types[type].size;
}

const char *type_name(int type)
{
    return types[type].name;
}

static bool is_signed(int type)
{
    return type != ncclUint8 && type != ncclUint32 && type != ncclUint64;
}

/* The type's own value of the low bits. */
static int64_t wrapped(int type, uint64_t bits)
{
    const int spare = 64 - 8 * (int)type_size(type);

    return is_signed(type) ? (int64_t)(bits << spare) >> spare : (int64_t)(bits << spare >> spare);
}

static uint64_t noise(unsigned seed, int rank, size_t index)
{
    uint64_t bits = ((uint64_t)seed << 24 | (uint64_t)rank << 16 | index) + 1;

    for (int round = 0; round < 3; round++)
        bits = (bits ^ bits >> 29) * 0x9e3779b97f4a7c15;
    return bits ^ bits >> 32;
}

static int64_t within(uint64_t bits, int64_t limit)
{
    return (int64_t)(bits % (uint64_t)(2 * limit + 1)) - limit;
}

static int64_t input(const struct values *values, int rank, size_t index)
{
    static const int64_t factors[] = {1, -1, 2, -2};
    const uint64_t bits = noise(values->seed, rank, index % PERIOD);
    const int digits = types[values->type].digits;

    if (digits == 0 && values->op == ncclAvg) /* eight of them must not overflow */
        return within(bits, 15) + (is_signed(values->type) ? 0 : 15);
    if (digits == 0)
        return wrapped(values->type, bits);
    if (values->op == ncclProd)
        return factors[bits % 4];
    if (digits > 4) /* eight of them, doubled, fit in the digits */
        return within(bits, (int64_t)1 << (digits - 4));
    /* There is room for only two ranks' terms. */
    return (index % PERIOD + (size_t)rank) % (size_t)values->ranks < 2 ? within(bits, 2) : 0;
}

static int64_t scalar(const struct values *values, int rank)
{
    if (values->op != PREMUL_HOST && values->op != PREMUL_DEVICE)
        return 1;
    return ((unsigned)rank + (values->op == PREMUL_DEVICE ? values->seed : 0)) % 2 ? 2 : -1;
}

static void store(int type, int64_t value, void *element)
{
    if (type == ncclFloat64)
        *(double *)element = (double)value;
    else if (type == ncclFloat32)
        *(float *)element = (float)value;
    else if (type == ncclFloat16 || type == ncclBfloat16)
        *(uint16_t *)element = (type == ncclFloat16 ? float16_bits : bfloat16_bits)((float)value);
    else if (types[type].digits > 0)
        *(uint8_t *)element = float8_bits(types[type].digits, (float)value);
    else if (type_size(type) == 1)
        *(uint8_t *)element = (uint8_t)value;
    else if (type_size(type) == 4)
        *(uint32_t *)element = (uint32_t)value;
    else
        *(int64_t *)element = value;
}

static double load_real(int type, const void *element)
{
    if (type == ncclFloat64)
        return *(const double *)element;
    if (type == ncclFloat32)
        return *(const float *)element;
    if (type == ncclFloat16 || type == ncclBfloat16)
        return (type == ncclFloat16 ? float16_value : bfloat16_value)(*(const uint16_t *)element);
    return float8_value(types[type].digits, *(const uint8_t *)element);
}

void write_input(const struct values *values, int rank, size_t index, void *element)
{
    store(values->type, input(values, rank, index), element);
}

void write_scalar(const struct values *values, int rank, void *element)
{
    store(values->type, scalar(values, rank), element);
}

static uint64_t combined(const struct values *values, uint64_t a, uint64_t b)
{
    const bool a_is_less = is_signed(values->type) ? (int64_t)a < (int64_t)b : a < b;

    if (values->op == ncclMin || values->op == ncclMax)
        return a_is_less == (values->op == ncclMin) ? a : b;
    return values->op == ncclProd ? a * b : a + b;
}

/* NCCL rounds the factor, each product and each sum. None of that loses anything if the factor is a power of two. */
static double error_of_average(const struct values *values, size_t index)
{
    double sizes = 0;

    if ((values->ranks & (values->ranks - 1)) == 0)
        return 0;
    for (int rank = 0; rank < values->ranks; rank++)
        sizes += fabs((double)input(values, rank, index));
    return ldexp(sizes / values->ranks * (values->ranks + 2), -types[values->type].digits);
}

bool is_reduction(const struct values *values, size_t index, const void *element)
{
    uint64_t total = 0;
    union element expected;

    for (int rank = 0; rank < values->ranks; rank++) {
        const uint64_t term = (uint64_t)input(values, rank, index) * (uint64_t)scalar(values, rank);

        total = rank == 0 ? term : combined(values, total, term);
    }
    if (types[values->type].digits == 0) {
        store(values->type, values->op == ncclAvg ? (int64_t)total / values->ranks : (int64_t)total, &expected);
        return memcmp(&expected, element, type_size(values->type)) == 0;
    }
    if (values->op != ncclAvg)
        return load_real(values->type, element) == (double)(int64_t)total;
    return fabs(load_real(values->type, element) - (double)(int64_t)total / values->ranks) <=
           error_of_average(values, index);
}
