#include "tests/suite/oracle.h"

#include <float.h>

#include "tests/suite/half.h"

static const struct {
    const char *name;
    size_t size;
    bool is_signed;
    int digits; /* of a float's significand */
    double greatest, tiniest;
} types[TYPE_COUNT] = {
    [GPUCOLL_INT8] = {"int8", 1, .is_signed = true},
    [GPUCOLL_UINT8] = {"uint8", .size = 1},
    [GPUCOLL_INT16] = {"int16", 2, .is_signed = true},
    [GPUCOLL_UINT16] = {"uint16", .size = 2},
    [GPUCOLL_INT32] = {"int32", 4, .is_signed = true},
    [GPUCOLL_UINT32] = {"uint32", .size = 4},
    [GPUCOLL_INT64] = {"int64", 8, .is_signed = true},
    [GPUCOLL_UINT64] = {"uint64", .size = 8},
    [GPUCOLL_FLOAT16] = {"float16", 2, true, 11, 65504, 0x1p-24},
    [GPUCOLL_BFLOAT16] = {"bfloat16", 2, true, 8, 0x1.fep127, 0x1p-133},
    [GPUCOLL_FLOAT32] = {"float32", 4, true, 24, FLT_MAX, 0x1p-149},
    [GPUCOLL_FLOAT64] = {"float64", 8, true, 53, DBL_MAX, 0x1p-1074},
};

const char *type_name(gpucoll_type_t type)
{
    return types[type].name;
}

const char *op_name(gpucoll_op_t op)
{
    static const char *const names[OP_COUNT] = {"sum", "prod", "min", "max", "avg"};

    return names[op];
}

size_t size_of(gpucoll_type_t type)
{
    return types[type].size;
}

bool is_float(gpucoll_type_t type)
{
    return types[type].digits > 0;
}

/* SplitMix64's step. */
uint64_t scramble(uint64_t value)
{
    value += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* An element travels here in the low bytes of a uint64_t, on a little-endian machine. */
uint64_t element_bits(gpucoll_type_t type, const void *array, size_t index)
{
    uint64_t bits = 0;

    memcpy(&bits, (const char *)array + index * size_of(type), size_of(type));
    return bits;
}

static void store(gpucoll_type_t type, void *array, size_t index, uint64_t bits)
{
    memcpy((char *)array + index * size_of(type), &bits, size_of(type));
}

static double decode(gpucoll_type_t type, uint64_t bits)
{
    double value;

    memcpy(&value, &bits, sizeof value);
    if (type == GPUCOLL_FLOAT64)
        return value;
    if (type == GPUCOLL_FLOAT32)
        return float_of_bits((uint32_t)bits);
    return type == GPUCOLL_FLOAT16 ? float16_value((uint16_t)bits) : bfloat16_value((uint16_t)bits);
}

static uint64_t encode(gpucoll_type_t type, double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    if (type == GPUCOLL_FLOAT64)
        return bits;
    if (type == GPUCOLL_FLOAT32)
        return bits_of_float((float)value);
    return type == GPUCOLL_FLOAT16 ? float16_bits((float)value) : bfloat16_bits((float)value);
}

/* Cut to the type's width, and extend its sign if it has one. */
static uint64_t wrap(gpucoll_type_t type, uint64_t bits)
{
    uint64_t top = 1ULL << (8 * size_of(type) - 1);
    uint64_t kept = bits & (top | (top - 1));

    return types[type].is_signed ? (kept ^ top) - top : kept;
}

static uint64_t integer_input(const struct problem *problem, uint64_t random)
{
    uint64_t top = 1ULL << (8 * size_of(problem->type) - 1);
    const uint64_t extremes[] = {0, 1, 2, UINT64_MAX, top, top - 1, top + 1};

    if (problem->flavour == EXTREMES)
        return extremes[random % (sizeof extremes / sizeof *extremes)];
    if (problem->flavour == WHOLE)
        return random % 15 - 7;
    return random | (problem->op == GPUCOLL_PROD); /* a product of even numbers soon wraps to 0 */
}

static double real_input(const struct problem *problem, uint64_t random)
{
    const double greatest = types[problem->type].greatest;
    const double extremes[] = {0, 0, 0, NAN, NAN, INFINITY, 1, greatest, types[problem->type].tiniest};
    double fraction = (double)(random >> 11) * 0x1p-53;
    double sign = random & 1 ? -1 : 1;

    if (problem->flavour == EXTREMES)
        return sign * extremes[random / 2 % (sizeof extremes / sizeof *extremes)];
    if (problem->op == GPUCOLL_PROD) /* near enough to 1 that no product leaves float16's range */
        return sign * (problem->flavour == WHOLE ? 1 : 1 + (2 * fraction - 1) / problem->ranks);
    if (problem->flavour == WHOLE)
        return (double)(random % 15) - 7;
    return sign * (1 + fraction) * (double)(1U << (random / 2 % 7)) / 8;
}

static uint64_t input(const struct problem *problem, int rank, size_t index)
{
    uint64_t random = scramble(problem->seed + (uint64_t)rank * PERIOD + index);

    return is_float(problem->type) ? encode(problem->type, real_input(problem, random))
                                   : wrap(problem->type, integer_input(problem, random));
}

void oracle_input(const struct problem *problem, int rank, void *to, size_t count)
{
    size_t size = size_of(problem->type);

    for (size_t i = 0; i < count && i < PERIOD; i++)
        store(problem->type, to, i, input(problem, rank, i));
    for (size_t done = PERIOD; done < count; done += PERIOD)
        memcpy((char *)to + done * size, to, (count - done < PERIOD ? count - done : PERIOD) * size);
}

static void allow_no_other(struct answer *answer, size_t index)
{
    answer->least[index] = INFINITY;
    answer->most[index] = -INFINITY;
}

void oracle_copy(const struct problem *problem, int rank, size_t count, struct answer *answer)
{
    answer->type = problem->type;
    for (size_t i = 0; i < count && i < PERIOD; i++) {
        store(problem->type, answer->bytes, i, input(problem, rank, i));
        allow_no_other(answer, i);
    }
}

static uint64_t reduce_integers(const struct problem *problem, size_t index)
{
    bool is_signed = types[problem->type].is_signed;
    uint64_t result = input(problem, 0, index);

    for (int rank = 1; rank < problem->ranks; rank++) {
        uint64_t next = input(problem, rank, index);
        bool is_less = is_signed ? (int64_t)next < (int64_t)result : next < result;

        if (problem->op == GPUCOLL_MIN || problem->op == GPUCOLL_MAX)
            result = is_less == (problem->op == GPUCOLL_MIN) ? next : result;
        else
            result = wrap(problem->type, problem->op == GPUCOLL_PROD ? result * next : result + next);
    }
    if (problem->op != GPUCOLL_AVG)
        return result;
    return is_signed ? (uint64_t)((int64_t)result / problem->ranks) : result / (uint64_t)problem->ranks;
}

/* One operation on floats, done in double and then rounded, gives what float arithmetic would. */
static double in_working_type(gpucoll_type_t type, double value)
{
    return type == GPUCOLL_FLOAT64 ? value : (float)value;
}

static double combine(gpucoll_op_t op, double a, double b)
{
    if (op != GPUCOLL_MIN && op != GPUCOLL_MAX)
        return op == GPUCOLL_PROD ? a * b : a + b;
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    return (a < b || (a == b && signbit(a))) == (op == GPUCOLL_MIN) ? a : b;
}

/* How far another order of operations can move a result, for each unit of its terms' size. */
static double slack(const struct problem *problem)
{
    bool divides = problem->op == GPUCOLL_AVG;
    int digits = types[problem->type].digits;

    if (problem->rounding == IN_RANK_ORDER || problem->op == GPUCOLL_MIN || problem->op == GPUCOLL_MAX)
        return 0;
    if (problem->rounding == ONCE && (problem->ranks <= 2 || problem->flavour == WHOLE))
        return 0;
    if (problem->flavour == WHOLE && !divides && problem->ranks <= 32)
        return 0;
    if (problem->rounding == ONCE && digits < FLT_MANT_DIG)
        digits = FLT_MANT_DIG;
    return ldexp(2.0 * (problem->ranks + divides), -digits);
}

static void reduce_reals(const struct problem *problem, size_t index, double margin, struct answer *answer)
{
    gpucoll_type_t type = problem->type;
    double result = decode(type, input(problem, 0, index));
    double terms = fabs(result);

    for (int rank = 1; rank < problem->ranks; rank++) {
        double next = decode(type, input(problem, rank, index));

        result = in_working_type(type, combine(problem->op, result, next));
        terms = problem->op == GPUCOLL_PROD ? terms * fabs(next) : terms + fabs(next);
    }
    if (problem->op == GPUCOLL_AVG) {
        result = in_working_type(type, result / problem->ranks);
        terms /= problem->ranks;
    }
    store(type, answer->bytes, index, encode(type, result));
    if (isnan(result)) {
        answer->least[index] = answer->most[index] = NAN;
    } else if (margin > 0) {
        answer->least[index] = decode(type, encode(type, result - margin * terms));
        answer->most[index] = decode(type, encode(type, result + margin * terms));
    }
}

void oracle_reduce(const struct problem *problem, size_t count, struct answer *answer)
{
    double margin = slack(problem);

    answer->type = problem->type;
    for (size_t i = 0; i < count && i < PERIOD; i++) {
        allow_no_other(answer, i);
        if (is_float(problem->type))
            reduce_reals(problem, i, margin, answer);
        else
            store(problem->type, answer->bytes, i, reduce_integers(problem, i));
    }
}

static bool is_right(const struct answer *answer, size_t index, uint64_t bits)
{
    if (bits == element_bits(answer->type, answer->bytes, index))
        return true;
    if (!is_float(answer->type))
        return false;

    double value = decode(answer->type, bits);

    return isnan(answer->least[index]) ? isnan(value) : answer->least[index] <= value && value <= answer->most[index];
}

size_t oracle_judge(const struct answer *answer, size_t first, const void *seen, size_t count)
{
    size_t size = size_of(answer->type);

    for (size_t done = 0, run; done < count; done += run) {
        const char *part = (const char *)seen + done * size;
        size_t phase = (first + done) % PERIOD;

        run = count - done < PERIOD - phase ? count - done : PERIOD - phase;
        if (memcmp(part, answer->bytes + phase * size, run * size) == 0 ||
            (done >= PERIOD && memcmp(part, part - PERIOD * size, run * size) == 0))
            continue;
        for (size_t i = 0; i < run; i++)
            if (!is_right(answer, phase + i, element_bits(answer->type, part, i)))
                return done + i;
    }
    return count;
}
