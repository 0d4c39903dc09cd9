/* CUB's plain sums. They need the CUDA toolkit to build, so they are a module of their own. */
#ifndef BENCH_IMPLEMENTATIONS_CUB_H
#define BENCH_IMPLEMENTATIONS_CUB_H

#include <stddef.h>

struct CUstream_st;

struct bench_cub_call {
    const void *x, *y;  /* the second is NULL for a sum */
    size_t count, size; /* of floats or doubles */
    void *result, *scratch;
    size_t scratch_bytes;
    struct CUstream_st *stream;
};

/* The module's bench_cub_sum(). It returns NULL, or CUDA's reason for failing. */
typedef const char *bench_cub_fn(const struct bench_cub_call *call);

#endif
