/* The inputs of every rank, and what a reduction of them may give. Plain scalar code that needs no other rank. */
#ifndef SUITE_ORACLE_H
#define SUITE_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#include <gpucoll.h>

/* Inputs repeat after this many elements. It is prime, so a chunk in the wrong place still shows. */
enum { PERIOD = 1021, TYPE_COUNT = GPUCOLL_FLOAT64 + 1, OP_COUNT = GPUCOLL_AVG + 1 };

enum flavour {
    ROUGH,    /* every bit is used, so floats round and integers wrap */
    WHOLE,    /* small whole numbers, whose sums are exact in any order */
    EXTREMES, /* limits, NaN, infinities, both zeros and subnormals */
};

enum rounding {
    IN_RANK_ORDER, /* one right answer */
    ONCE,          /* any order, in float32 or wider */
    AT_EVERY_STEP, /* any order, in the element's own type */
};

struct problem {
    gpucoll_type_t type;
    gpucoll_op_t op;
    enum flavour flavour;
    enum rounding rounding;
    int ranks;
    uint64_t seed;
};

/* One period of a result. A float that differs from `bytes` is still right from `least` to `most`. */
struct answer {
    gpucoll_type_t type;
    unsigned char bytes[PERIOD * 8];
    double least[PERIOD], most[PERIOD];
};

const char *type_name(gpucoll_type_t type);
const char *op_name(gpucoll_op_t op);
size_t size_of(gpucoll_type_t type);
bool is_float(gpucoll_type_t type);
uint64_t scramble(uint64_t value);
uint64_t element_bits(gpucoll_type_t type, const void *array, size_t index);

void oracle_input(const struct problem *problem, int rank, void *to, size_t count);
/* The first `count` elements of a copy of the input of `rank`, and of a reduction over all ranks. */
void oracle_copy(const struct problem *problem, int rank, size_t count, struct answer *answer);
void oracle_reduce(const struct problem *problem, size_t count, struct answer *answer);
/* The index of the first wrong element, or `count`. Element 0 of `seen` is element `first` of the result. */
size_t oracle_judge(const struct answer *answer, size_t first, const void *seen, size_t count);

#endif
