/* Element types and operations, under nccl-tests' names, with what NCCL calls them. */
#ifndef BENCH_COMMON_TYPES_H
#define BENCH_COMMON_TYPES_H

#include <stdbool.h>

#include "gpucoll.h"

enum { BENCH_TYPES = 12, BENCH_OPS = 5, BENCH_NCCL_LACKS = -1 };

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
};

extern const struct bench_type bench_types[BENCH_TYPES];
extern const struct bench_op bench_ops[BENCH_OPS];

#endif
