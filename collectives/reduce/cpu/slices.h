/*
 * Adds a block of terms to an exact sum in float64 vectors, if their exponents are close enough together.
 *
 * The bits that the terms can have are cut into slices, from the lowest. Each slice has a total that starts at
 * 1.5 * 2^52 times the slice's last place, and never leaves that binade. So adding a term to the highest total rounds
 * it to that place, and what the total has gained is known exactly. The rest of the term goes on to the next slice, and
 * the lowest needs no rounding. In the end, each total's bits less those of its start are an integer for the sum.
 */
#ifndef GC_CPU_SLICES_H
#define GC_CPU_SLICES_H

#include "collectives/reduce/cpu/exact.h"
#include "collectives/reduce/cpu/vector.h"

enum {
    DOUBLES = VECTOR_BYTES / sizeof(double),
    SLICE_BITS = 52 - __builtin_ctz(GC_EXACT_BLOCK / DOUBLES), /* leaves a lane room for its share of a block */
    SLICES_MAX = 8, /* beyond this, each term goes to its own digits faster */
};

INLINE uint64_t start_of(int form, int position)
{
    return (uint64_t)(position + GC_EXACT_UNIT(form) + 52 + 1023) << 52 | UINT64_C(1) << 51;
}

INLINE void start_totals(int form, int slices, vec_f64 *totals, int position)
{
#pragma GCC unroll SLICES_MAX
    for (int i = 0; i < slices; i++)
        totals[i] = (vec_f64)((vec){0} + start_of(form, position + i * SLICE_BITS));
}

INLINE void add_to_totals(int slices, vec_f64 *totals, vec_f64 terms)
{
#pragma GCC unroll SLICES_MAX
    for (int i = slices - 1; i > 0; i--) {
        const vec_f64 total = totals[i] + terms;

        /* Many processors have separate units for this and for additions. */
        terms = multiply_add(totals[i] - total, (vec_f64){0} + 1, terms);
        totals[i] = total;
    }
    totals[0] += terms;
}

/* Even lanes hold the first part, and odd lanes the last. */
INLINE void end_totals(int form, int slices, const vec_f64 *totals, int position, int64_t *sums, int parts)
{
#pragma GCC unroll SLICES_MAX
    for (int i = 0; i < slices; i++, position += SLICE_BITS) {
        const vec gains = (vec)totals[i] - start_of(form, position);
        int64_t even = 0, odd = 0;

        for (int lane = 0; lane < DOUBLES; lane += 2) {
            even += (int64_t)gains[lane];
            odd += (int64_t)gains[lane + 1];
        }
        gc_exact_add(sums, even, (uint32_t)position);
        gc_exact_add(sums + (parts - 1) * GC_EXACT_WORDS(form), odd, (uint32_t)position);
    }
}

INLINE vec_f64 load_doubles(int form, const char *floats, size_t index)
{
    const char *from = floats + index * GC_EXACT_BYTES(form);

    return GC_EXACT_BYTES(form) == 8 ? (vec_f64)load(from) : load_widened(from);
}

/* A product of float32 is exact in float64. One of float64 leaves an error, which has slices of its own. */
INLINE void add_in_slices(int form, int slices, int64_t *sums, struct gc_exact_terms block, int lowest)
{
    const int position = form == GC_DOT64 ? lowest + 52 : lowest;
    vec_f64 totals[SLICES_MAX], errors[SLICES_MAX];

    start_totals(form, slices, totals, position);
    start_totals(form, slices, errors, lowest);
    for (size_t line = 0; line < block.count; line += 8) {
        gc_exact_prefetch(&block, form, line);
#pragma GCC unroll 4
        for (size_t i = 0; i < 8; i += DOUBLES) {
            const vec_f64 x = load_doubles(form, block.x, line + i), y = load_doubles(form, block.y, line + i);

            add_to_totals(slices, totals, GC_EXACT_FACTORS(form) == 2 ? x * y : x);
            if (form == GC_DOT64)
                add_to_totals(slices, errors, multiply_add(x, y, -(x * y)));
        }
    }
    end_totals(form, slices, totals, position, sums, block.parts);
    if (form == GC_DOT64)
        end_totals(form, slices, errors, lowest, sums, block.parts);
}

#endif
