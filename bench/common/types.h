/* Element types and operations, under nccl-tests' names, with what NCCL calls them. */
#ifndef BENCH_COMMON_TYPES_H
#define BENCH_COMMON_TYPES_H

#include <stdbool.h>

#include "gpucoll.h"

/* The first BENCH_TYPES and BENCH_OPS are what `all` means to gpucoll-bench, and what gpucoll-tune draws from. */
enum { BENCH_TYPES = 12, BENCH_NAMED_TYPES = 14, BENCH_OPS = 5, BENCH_NAMED_OPS = 6, BENCH_NCCL_LACKS = -1 };

struct bench_type {
    const char *name;
    const char *alias; /* gpucoll's name, where that differs */
    size_t size;
    int digits; /* the bits of a value, less the sign; of a float's significand, with the hidden one */
    bool is_float;
    bool is_signed;
    gpucoll_type_t id;
    int nccl;
};

struct bench_op {
    const char *name;
    gpucoll_op_t id;
    int nccl;
    bool premultiplies; /* each rank's input is first multiplied by its bench_factor() */
};

extern const struct bench_type bench_types[BENCH_NAMED_TYPES];
extern const struct bench_op bench_ops[BENCH_NAMED_OPS];

static inline bool bench_has_exact_sum(const struct bench_type *type)
{
    return type->id == GPUCOLL_FLOAT32 || type->id == GPUCOLL_FLOAT64;
}

/* 1 or 2, as in nccl-tests. */
int bench_factor(int rank);

#endif
