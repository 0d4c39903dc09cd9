/* The vector loops of exact sums. A first pass over a block finds its exponents, and those choose how it is added. */
#ifndef GC_CPU_EXACT_BLOCKS_H
#define GC_CPU_EXACT_BLOCKS_H

#include <stdatomic.h>

#include "collectives/reduce/cpu/slices.h"

enum {
    /* The exponents within which float64 does a block's arithmetic with no overflow, and with no slow subnormal. */
    PLACE_MIN = -1022,
    PLACE_MAX = 1023 - 52,
    BATCH = 4 * GC_EXACT_STEP,
};

/* The least and the greatest exponent field, with zeros left out. The least may be one too low. */
struct exponents {
    int least, most;
};

/* Of a float64 only the high word counts. Taking one from a zero makes it the greatest. */
INLINE struct exponents scan_exponents(int form, const char *floats, size_t count)
{
    const bool is_wide = GC_EXACT_BYTES(form) == 8;
    const size_t bytes = count * GC_EXACT_BYTES(form);
    const int shift = is_wide ? 21 : 24;
    vec_u32 lows = ~(vec_u32){0}, highs = {0};
    uint32_t least = UINT32_MAX, most = 0;

#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {
        const vec bits = load(floats + at);
        const vec_u32 size = is_wide ? (vec_u32)(bits + bits) : (vec_u32)bits + (vec_u32)bits;

        highs = max_words(highs, size);
        lows = min_words(lows, is_wide ? (vec_u32)((vec)size - 1) : size - 1);
    }
    for (int lane = is_wide; lane < 2 * DOUBLES; lane += 1 + is_wide) {
        least = lows[lane] < least ? lows[lane] : least;
        most = highs[lane] > most ? highs[lane] : most;
    }
    return (struct exponents){(int)(least >> shift), (int)(most >> shift)};
}

/* The terms of a block are multiples of 2^lowest in the sum's unit, and are below 2^highest. */
struct span {
    int lowest, highest;
    bool is_finite, has_subnormal;
};

INLINE void multiply_span(int form, struct span *span, const char *floats, size_t count)
{
    struct exponents exponents = scan_exponents(form, floats, count);

    if (exponents.least > exponents.most) /* all are zero */
        exponents = (struct exponents){GC_EXACT_BIAS(form), GC_EXACT_BIAS(form)};
    span->lowest += exponents.least ? exponents.least : 1;
    span->highest += (exponents.most ? exponents.most : 1) + GC_EXACT_PRECISION(form);
    span->is_finite &= exponents.most <= 2 * GC_EXACT_BIAS(form);
    span->has_subnormal |= exponents.least == 0;
}

/* What some terms add to a digit, and to the next one. */
struct batch {
    int64_t digit[BATCH], low[BATCH], high[BATCH];
};

/* As gc_exact_add() cuts a term. */
INLINE void cut_terms(int form, struct batch *batch, size_t index, vec_f64 terms)
{
    const uint64_t one = UINT64_C(1) << 52;
    const vec bits = (vec)terms, exponent = bits << 1 >> 53, is_subnormal = (vec)(exponent == 0), sign = -(bits >> 63);
    const vec significand = (bits & (one - 1)) | (one & ~is_subnormal);
    const vec position = exponent - is_subnormal + (GC_EXACT_UNIT(GC_SUM64) - GC_EXACT_UNIT(form)),
              shift = position & 31;

    store((char *)&batch->digit[index], position >> 5);
    store((char *)&batch->low[index], ((significand << shift & UINT32_MAX) ^ sign) - sign);
    store((char *)&batch->high[index], (significand >> (32 - shift) ^ sign) - sign);
}

INLINE void add_cut_term(int64_t *sum, const struct batch *batch, size_t index)
{
    int64_t *digits = sum + batch->digit[index];

    digits[0] += batch->low[index];
    /* Joined into a vector, the two would overlap earlier stores in part, and wait for those to end. */
    atomic_signal_fence(memory_order_seq_cst);
    digits[1] += batch->high[index];
}

INLINE void add_batch(const struct batch *batch, size_t count, int64_t *even, int64_t *odd)
{
#pragma GCC unroll 2
    for (size_t i = 0; i < count; i += 2) {
        add_cut_term(even, batch, i);
        add_cut_term(odd, batch, i + 1);
    }
}

/* For float64 of any spread. */
INLINE void add_to_digits(int form, int64_t *sums, struct gc_exact_terms block)
{
    int64_t *odd = sums + (block.parts - 1) * GC_EXACT_WORDS(form);

    for (size_t done = 0; done < block.count; done += BATCH) {
        const size_t count = block.count - done < BATCH ? block.count - done : BATCH;
        struct batch terms, errors;

        for (size_t i = 0; i < count; i += DOUBLES) {
            const vec_f64 x = load_doubles(form, block.x, done + i), y = load_doubles(form, block.y, done + i);

            gc_exact_prefetch(&block, form, done + i);
            cut_terms(form, &terms, i, form == GC_DOT64 ? x * y : x);
            if (form == GC_DOT64)
                cut_terms(form, &errors, i, multiply_add(x, y, -(x * y)));
        }
        add_batch(&terms, count, sums, odd);
        if (form == GC_DOT64)
            add_batch(&errors, count, sums, odd);
    }
}

/* Each number of slices gets a loop of its own, which keeps its totals in registers. */
INLINE void add_in_few_slices(int form, int slices, int64_t *sums, const struct gc_exact_terms *block, int lowest)
{
    _Static_assert(SLICES_MAX == 8, "each number needs a case");
    /* clang-format off */
    switch (slices) {
    case 1: add_in_slices(form, 1, sums, *block, lowest); break;
    case 2: add_in_slices(form, 2, sums, *block, lowest); break;
    case 3: add_in_slices(form, 3, sums, *block, lowest); break;
    case 4: add_in_slices(form, 4, sums, *block, lowest); break;
    case 5: add_in_slices(form, 5, sums, *block, lowest); break;
    case 6: add_in_slices(form, 6, sums, *block, lowest); break;
    case 7: add_in_slices(form, 7, sums, *block, lowest); break;
    default: add_in_slices(form, 8, sums, *block, lowest);
    }
    /* clang-format on */
}

INLINE size_t add_block(int form, int64_t *sums, const struct gc_exact_terms *block)
{
    struct span span = {.is_finite = true};
    bool suits_floats;
    int slices;

    multiply_span(form, &span, block->x, block->count);
    if (GC_EXACT_FACTORS(form) == 2)
        multiply_span(form, &span, block->y, block->count);
    /* A rounded product has its last place 52 bits above the exact one's, unless a factor is subnormal. */
    suits_floats = span.lowest + GC_EXACT_UNIT(form) >= PLACE_MIN && span.highest + GC_EXACT_UNIT(form) <= PLACE_MAX &&
                   !(form == GC_DOT64 && span.has_subnormal);
    if (!span.is_finite || (form == GC_DOT64 && !suits_floats))
        return 0;
    /* The highest slice holds a bit less, since the others take only what rounding has left. */
    slices = (span.highest - span.lowest - (form == GC_DOT64 ? 52 : 0)) / SLICE_BITS + 1;
    if (suits_floats && slices <= SLICES_MAX) {
        add_in_few_slices(form, slices, sums, block, span.lowest);
        return 4 * (size_t)slices;
    }
    if (GC_EXACT_BYTES(form) == 4)
        return 0;
    add_to_digits(form, sums, *block);
    return block->count;
}

#define X(ID, name)                                                                          \
    TARGET static size_t add_block_##name(int64_t *sums, const struct gc_exact_terms *block) \
    {                                                                                        \
        return add_block(GC_##ID, sums, block);                                              \
    }
GC_EXACT_FORMS(X)
#undef X

#endif
