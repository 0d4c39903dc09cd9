/* Exact sums on the CPU: the work before their all-reduce, and after it. */
#ifndef GC_CPU_EXACT_H
#define GC_CPU_EXACT_H

#include <stddef.h>
#include <stdint.h>

#include "collectives/reduce/exact_form.h"

/* `count` floats of `x`, or their products with those of `y`. With two `parts`, they go to two sums in turn. */
struct gc_exact_terms {
    const char *x, *y; /* a sum has `x` for both */
    size_t count;
    enum gc_exact_form form;
    int parts;
};

/* Write the sum of each part, one after the other. */
void gc_exact_accumulate(int64_t *sums, struct gc_exact_terms terms);

/* Round each of `count` sums to a float. */
void gc_exact_round(void *results, const int64_t *sums, size_t count, enum gc_exact_form form);

enum {
    GC_EXACT_BLOCK = 1024, /* terms that are taken at a time, and stay in the first cache */
    GC_EXACT_STEP = 16,    /* floats in the widest vector */
};

/*
 * Add a block whose count is a multiple of the step, in IEEE's default mode. Returns how many times gc_exact_add()
 * would have had to add as much to a digit; or 0, having added nothing, if the block's exponents do not suit it.
 */
typedef size_t gc_exact_block_fn(int64_t *sums, const struct gc_exact_terms *block);

/* A block is read twice. Its second pass fetches the next, or memory would stand idle meanwhile. */
static inline void gc_exact_prefetch(const struct gc_exact_terms *block, int form, size_t index)
{
    const size_t ahead = (index + GC_EXACT_BLOCK) * GC_EXACT_BYTES(form);

    /* NOLINTBEGIN(performance-no-int-to-ptr): these may lie past the end, where no pointer may */
    __builtin_prefetch((const void *)((uintptr_t)block->x + ahead));
    if (GC_EXACT_FACTORS(form) == 2)
        __builtin_prefetch((const void *)((uintptr_t)block->y + ahead));
    /* NOLINTEND(performance-no-int-to-ptr) */
}

/* Add significand * 2^position, which is below 2^53 in size. That adds less than 2^52 to any digit. */
static inline void gc_exact_add(int64_t *sum, int64_t significand, uint32_t position)
{
    const uint32_t shift = position % 32;

    sum[position / 32] += (uint32_t)significand << shift;
    sum[position / 32 + 1] += significand >> (32 - shift);
}

#endif
