/* The inputs of every rank, and what a reduction of them may give. Plain scalar code that needs no other rank. */
#ifndef SUITE_ORACLE_H
#define SUITE_ORACLE_H

#include <stdbool.h>
#include <stdint.h>

#include <gpucoll.h>

/* Inputs repeat after this many elements. It is prime, so a chunk in the wrong place still shows. */
enum { PERIOD = 1021 };
enum { TYPE_COUNT = GPUCOLL_INT64_INDEX + 1, OP_COUNT = GPUCOLL_MAXLOC + 1, ELEMENT_TEXT = 40 };

enum flavour {
    ROUGH,      /* every bit is used, so floats round and integers wrap */
    WHOLE,      /* small whole numbers, whose sums are exact in any order */
    EXTREMES,   /* limits, NaN, infinities, both zeros and subnormals */
    NEAR_LIMIT, /* float16 whose partial sums overflow it, and are exact in float32, while the result fits */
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

/* One period of a result. A float that differs from `bytes` is still right from `least` to `most`, part by part. */
struct answer {
    gpucoll_type_t type;
    unsigned char bytes[PERIOD * 16];
    double least[PERIOD * 2], most[PERIOD * 2];
};

const char *type_name(gpucoll_type_t type);
const char *op_name(gpucoll_op_t op);
size_t size_of(gpucoll_type_t type);
bool is_float(gpucoll_type_t type);
/* A complex number, or a value with an index, has two parts of this type's size. Any other is its own part. */
gpucoll_type_t part_type(gpucoll_type_t type);
bool has_meaning(gpucoll_type_t type, gpucoll_op_t op);
bool depends_on_order(gpucoll_type_t type, gpucoll_op_t op);
uint64_t scramble(uint64_t value);
const char *element_text(gpucoll_type_t type, const void *array, size_t index, char text[ELEMENT_TEXT]);

void oracle_input(const struct problem *problem, int rank, void *to, size_t count);
/* The first `count` elements of a copy of the input of `rank`, and of a reduction over the first `terms` ranks. */
void oracle_copy(const struct problem *problem, int rank, size_t count, struct answer *answer);
void oracle_reduce(const struct problem *problem, int terms, size_t count, struct answer *answer);
/* The index of the first wrong element, or `count`. Element 0 of `seen` is element `first` of the result. */
size_t oracle_judge(const struct answer *answer, size_t first, const void *seen, size_t count);

#endif
