#include "tests/suite/oracle.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>

#include "tests/suite/half.h"

static const struct {
    const char *name;
    size_t size;
    bool is_signed;
    int digits; /* of a float's significand */
    double greatest, tiniest;
    gpucoll_type_t part; /* if there are two */
} types[TYPE_COUNT] = {
    [GPUCOLL_INT8] = {"int8", 1, .is_signed = true},
    [GPUCOLL_UINT8] = {"uint8", .size = 1},
    [GPUCOLL_INT16] = {"int16", 2, .is_signed = true},
    [GPUCOLL_UINT16] = {"uint16", .size = 2},
    [GPUCOLL_INT32] = {"int32", 4, .is_signed = true},
    [GPUCOLL_UINT32] = {"uint32", .size = 4},
    [GPUCOLL_INT64] = {"int64", 8, .is_signed = true},
    [GPUCOLL_UINT64] = {"uint64", .size = 8},
    [GPUCOLL_FLOAT16] = {"float16", 2, true, 11, 65504, .tiniest = 0x1p-24},
    [GPUCOLL_BFLOAT16] = {"bfloat16", 2, true, 8, 0x1.fep127, .tiniest = 0x1p-133},
    [GPUCOLL_FLOAT32] = {"float32", 4, true, 24, FLT_MAX, .tiniest = 0x1p-149},
    [GPUCOLL_FLOAT64] = {"float64", 8, true, 53, DBL_MAX, .tiniest = 0x1p-1074},
    [GPUCOLL_COMPLEX64] = {"complex64", 8, .part = GPUCOLL_FLOAT32},
    [GPUCOLL_COMPLEX128] = {"complex128", 16, .part = GPUCOLL_FLOAT64},
    [GPUCOLL_FLOAT8_E4M3] = {"float8_e4m3", 1, true, 4, 448, .tiniest = 0x1p-9},
    [GPUCOLL_FLOAT8_E5M2] = {"float8_e5m2", 1, true, 3, 57344, .tiniest = 0x1p-16},
    [GPUCOLL_FLOAT32_INDEX] = {"float32_index", 8, .part = GPUCOLL_FLOAT32},
    [GPUCOLL_FLOAT64_INDEX] = {"float64_index", 16, .part = GPUCOLL_FLOAT64},
    [GPUCOLL_INT32_INDEX] = {"int32_index", 8, .part = GPUCOLL_INT32},
    [GPUCOLL_INT64_INDEX] = {"int64_index", 16, .part = GPUCOLL_INT64},
};

const char *type_name(gpucoll_type_t type)
{
    return types[type].name;
}

const char *op_name(gpucoll_op_t op)
{
    static const char *const names[OP_COUNT] = {"sum",  "prod", "min", "max",  "avg",    "band",  "bor",
                                                "bxor", "land", "lor", "lxor", "minloc", "maxloc"};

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

gpucoll_type_t part_type(gpucoll_type_t type)
{
    return types[type].part ? types[type].part : type;
}

static size_t parts_of(gpucoll_type_t type)
{
    return types[type].part ? 2 : 1;
}

static bool has_index(gpucoll_type_t type)
{
    return type >= GPUCOLL_FLOAT32_INDEX;
}

bool has_meaning(gpucoll_type_t type, gpucoll_op_t op)
{
    if (has_index(type) || op >= GPUCOLL_MINLOC)
        return has_index(type) && op >= GPUCOLL_MINLOC;
    if (op == GPUCOLL_MIN || op == GPUCOLL_MAX)
        return parts_of(type) == 1;
    return op <= GPUCOLL_AVG || !is_float(part_type(type));
}

bool depends_on_order(gpucoll_type_t type, gpucoll_op_t op)
{
    return is_float(part_type(type)) && (op == GPUCOLL_SUM || op == GPUCOLL_PROD || op == GPUCOLL_AVG);
}

/* SplitMix64's step. */
uint64_t scramble(uint64_t value)
{
    value += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    return value ^ value >> 31;
}

/* A part travels here in the low bytes of a uint64_t, on a little-endian machine. */
static uint64_t load(gpucoll_type_t type, const void *array, size_t index)
{
    uint64_t bits = 0;

    memcpy(&bits, (const char *)array + index * size_of(type), size_of(type));
    return bits;
}

static void store(gpucoll_type_t type, void *array, size_t index, uint64_t bits)
{
    memcpy((char *)array + index * size_of(type), &bits, size_of(type));
}

const char *element_text(gpucoll_type_t type, const void *array, size_t index, char text[ELEMENT_TEXT])
{
    const int length = snprintf(text, ELEMENT_TEXT, "%#" PRIx64, load(part_type(type), array, index * parts_of(type)));

    if (parts_of(type) == 2)
        snprintf(text + length, ELEMENT_TEXT - (size_t)length, ",%#" PRIx64,
                 load(part_type(type), array, 2 * index + 1));
    return text;
}

static double decode(gpucoll_type_t type, uint64_t bits)
{
    double value;

    memcpy(&value, &bits, sizeof value);
    if (type == GPUCOLL_FLOAT64)
        return value;
    if (type == GPUCOLL_FLOAT32)
        return float_of_bits((uint32_t)bits);
    if (size_of(type) == 1)
        return float8_value(types[type].digits, (uint8_t)bits);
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
    if (size_of(type) == 1)
        return float8_bits(types[type].digits, (float)value);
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
    const uint64_t bits = 8 * size_of(part_type(problem->type)), top = 1ULL << (bits - 1);
    const uint64_t extremes[] = {0, 1, 2, UINT64_MAX, top, top - 1, top + 1};
    const uint64_t odds = (uint64_t)problem->ranks + 1, one_bit = 1ULL << (random >> 32) % bits;

    if (problem->flavour == EXTREMES)
        return extremes[random % (sizeof extremes / sizeof *extremes)];
    if (problem->flavour == WHOLE)
        return random % 15 - 7;
    /* Random bits would soon make all of these results alike. */
    switch (problem->op) {
    case GPUCOLL_PROD:
        return random | 1;
    case GPUCOLL_BAND:
        return ~one_bit;
    case GPUCOLL_BOR:
        return one_bit;
    case GPUCOLL_LAND:
        return random % odds ? one_bit : 0;
    case GPUCOLL_LOR:
    case GPUCOLL_LXOR:
        return random % odds ? 0 : one_bit;
    default:
        return random;
    }
}

static double real_input(const struct problem *problem, uint64_t random)
{
    const gpucoll_type_t type = part_type(problem->type);
    const double extremes[] = {0, 0, 0, NAN, NAN, INFINITY, 1, types[type].greatest, types[type].tiniest};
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

/* Any two of one sign overflow. In a sum, the later ranks take back what the earlier ones gave. */
static double input_near_limit(const struct problem *problem, int rank, size_t index)
{
    const int twin = problem->ranks - 1 - rank;
    const bool takes_back = problem->op == GPUCOLL_SUM && twin < rank;
    const uint64_t random = scramble(problem->seed + (uint64_t)(takes_back ? twin : rank) * PERIOD + index);

    return (takes_back ? -32 : 32) * (double)(1024 + random % 1024);
}

/* Part `index` of a period. No two ranks give an element the same index, and its order is not theirs. */
static uint64_t input(const struct problem *problem, int rank, size_t index)
{
    const gpucoll_type_t type = part_type(problem->type);
    const uint64_t random = scramble(problem->seed + (uint64_t)rank * 2 * PERIOD + index);

    if (has_index(problem->type) && index % 2)
        return (uint32_t)(((int)(random % 9) - 4) * problem->ranks + rank);
    if (problem->flavour == NEAR_LIMIT)
        return encode(type, input_near_limit(problem, rank, index));
    return is_float(type) ? encode(type, real_input(problem, random)) : wrap(type, integer_input(problem, random));
}

/* How many parts the first `count` elements have within one period. */
static size_t parts_in(const struct problem *problem, size_t count)
{
    return (count < PERIOD ? count : PERIOD) * parts_of(problem->type);
}

void oracle_input(const struct problem *problem, int rank, void *to, size_t count)
{
    size_t size = size_of(problem->type);

    for (size_t i = 0; i < parts_in(problem, count); i++)
        store(part_type(problem->type), to, i, input(problem, rank, i));
    for (size_t done = PERIOD; done < count; done += PERIOD)
        memcpy((char *)to + done * size, to, (count - done < PERIOD ? count - done : PERIOD) * size);
}

static void allow_only(struct answer *answer, size_t index, uint64_t bits)
{
    store(part_type(answer->type), answer->bytes, index, bits);
    answer->least[index] = INFINITY;
    answer->most[index] = -INFINITY;
}

static void allow_near(struct answer *answer, size_t index, double value, double margin)
{
    const gpucoll_type_t type = part_type(answer->type);

    allow_only(answer, index, encode(type, value));
    if (isnan(value)) {
        answer->least[index] = answer->most[index] = NAN;
    } else if (margin > 0) {
        answer->least[index] = decode(type, encode(type, value - margin));
        answer->most[index] = decode(type, encode(type, value + margin));
    }
}

void oracle_copy(const struct problem *problem, int rank, size_t count, struct answer *answer)
{
    answer->type = problem->type;
    for (size_t i = 0; i < parts_in(problem, count); i++)
        allow_only(answer, i, input(problem, rank, i));
}

static uint64_t combine_integers(gpucoll_op_t op, bool is_signed, uint64_t a, uint64_t b)
{
    const bool is_less = is_signed ? (int64_t)b < (int64_t)a : b < a;
    const uint64_t results[OP_COUNT] = {
        [GPUCOLL_SUM] = a + b,           [GPUCOLL_PROD] = a * b,    [GPUCOLL_MIN] = is_less ? b : a,
        [GPUCOLL_MAX] = is_less ? a : b, [GPUCOLL_AVG] = a + b,     [GPUCOLL_BAND] = a & b,
        [GPUCOLL_BOR] = a | b,           [GPUCOLL_BXOR] = a ^ b,    [GPUCOLL_LAND] = a && b,
        [GPUCOLL_LOR] = a || b,          [GPUCOLL_LXOR] = !a != !b,
    };

    return results[op];
}

static uint64_t reduce_integers(const struct problem *problem, int terms, size_t index)
{
    bool is_signed = types[problem->type].is_signed;
    uint64_t result = input(problem, 0, index);

    for (int rank = 1; rank < terms; rank++)
        result = wrap(problem->type, combine_integers(problem->op, is_signed, result, input(problem, rank, index)));
    if (problem->op != GPUCOLL_AVG)
        return result;
    return is_signed ? (uint64_t)((int64_t)result / terms) : result / (uint64_t)terms;
}

/* One operation on floats, done in double and then rounded, gives what float arithmetic would. */
static double rounded(const struct problem *problem, double value)
{
    const volatile double unfused = value;

    return part_type(problem->type) == GPUCOLL_FLOAT64 ? unfused : (float)unfused;
}

static double real_at(const struct problem *problem, int rank, size_t index)
{
    return decode(part_type(problem->type), input(problem, rank, index));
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
    const bool divides = problem->op == GPUCOLL_AVG;
    const bool once = problem->rounding == ONCE || size_of(problem->type) == 1; /* NCCL never sees 8-bit floats */
    int digits = types[part_type(problem->type)].digits;

    if (problem->rounding == IN_RANK_ORDER || problem->flavour == NEAR_LIMIT || problem->op == GPUCOLL_MIN ||
        problem->op == GPUCOLL_MAX)
        return 0;
    if (once && (problem->ranks <= 2 || problem->flavour == WHOLE))
        return 0;
    if (problem->flavour == WHOLE && !divides && problem->ranks <= 32)
        return 0;
    if (once && digits < FLT_MANT_DIG)
        digits = FLT_MANT_DIG;
    return ldexp(2.0 * (problem->ranks + divides), -digits);
}

static void reduce_reals(const struct problem *problem, int terms, size_t index, double margin, struct answer *answer)
{
    double result = real_at(problem, 0, index), size = fabs(result);

    for (int rank = 1; rank < terms; rank++) {
        double next = real_at(problem, rank, index);

        result = rounded(problem, combine(problem->op, result, next));
        size = problem->op == GPUCOLL_PROD ? size * fabs(next) : size + fabs(next);
    }
    if (problem->op == GPUCOLL_AVG) {
        result = rounded(problem, result / terms);
        size /= terms;
    }
    allow_near(answer, index, result, margin * size);
}

static void multiply_complex(const struct problem *problem, int terms, size_t index, double margin,
                             struct answer *answer)
{
    double real = real_at(problem, 0, index), imaginary = real_at(problem, 0, index + 1);

    for (int rank = 1; rank < terms; rank++) {
        const double x = real_at(problem, rank, index), y = real_at(problem, rank, index + 1);
        const double next = rounded(problem, rounded(problem, real * x) - rounded(problem, imaginary * y));

        imaginary = rounded(problem, rounded(problem, real * y) + rounded(problem, imaginary * x));
        real = next;
    }
    allow_near(answer, index, real, 3 * margin * hypot(real, imaginary));
    allow_near(answer, index + 1, imaginary, 3 * margin * hypot(real, imaginary));
    /* Even where every product is exact, the sign of a zero depends on their order. */
    if (margin == 0 && terms > 2 && problem->rounding != IN_RANK_ORDER && (real == 0 || imaginary == 0))
        answer->least[index + (real != 0)] = answer->most[index + (real != 0)] = 0;
}

/* Below 0 if the value of rank `a` wins, above 0 if that of `b` does, and 0 for a tie. */
static int compare_values(const struct problem *problem, size_t index, int a, int b)
{
    const int sense = problem->op == GPUCOLL_MINLOC ? 1 : -1;

    if (is_float(part_type(problem->type))) {
        const double x = real_at(problem, a, index), y = real_at(problem, b, index);

        return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : sense * ((x > y) - (x < y));
    }

    const int64_t x = (int64_t)input(problem, a, index), y = (int64_t)input(problem, b, index);

    return sense * ((x > y) - (x < y));
}

static void locate(const struct problem *problem, int terms, size_t index, struct answer *answer)
{
    int best = 0;

    for (int rank = 1; rank < terms; rank++) {
        const int order = compare_values(problem, index, rank, best);

        if (order ? order < 0 : (int32_t)input(problem, rank, index + 1) < (int32_t)input(problem, best, index + 1))
            best = rank;
    }
    allow_only(answer, index, input(problem, best, index));
    allow_only(answer, index + 1, input(problem, best, index + 1));
}

void oracle_reduce(const struct problem *problem, int terms, size_t count, struct answer *answer)
{
    const bool in_pairs = parts_of(problem->type) == 2 && problem->op != GPUCOLL_SUM && problem->op != GPUCOLL_AVG;
    const double margin = slack(problem);

    answer->type = problem->type;
    for (size_t i = 0; i < parts_in(problem, count); i += 1 + in_pairs) {
        if (has_index(problem->type))
            locate(problem, terms, i, answer);
        else if (in_pairs)
            multiply_complex(problem, terms, i, margin, answer);
        else if (is_float(part_type(problem->type)))
            reduce_reals(problem, terms, i, margin, answer);
        else
            allow_only(answer, i, reduce_integers(problem, terms, i));
    }
}

static bool is_right(const struct answer *answer, size_t index, uint64_t bits)
{
    const gpucoll_type_t type = part_type(answer->type);

    if (bits == load(type, answer->bytes, index))
        return true;
    if (!is_float(type))
        return false;

    double value = decode(type, bits);

    return isnan(answer->least[index]) ? isnan(value) : answer->least[index] <= value && value <= answer->most[index];
}

size_t oracle_judge(const struct answer *answer, size_t first, const void *seen, size_t count)
{
    const size_t size = size_of(answer->type), parts = parts_of(answer->type);

    for (size_t done = 0, run; done < count; done += run) {
        const char *piece = (const char *)seen + done * size;
        size_t phase = (first + done) % PERIOD;

        run = count - done < PERIOD - phase ? count - done : PERIOD - phase;
        if (memcmp(piece, answer->bytes + phase * size, run * size) == 0 ||
            (done >= PERIOD && memcmp(piece, piece - PERIOD * size, run * size) == 0))
            continue;
        for (size_t i = 0; i < run * parts; i++)
            if (!is_right(answer, phase * parts + i, load(part_type(answer->type), piece, i)))
                return done + i / parts;
    }
    return count;
}
