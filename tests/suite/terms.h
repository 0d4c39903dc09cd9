/* Inputs that are hard to sum exactly. Floats of either size are held in doubles. */
#ifndef SUITE_TERMS_H
#define SUITE_TERMS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct term {
    double x, y; /* the second is 1 in a sum */
};

struct term_kind {
    size_t size;
    bool is_dot;
};

/* A sum whose result has been worked out by hand. Terms that are left out are 0. */
enum { KNOWN_TERMS = 5 };

struct known_sum {
    struct term_kind kind;
    struct term terms[KNOWN_TERMS];
    double result;
};

extern const struct known_sum known_sums[];
extern const size_t known_sum_count;

/* A number below `limit`, from a generator that any seed starts. */
uint64_t terms_random(uint64_t *state, uint64_t limit);

/* Terms of some spread and some manner. They may cancel, overflow, underflow, tie or not be finite. */
void terms_draw(struct term *terms, size_t count, struct term_kind kind, uint64_t *state);

void terms_shuffle(struct term *terms, size_t count, uint64_t *state);

/* Write element `index` of an array of floats of `size` bytes, or read its bits. */
void terms_store(void *floats, size_t index, size_t size, double value);
uint64_t terms_load(const void *floats, size_t index, size_t size);

/* The bits of the right result. */
uint64_t terms_sum(const struct term *terms, size_t count, size_t size);

#endif
