#include "tests/suite/terms.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "tests/suite/rational.h"

/* clang-format off */
#define SUM(size, result, a, b, c, d, e) {{size, false}, {{a, 1}, {b, 1}, {c, 1}, {d, 1}, {e, 1}}, result}
#define DOT(size, result, ...) {{size, true}, {__VA_ARGS__}, result}
#define TINY DBL_TRUE_MIN

const struct known_sum known_sums[] = {
    SUM(8, 1, 1e300, 1, -1e300, 0, 0),
    SUM(8, 0.0, -0.0, -0.0, -0.0, -0.0, -0.0),
    SUM(8, 0.0, -3, 1, 2, 0, 0),
    /* Ties, and what lies just beside one. */
    SUM(8, 1, 1, 0x1p-53, 0, 0, 0),
    SUM(8, 1 + 0x1p-52, 1, 0x1p-53, TINY, 0, 0),
    SUM(8, 1 + 0x1p-51, 1, 0x1p-52, 0x1p-53, 0, 0),
    SUM(8, -1 - 0x1p-52, -1, -0x1p-52, -0x1p-53, TINY, 0),
    SUM(8, 1, 1, -0x1p-54, 0, 0, 0),
    SUM(8, 1 - 0x1p-53, 1, -0x1p-54, -TINY, 0, 0),
    /* Rounding to float64 first would make a tie of this. */
    SUM(4, 1 + 0x1p-23, 1, 0x1p-24, 0x1p-149, 0, 0),
    /* The ends of the range. */
    SUM(8, DBL_MAX, DBL_MAX, DBL_MAX, DBL_MAX, -DBL_MAX, -DBL_MAX),
    SUM(8, INFINITY, DBL_MAX, 0x1p970, 0, 0, 0),
    SUM(8, DBL_MAX, DBL_MAX, 0x1p970, -TINY, 0, 0),
    SUM(4, -INFINITY, -FLT_MAX, -0x1p103, 0, 0, 0),
    SUM(4, -FLT_MAX, -FLT_MAX, -0x1p103, 0x1p-149, 0, 0),
    SUM(8, DBL_MIN - TINY, DBL_MIN, -TINY, 0, 0, 0),
    SUM(8, -3 * TINY, -TINY, DBL_MAX, -TINY, -DBL_MAX, -TINY),
    SUM(4, 0x1p-126, 0x1p-127, 0x1p-128, 0x1p-128, 0, 0),
    SUM(8, -INFINITY, DBL_MAX, DBL_MAX, -INFINITY, 0, -INFINITY),
    SUM(8, NAN, INFINITY, 1, -INFINITY, 0, 0),
    SUM(4, NAN, 1, -NAN, 0, 0, 0),
    DOT(8, 0x1p-104, {1 + 0x1p-52, 1 + 0x1p-52}, {-1, 1 + 0x1p-51}),
    DOT(8, 6, {DBL_MAX, DBL_MAX}, {2, 3}, {-DBL_MAX, DBL_MAX}),
    DOT(4, 6, {FLT_MAX, FLT_MAX}, {2, 3}, {-FLT_MAX, FLT_MAX}),
    DOT(8, -INFINITY, {-0x1p512, 0x1p512}),
    DOT(8, TINY, {TINY, 0.25}, {TINY, 0.25}, {TINY, TINY}),
    DOT(8, 0.0, {TINY, 0.25}, {TINY, 0.25}),
    DOT(8, -0.0, {-TINY, TINY}),
    DOT(8, 2 * TINY, {TINY, 1.5}),
    DOT(4, 0x1p-149, {0x1p-149, 0.5}, {0x1p-149, 0x1p-149}),
    DOT(8, 0x1p-50, {TINY, 0x1p1023}, {0x1p1023, TINY}),
    DOT(8, NAN, {1, 1}, {INFINITY, 0}),
    DOT(4, NAN, {-0.0, INFINITY}),
    DOT(8, INFINITY, {-INFINITY, -TINY}, {-DBL_MAX, DBL_MAX}),
    DOT(4, NAN, {INFINITY, 2}, {INFINITY, -INFINITY}),
};
/* clang-format on */

const size_t known_sum_count = sizeof known_sums / sizeof *known_sums;

uint64_t terms_random(uint64_t *state, uint64_t limit)
{
    uint64_t mixed = *state += UINT64_C(0x9e3779b97f4a7c15);

    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return (mixed ^ mixed >> 32) % limit;
}

/* How one factor of the terms is drawn. */
struct manner {
    size_t size;
    int digits, least, width; /* of its significand, and of its exponents */
    bool is_positive, is_full, has_zeros;
};

static struct manner draw_manner(size_t size, uint64_t *state)
{
    static const int widths[] = {1, 1, 12, 36, 61, 61, 130, 220, 300, 601, 3000};
    const int least = size == 8 ? -1074 : -149, all = (size == 8 ? 1024 : 128) - least;
    const int precision = size == 8 ? 53 : 24, drawn = widths[terms_random(state, sizeof widths / sizeof *widths)];
    const int width = drawn < all ? drawn : all, room = all - width;
    const int anywhere = (int)terms_random(state, (uint64_t)room + 1);
    const int places[] = {0, room, room / 2, room / 2, anywhere, anywhere / 16, room - anywhere / 16};
    struct manner manner = {size, precision, .width = width};

    manner.least = least + places[terms_random(state, sizeof places / sizeof *places)];
    if (terms_random(state, 4) == 0)
        manner.digits = 1 + (int)terms_random(state, (uint64_t)precision);
    manner.is_positive = terms_random(state, 3) == 0;
    manner.is_full = terms_random(state, 4) == 0;
    manner.has_zeros = terms_random(state, 4) == 0;
    return manner;
}

static double to_size(double value, size_t size)
{
    return size == 8 ? value : (float)value;
}

static double draw_float(const struct manner *manner, uint64_t *state)
{
    const uint64_t one = UINT64_C(1) << (manner->digits - 1);
    const double significand = (double)(one + (manner->is_full ? one - 1 : terms_random(state, one))) / (double)one;
    const double value = ldexp(significand, manner->least + (int)terms_random(state, (uint64_t)manner->width));

    if (manner->has_zeros && terms_random(state, 2))
        return 0;
    return to_size(manner->is_positive || terms_random(state, 2) ? value : -value, manner->size);
}

/* All but the first few terms come to nothing. Those then make a tie, or miss one by the least that they can. */
static void cancel(struct term *terms, size_t count, size_t size, uint64_t *state)
{
    const size_t kept = 4 + count % 2;
    const int exponent = terms->x == 0 ? 0 : ilogb(terms->x);

    for (size_t i = kept; i + 1 < count; i += 2)
        terms[i + 1] = (struct term){-terms[i].x, terms[i].y};
    if (count < kept || terms_random(state, 2))
        return;
    for (size_t i = 0; i < kept; i++)
        terms[i] = (struct term){i ? 0 : terms->x, 1};
    terms[1].x = to_size(ldexp(1, exponent - (size == 8 ? 53 : 24)), size);
    terms[2].x =
        ((double)terms_random(state, 3) - 1) * to_size(ldexp(1, exponent - 60 - (int)terms_random(state, 200)), size);
}

void terms_draw(struct term *terms, size_t count, struct term_kind kind, uint64_t *state)
{
    static const double others[] = {INFINITY, INFINITY, -INFINITY, -INFINITY, NAN};
    const struct manner x = draw_manner(kind.size, state), y = draw_manner(kind.size, state);

    for (size_t i = 0; i < count; i++) {
        terms[i].x = draw_float(&x, state);
        terms[i].y = kind.is_dot ? draw_float(&y, state) : 1;
    }
    if (count > 0 && terms_random(state, 3))
        cancel(terms, count, kind.size, state);
    for (uint64_t odds = 12; count > 0 && terms_random(state, odds) == 0; odds = 2) {
        struct term *term = &terms[terms_random(state, count)];

        *(kind.is_dot && terms_random(state, 2) ? &term->y : &term->x) = others[terms_random(state, 5)];
    }
}

void terms_shuffle(struct term *terms, size_t count, uint64_t *state)
{
    for (size_t left = count; left > 1; left--) {
        const size_t other = terms_random(state, left);
        const struct term term = terms[other];

        terms[other] = terms[left - 1];
        terms[left - 1] = term;
    }
}

void terms_store(void *floats, size_t index, size_t size, double value)
{
    const float narrow = (float)value;

    memcpy((char *)floats + index * size, size == sizeof value ? (const void *)&value : &narrow, size);
}

uint64_t terms_load(const void *floats, size_t index, size_t size)
{
    uint64_t bits = 0;

    memcpy(&bits, (const char *)floats + index * size, size);
    return bits;
}

uint64_t terms_sum(const struct term *terms, size_t count, size_t size)
{
    struct rational sum;

    rational_open(&sum);
    for (size_t i = 0; i < count; i++)
        rational_add(&sum, terms[i].x, terms[i].y, 1);
    return rational_round(&sum, size);
}
