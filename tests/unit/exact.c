/* Exact sums on the CPU, in each instruction set, against rational arithmetic. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fenv.h>
#include <inttypes.h>
#include <math.h>
#include <sys/mman.h>

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/isa.h"
#include "tests/suite/terms.h"

enum { COUNT_MAX = 5000, ROOM = 1 << 16, DRAWS = 1500 };

static const struct term_kind kinds[GC_EXACT_FORM_COUNT] = {
    [GC_SUM32] = {4, false}, [GC_SUM64] = {8, false}, [GC_DOT32] = {4, true}, [GC_DOT64] = {8, true}};

static struct term terms[COUNT_MAX];
static char *ends[2]; /* of x and y, each before a page that cannot be read */

static void use_isa(void **state)
{
    gc_isa = *state;
    if (!gc_isa->usable())
        skip();
}

static struct gc_exact_terms lay_out(enum gc_exact_form form, size_t count, int parts)
{
    const size_t size = kinds[form].size;
    char *x = ends[0] - count * size, *y = ends[1] - count * size;

    for (size_t i = 0; i < count; i++) {
        const struct term *term = &terms[i % (size_t)parts * (count / (size_t)parts) + i / (size_t)parts];

        terms_store(x, i, size, term->x);
        terms_store(y, i, size, term->y);
    }
    return (struct gc_exact_terms){x, kinds[form].is_dot ? y : x, count, form, parts};
}

static uint64_t sum_of_part(struct gc_exact_terms laid, int part)
{
    int64_t sums[2 * GC_EXACT_WORDS(GC_DOT64)];
    double results[2];

    gc_exact_accumulate(sums, laid);
    gc_exact_round(results, sums, (size_t)laid.parts, laid.form);
    return terms_load(results, (size_t)part, kinds[laid.form].size);
}

static void expect(uint64_t found, uint64_t expected, const char *what, size_t number)
{
    if (found != expected)
        fail_msg("%s %zu gives %#" PRIx64 " for %#" PRIx64, what, number, found, expected);
}

/* Alone, and among enough zeros for the vector loops. This tests the oracle too. */
static void the_known_results_hold(void **state)
{
    use_isa(state);
    for (size_t i = 0; i < known_sum_count; i++) {
        const struct known_sum *known = &known_sums[i];
        const size_t size = known->kind.size;
        const enum gc_exact_form form = 2 * known->kind.is_dot + (size == 8);
        double result;

        terms_store(&result, 0, size, known->result);
        for (size_t at = 0; at < 64; at++)
            terms[at] = at < KNOWN_TERMS ? known->terms[at] : (struct term){0, 1};
        expect(terms_sum(terms, KNOWN_TERMS, size), terms_load(&result, 0, size), "the oracle for known sum", i);
        expect(sum_of_part(lay_out(form, KNOWN_TERMS, 1), 0), terms_load(&result, 0, size), "known sum", i);
        expect(sum_of_part(lay_out(form, 64, 1), 0), terms_load(&result, 0, size), "padded known sum", i);
    }
}

static void drawn_terms_are_summed_exactly(void **state)
{
    use_isa(state);
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        const enum gc_exact_form form = seed % GC_EXACT_FORM_COUNT;
        uint64_t random = seed;
        const int parts = kinds[form].is_dot ? 1 : 1 + (int)terms_random(&random, 2);
        const size_t each = terms_random(&random, terms_random(&random, 8) ? 200 : COUNT_MAX / 2);

        for (int part = 0; part < parts; part++) {
            terms_draw(terms + part * each, each, kinds[form], &random);
            terms_shuffle(terms + part * each, each, &random);
        }
        for (int part = 0; part < parts; part++)
            expect(sum_of_part(lay_out(form, parts * each, parts), part),
                   terms_sum(terms + part * each, each, kinds[form].size), "seed", seed);
    }
}

/*
 * Terms of one sign, with every bit set, leave a slice or a digit the least room. One small term sets the span. The
 * large ones are then taken away again, in blocks of another span, so the last bit shows.
 */
static void check_span(enum gc_exact_form form, int span, double sign)
{
    enum { HALF = 2 * GC_EXACT_BLOCK };
    const size_t size = kinds[form].size;
    const double full = size == 8 ? 2 - 0x1p-52 : 2 - 0x1p-23;
    const struct term large = {ldexp(sign * full, span / 2), kinds[form].is_dot ? full : 1};
    const struct term small = {ldexp(full, span / 2 - span), large.y};

    for (size_t i = 0; i < HALF; i++) {
        terms[i] = i == 0 ? small : large;
        terms[HALF + i] = (struct term){i == 0 ? 0 : -large.x, large.y};
    }
    expect(sum_of_part(lay_out(form, (size_t)2 * HALF, 1), 0), terms_sum(&small, 1, size), "span", (size_t)span);
}

static void the_fullest_blocks_fit_at_every_span(void **state)
{
    use_isa(state);
    for (int form = 0; form < GC_EXACT_FORM_COUNT; form++) {
        for (int span = 0; span < (kinds[form].size == 8 ? 450 : 250); span++) {
            check_span(form, span, 1);
            check_span(form, span, -1);
        }
    }
}

/* A tiny term in each block keeps it from being sliced, so that every other adds the most that it can to one digit. */
static void digits_carry_before_they_overflow(void **state)
{
    use_isa(state);
    for (int shift = 0; shift < 32; shift++) {
        for (size_t i = 0; i < COUNT_MAX; i++)
            terms[i] = (struct term){i % 500 ? ldexp(2 - 0x1p-52, shift) : 0x1p-500, 2 - 0x1p-52};
        expect(sum_of_part(lay_out(GC_DOT64, COUNT_MAX, 1), 0), terms_sum(terms, COUNT_MAX, 8), "dot with shift",
               (size_t)shift);
        for (size_t i = 0; i < COUNT_MAX; i++)
            terms[i].y = 1;
        expect(sum_of_part(lay_out(GC_SUM64, COUNT_MAX, 1), 0), terms_sum(terms, COUNT_MAX, 8), "sum with shift",
               (size_t)shift);
    }
}

/* Flushing to zero, and on x86 a trap at every exception. */
static uint64_t hostile(uint64_t mode)
{
#if defined(__x86_64__)
    return (mode | 0x8040) & ~UINT64_C(0x1fbf);
#elif defined(__aarch64__)
    return mode | 1 << 24;
#else
    return mode;
#endif
}

static void the_callers_float_mode_changes_nothing(void **state)
{
    static const int directions[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const uint64_t usual = gc_float_mode();

    use_isa(state);
    for (uint64_t seed = 0; seed < DRAWS / 2; seed++) {
        const enum gc_exact_form form = seed % GC_EXACT_FORM_COUNT;
        uint64_t random = seed, found, before, after;
        struct gc_exact_terms laid;

        terms_draw(terms, 100, kinds[form], &random);
        laid = lay_out(form, 100, 1);
        fesetround(directions[seed % 3]);
        gc_set_float_mode(before = hostile(gc_float_mode()));
        found = sum_of_part(laid, 0);
        after = gc_float_mode();
        gc_set_float_mode(usual);
        fesetround(FE_TONEAREST);
        assert_int_equal(after, before);
        expect(found, terms_sum(terms, 100, kinds[form].size), "seed", seed);
    }
}

int main(void)
{
    int failed = 0;

    for (int i = 0; i < 2; i++) {
        ends[i] =
            (char *)mmap(NULL, (size_t)2 * ROOM, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + ROOM;
        mprotect(ends[i], ROOM, PROT_NONE);
    }
    for (const struct gc_isa *const *each = gc_isas; *each; each++) {
        void *isa = (void *)*each;
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(the_known_results_hold, isa),
            cmocka_unit_test_prestate(drawn_terms_are_summed_exactly, isa),
            cmocka_unit_test_prestate(the_fullest_blocks_fit_at_every_span, isa),
            cmocka_unit_test_prestate(digits_carry_before_they_overflow, isa),
            cmocka_unit_test_prestate(the_callers_float_mode_changes_nothing, isa),
        };

        print_message("Instruction set: %s\n", (*each)->name);
        failed += cmocka_run_group_tests_name((*each)->name, tests, NULL, NULL);
    }
    return failed != 0;
}
