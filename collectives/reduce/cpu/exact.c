/* Terms go into a sum a block at a time: in vectors where exact_blocks.h takes the block, and otherwise one by one. */
#include "collectives/reduce/cpu/exact.h"

#include <string.h>

#include "collectives/reduce/cpu/float_mode.h"
#include "collectives/reduce/cpu/isa.h"

#define INLINE static inline __attribute__((always_inline))
#define leading_zeros __builtin_clz
#include "collectives/reduce/exact.h"

enum { ADDITIONS_MAX = 2047 }; /* to a digit, between two carries */

INLINE uint64_t load_float(int form, const char *floats, size_t index)
{
    uint32_t narrow;
    uint64_t wide;

    if (GC_EXACT_BYTES(form) == sizeof wide) {
        memcpy(&wide, floats + index * sizeof wide, sizeof wide);
        return wide;
    }
    memcpy(&narrow, floats + index * sizeof narrow, sizeof narrow);
    return narrow;
}

INLINE void add_term(int64_t *sum, struct term term)
{
    const int64_t sign = -(int64_t)term.is_negative;

    gc_exact_add(sum, ((int64_t)term.significand ^ sign) - sign, term.position);
}

INLINE void add_element(int form, int64_t *sum, const struct gc_exact_terms *terms, size_t index)
{
    const bool is_dot = GC_EXACT_FACTORS(form) == 2;
    const uint64_t x = load_float(form, terms->x, index), y = is_dot ? load_float(form, terms->y, index) : 1;

    if (__builtin_expect(!is_finite(form, x) || !is_finite(form, y), 0)) {
        sum[GC_EXACT_DIGITS(form)] |= (int64_t)infinities_of(form, x, y);
        return;
    }
    add_term(sum, is_dot ? product_of(term_of(form, x), term_of(form, y), false) : term_of(form, x));
    if (form == GC_DOT64)
        add_term(sum, product_of(term_of(form, x), term_of(form, y), true));
}

INLINE void add_one_by_one(int form, int64_t *sums, struct gc_exact_terms terms)
{
    int64_t *odd = sums + (terms.parts - 1) * GC_EXACT_WORDS(form);
    size_t i = 0;

    for (; i + 2 <= terms.count; i += 2) {
        gc_exact_prefetch(&terms, form, i);
        add_element(form, sums, &terms, i);
        add_element(form, odd, &terms, i + 1);
    }
    if (i < terms.count)
        add_element(form, sums, &terms, i);
}

INLINE void carry(int form, int64_t *sums, int parts)
{
    for (int64_t *sum = sums; sum < sums + parts * GC_EXACT_WORDS(form); sum += GC_EXACT_WORDS(form)) {
        for (int i = GC_EXACT_DIGITS(form) - 1; i > 0; i--)
            sum[i] = carry_into(sum[i], sum[i - 1]);
        sum[0] = carry_into(sum[0], 0);
    }
}

INLINE void accumulate(int form, int64_t *sums, struct gc_exact_terms terms)
{
    gc_exact_block_fn *const add_block = gc_isa->add_block[form];
    struct gc_exact_terms block = terms;
    size_t additions = 0, added;

    memset(sums, 0, (size_t)terms.parts * GC_EXACT_WORDS(form) * sizeof *sums);
    for (size_t left = terms.count; left > 0; left -= block.count) {
        block.x = terms.x + (terms.count - left) * GC_EXACT_BYTES(form);
        block.y = terms.y + (terms.count - left) * GC_EXACT_BYTES(form);
        block.count = left > GC_EXACT_BLOCK  ? GC_EXACT_BLOCK
                      : left < GC_EXACT_STEP ? left
                                             : left - left % GC_EXACT_STEP;
        if (additions + GC_EXACT_BLOCK > ADDITIONS_MAX) {
            carry(form, sums, terms.parts);
            additions = 0;
        }
        added = add_block && block.count >= GC_EXACT_STEP ? add_block(sums, &block) : 0;
        if (!added)
            add_one_by_one(form, sums, block);
        additions += added ? added : block.count;
    }
    carry(form, sums, terms.parts);
}

void gc_exact_accumulate(int64_t *sums, struct gc_exact_terms terms)
{
    const uint64_t mode = gc_float_mode();

    if (!gc_float_mode_is_ieee(mode))
        gc_set_float_mode(GC_FLOAT_MODE_IEEE);
#define X(ID, name)            \
    if (terms.form == GC_##ID) \
        accumulate(GC_##ID, sums, terms);
    GC_EXACT_FORMS(X)
#undef X
    if (gc_float_mode() != mode) /* on x86, that also takes back the flags that slicing raises */
        gc_set_float_mode(mode);
}

void gc_exact_round(void *results, const int64_t *sums, size_t count, enum gc_exact_form form)
{
    for (size_t i = 0; i < count; i++) {
        const uint64_t wide = round_sum(form, sums + i * GC_EXACT_WORDS(form));
        const uint32_t narrow = (uint32_t)wide;

        if (GC_EXACT_BYTES(form) == sizeof wide)
            memcpy((char *)results + i * sizeof wide, &wide, sizeof wide);
        else
            memcpy((char *)results + i * sizeof narrow, &narrow, sizeof narrow);
    }
}
