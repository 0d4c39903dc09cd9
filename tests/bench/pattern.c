/* The benchmark's check must accept every right result and refuse wrong ones, for any type, operation and ranks. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <math.h>
#include <string.h>

#include "bench/measure/pattern.h"

enum { COUNT = 96, NOBODY = -1 };

static const int rank_counts[] = {1, 2, 3, 7, 8, 24, 100, 300};

static const struct bench_type *type_of(gpucoll_type_t id)
{
    const struct bench_type *type = bench_types;
    while (type->id != id)
        type++;
    return type;
}

static double rounded(const struct bench_type *type, double value)
{
    return bench_float_decode(type, bench_float_encode(type, value));
}

/* As NCCL does it: an average multiplies by a rounded reciprocal, and every step rounds to the type. */
static uint64_t fold_floats(const struct bench_pattern *pattern, const uint64_t *inputs, int count)
{
    const struct bench_type *type = pattern->type;
    gpucoll_op_t op = pattern->op->id;
    double scale = op == GPUCOLL_AVG ? rounded(type, 1.0 / pattern->ranks) : 1;
    double a = rounded(type, scale * bench_float_decode(type, inputs[0]));
    for (int i = 1; i < count; i++) {
        double b = rounded(type, scale * bench_float_decode(type, inputs[i]));
        a = rounded(type, op == GPUCOLL_PROD  ? a * b
                          : op == GPUCOLL_MIN ? fmin(a, b)
                          : op == GPUCOLL_MAX ? fmax(a, b)
                                              : a + b);
    }
    return bench_float_encode(type, a);
}

/* In the width of the type, so an average whose sum wrapped would come out wrong. */
static uint64_t fold_integers(const struct bench_pattern *pattern, const uint64_t *inputs, int count)
{
    gpucoll_op_t op = pattern->op->id;
    uint64_t mask = UINT64_MAX >> (64 - 8 * pattern->type->size);
    uint64_t sign = pattern->type->is_signed ? mask / 2 + 1 : 0;
    uint64_t a = inputs[0];
    for (int i = 1; i < count; i++) {
        uint64_t b = inputs[i];
        uint64_t least = (a ^ sign) < (b ^ sign) ? a : b;
        a = mask & (op == GPUCOLL_PROD ? a * b : op == GPUCOLL_MIN ? least : op == GPUCOLL_MAX ? a ^ b ^ least : a + b);
    }
    if (op != GPUCOLL_AVG)
        return a;
    return a & sign ? -((-a & mask) / (uint64_t)pattern->ranks) : a / (uint64_t)pattern->ranks;
}

/* What a rank gives to the reduction. In mulsum, the odd ranks give twice their input. */
static uint64_t term_of(const struct bench_pattern *pattern, int rank, size_t index)
{
    const struct bench_type *type = pattern->type;
    uint64_t bits = 0;
    bench_pattern_input(pattern, rank, index, 1, &bits);
    if (!pattern->op->premultiplies || rank % 2 == 0)
        return bits;
    return type->is_float ? bench_float_encode(type, 2 * bench_float_decode(type, bits)) : 2 * bits;
}

/* The wrong elements in a reduction that goes round a ring from `first` and skips the rank `absent`. */
static size_t wrong_in_ring(const struct bench_pattern *pattern, int first, int absent)
{
    size_t size = pattern->type->size;
    char expected[COUNT * sizeof(uint64_t)];
    char got[COUNT * sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT; i++) {
        uint64_t inputs[300] = {0};
        int count = 0;
        for (int hop = 0; hop < pattern->ranks; hop++)
            if ((first + hop) % pattern->ranks != absent)
                inputs[count++] = term_of(pattern, (first + hop) % pattern->ranks, i);
        uint64_t bits = (pattern->type->is_float ? fold_floats : fold_integers)(pattern, inputs, count);
        memcpy(got + i * size, &bits, size);
    }
    bench_pattern_result(pattern, 0, COUNT, expected);
    return bench_pattern_wrong(pattern, got, expected, COUNT);
}

static struct bench_pattern pattern_of(int pair, int ranks)
{
    return (struct bench_pattern){&bench_types[pair / BENCH_NAMED_OPS], &bench_ops[pair % BENCH_NAMED_OPS], ranks, 1,
                                  .period = bench_pattern_period(COUNT)};
}

static void floats_have_their_standard_bits(void **state)
{
    (void)state;
    static const struct {
        gpucoll_type_t type;
        double value;
        uint64_t bits;
    } known[] = {
        {GPUCOLL_FLOAT16, 1, 0x3c00},        {GPUCOLL_FLOAT16, -65504, 0xfbff},
        {GPUCOLL_FLOAT16, 0x1p-24, 0x0001},  {GPUCOLL_BFLOAT16, -3, 0xc040},
        {GPUCOLL_FLOAT32, 0.1F, 0x3dcccccd}, {GPUCOLL_FLOAT64, -0.1, 0xbfb999999999999a},
        {GPUCOLL_FLOAT8_E4M3, 448, 0x7e},    {GPUCOLL_FLOAT8_E5M2, -1.75, 0xbf},
    };
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++) {
        assert_int_equal(bench_float_encode(type_of(known[i].type), known[i].value), known[i].bits);
        assert_true(bench_float_decode(type_of(known[i].type), known[i].bits) == known[i].value);
    }
    assert_int_equal(bench_float_encode(type_of(GPUCOLL_FLOAT16), 4095), 0x6c00);
}

static void any_order_and_rounding_at_each_hop_is_right(void **state)
{
    (void)state;
    for (int pair = 0; pair < BENCH_NAMED_TYPES * BENCH_NAMED_OPS; pair++) {
        for (size_t i = 0; i < sizeof rank_counts / sizeof rank_counts[0]; i++) {
            struct bench_pattern pattern = pattern_of(pair, rank_counts[i]);
            if (wrong_in_ring(&pattern, pattern.ranks / 2, NOBODY) != 0)
                fail_msg("%s %s, %d ranks", pattern.type->name, pattern.op->name, pattern.ranks);
        }
    }
}

static void a_missing_rank_is_wrong(void **state)
{
    (void)state;
    for (int pair = 0; pair < BENCH_NAMED_TYPES * BENCH_NAMED_OPS; pair++) {
        for (int ranks = 2; ranks <= 12; ranks += 5) {
            struct bench_pattern pattern = pattern_of(pair, ranks);
            if (wrong_in_ring(&pattern, 0, ranks - 1) == 0)
                fail_msg("%s %s, %d ranks", pattern.type->name, pattern.op->name, ranks);
        }
    }
}

static void a_poisoned_output_is_wrong_in_every_element(void **state)
{
    (void)state;
    for (int pair = 0; pair < BENCH_NAMED_TYPES * BENCH_NAMED_OPS; pair++) {
        struct bench_pattern pattern = pattern_of(pair, 3);
        uint64_t expected[COUNT] = {0};
        uint64_t got[COUNT];
        bench_pattern_result(&pattern, 0, COUNT, expected);
        for (size_t i = 0; i < COUNT; i++)
            got[i] = ~expected[i];
        assert_int_equal(bench_pattern_wrong(&pattern, got, expected, COUNT), COUNT);
    }
}

static void one_wrong_element_in_a_late_period_is_found(void **state)
{
    (void)state;
    static float values[3 * BENCH_MAX_PERIOD];
    static float first_period[BENCH_MAX_PERIOD];
    size_t count = sizeof values / sizeof values[0];
    struct bench_pattern pattern = {type_of(GPUCOLL_FLOAT32), NULL, 2, 1, .period = bench_pattern_period(count)};
    bench_pattern_input(&pattern, 1, 0, count, values);
    bench_pattern_input(&pattern, 1, 0, pattern.period, first_period);
    assert_int_equal(bench_pattern_wrong(&pattern, values, first_period, count), 0);
    values[count - 1] = NAN;
    assert_int_equal(bench_pattern_wrong(&pattern, values, first_period, count), 1);
}

static void the_period_never_divides_a_block(void **state)
{
    (void)state;
    size_t count = 1;
    for (int i = 0; i < 5; i++) {
        size_t period = bench_pattern_period(count);
        assert_int_not_equal(count % period, 0);
        assert_true(period <= BENCH_MAX_PERIOD);
        count *= period;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_have_their_standard_bits),
        cmocka_unit_test(any_order_and_rounding_at_each_hop_is_right),
        cmocka_unit_test(a_missing_rank_is_wrong),
        cmocka_unit_test(a_poisoned_output_is_wrong_in_every_element),
        cmocka_unit_test(one_wrong_element_in_a_late_period_is_found),
        cmocka_unit_test(the_period_never_divides_a_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
