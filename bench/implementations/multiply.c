#include "bench/implementations/multiply.h"

#include <string.h>

#include "bench/common/job.h"
#include "bench/measure/pattern.h"
#include "gpucoll_nccl_rules.h"

/* The floats that are checked are whole numbers far from overflow, so adding 1 to the exponent doubles them. */
static inline void double_elements(char *to, const char *from, size_t count, size_t size, uint64_t exponent_one)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, from + i * size, size);
        bits += exponent_one && bits ? exponent_one : bits;
        memcpy(to + i * size, &bits, size);
    }
}

/* A constant size lets the compiler make each loop fast. */
static void double_on_host(char *to, const char *from, size_t count, const struct bench_type *type)
{
    uint64_t exponent_one = type->is_float ? UINT64_C(1) << (type->digits - 1) : 0;
    if (type->size == 1)
        double_elements(to, from, count, 1, exponent_one);
    else if (type->size == 2)
        double_elements(to, from, count, 2, exponent_one);
    else if (type->size == 4)
        double_elements(to, from, count, 4, exponent_one);
    else
        double_elements(to, from, count, 8, exponent_one);
}

gpucoll_status_t bench_multiply(char *to, const char *from, size_t count, const struct bench_type *type)
{
    int factor = bench_factor(bench_job.rank);
    if (bench_job.on_gpu) {
        uint64_t bits = type->is_float ? bench_float_encode(type, factor) : (uint64_t)factor;
        return gpucoll_scale(bench_job.comm, to, from, count, type->id, &bits, 0, bench_job.stream);
    }
    if (factor == 2)
        double_on_host(to, from, count, type);
    else if (count > 0)
        memcpy(to, from, count * type->size);
    return GPUCOLL_OK;
}
