/* What an exact sum must give, in GMP's rational arithmetic. Floats of either size are held in doubles. */
#ifndef SUITE_RATIONAL_H
#define SUITE_RATIONAL_H

#include <gmp.h>
#include <stdbool.h>
#include <stdint.h>

struct rational {
    mpq_t finite, term, factor;
    double others; /* the sum of the terms that are not finite */
};

void rational_open(struct rational *sum);

/* Add x * y, `times` times. */
void rational_add(struct rational *sum, double x, double y, uint64_t times);

/* Close it, and return the bits of the nearest float of `size` bytes. */
uint64_t rational_round(struct rational *sum, size_t size);

#endif
