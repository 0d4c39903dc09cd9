#include "tests/suite/rational.h"

#include <math.h>
#include <string.h>

void rational_open(struct rational *sum)
{
    mpq_inits(sum->finite, sum->term, sum->factor, NULL);
    sum->others = 0;
}

void rational_add(struct rational *sum, double x, double y, uint64_t times)
{
    if (!isfinite(x) || !isfinite(y)) {
        sum->others += x * y;
        return;
    }
    mpq_set_d(sum->term, x);
    mpq_set_d(sum->factor, y);
    mpq_mul(sum->term, sum->term, sum->factor);
    mpq_set_ui(sum->factor, times, 1);
    mpq_mul(sum->term, sum->term, sum->factor);
    mpq_add(sum->finite, sum->finite, sum->term);
}

static uint64_t bits_of(double value, size_t size)
{
    const float narrow = (float)value;
    uint64_t bits = 0;

    memcpy(&bits, size == sizeof value ? (const void *)&value : &narrow, size);
    return bits;
}

/* Infinity stands where the next finite float would. */
static void set_bits(mpq_t number, uint64_t bits, size_t size)
{
    double wide;
    float narrow;

    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &bits, sizeof narrow);
    if (bits != bits_of(INFINITY, size)) {
        mpq_set_d(number, size == sizeof wide ? wide : narrow);
        return;
    }
    mpq_set_ui(number, 1, 1);
    mpq_mul_2exp(number, number, size == sizeof wide ? 1024 : 128);
}

/* Positive floats are in the order of their bits, so this searches those for the two that the sum lies between. */
static uint64_t nearest(struct rational *sum, size_t size)
{
    uint64_t below = 0, above = bits_of(INFINITY, size);
    int side;

    mpq_abs(sum->finite, sum->finite);
    while (above - below > 1) {
        const uint64_t middle = below + (above - below) / 2;

        set_bits(sum->term, middle, size);
        *(mpq_cmp(sum->term, sum->finite) <= 0 ? &below : &above) = middle;
    }
    set_bits(sum->term, below, size);
    set_bits(sum->factor, above, size);
    mpq_add(sum->term, sum->term, sum->factor);
    mpq_div_2exp(sum->term, sum->term, 1);
    side = mpq_cmp(sum->finite, sum->term);
    return side < 0 || (side == 0 && below % 2 == 0) ? below : above;
}

uint64_t rational_round(struct rational *sum, size_t size)
{
    const uint64_t sign = mpq_sgn(sum->finite) < 0 ? bits_of(-0.0, size) : 0;
    const uint64_t bits =
        sum->others == 0 ? sign | nearest(sum, size) : bits_of(isnan(sum->others) ? NAN : sum->others, size);

    mpq_clears(sum->finite, sum->term, sum->factor, NULL);
    return bits;
}
