/*
 * The layout of an exact sum, which is the same on the CPU, on the GPU and on the wire.
 *
 * A sum is a fixed-point number that spans every term, with 64 more bits on top. It has signed digits in base 2^32,
 * least first, each in an int64_t. The spare bits let digits be added with no carry, so an all-reduce of integers adds
 * two sums. One more word follows: its low half counts +infinity and its high half -infinity, and a NaN counts as
 * both. Only whether a count is zero matters, so those who add to it keep it small.
 */
#ifndef GC_REDUCE_EXACT_FORM_H
#define GC_REDUCE_EXACT_FORM_H

/* X(ID, name): what is summed. A complex number is two terms, for two sums. */
#define GC_EXACT_FORMS(X) X(SUM32, sum32) X(SUM64, sum64) X(DOT32, dot32) X(DOT64, dot64)

#define X(ID, name) GC_##ID,
enum gc_exact_form { GC_EXACT_FORMS(X) GC_EXACT_FORM_COUNT };
#undef X

#define GC_EXACT_BYTES(form) ((form) == GC_SUM64 || (form) == GC_DOT64 ? 8 : 4) /* of a float */
#define GC_EXACT_FACTORS(form) ((form) >= GC_DOT32 ? 2 : 1)
#define GC_EXACT_PRECISION(form) (GC_EXACT_BYTES(form) == 8 ? 53 : 24)
#define GC_EXACT_BIAS(form) (GC_EXACT_BYTES(form) == 8 ? 1023 : 127)

/* A term is below 2^this, in the sum's unit. */
#define GC_EXACT_TERM_BITS(form) (GC_EXACT_FACTORS(form) * (2 * GC_EXACT_BIAS(form) + GC_EXACT_PRECISION(form)))
#define GC_EXACT_DIGITS(form) ((GC_EXACT_TERM_BITS(form) + 64 + 31) / 32)
#define GC_EXACT_WORDS(form) (GC_EXACT_DIGITS(form) + 1)

/* The unit is 2 to this power. So a float's last place lies at the bit that its exponent field names. */
#define GC_EXACT_UNIT(form) (-GC_EXACT_FACTORS(form) * (GC_EXACT_BIAS(form) + GC_EXACT_PRECISION(form) - 1))

#endif
