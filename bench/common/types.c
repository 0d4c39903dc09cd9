#include "bench/common/types.h"

const struct bench_type bench_types[BENCH_TYPES] = {
    {"int8", NULL, 1, 7, false, true, GPUCOLL_INT8, 0},
    {"uint8", NULL, 1, 8, false, false, GPUCOLL_UINT8, 1},
    {"int16", NULL, 2, 15, false, true, GPUCOLL_INT16, BENCH_NCCL_LACKS},
    {"uint16", NULL, 2, 16, false, false, GPUCOLL_UINT16, BENCH_NCCL_LACKS},
    {"int32", NULL, 4, 31, false, true, GPUCOLL_INT32, 2},
    {"uint32", NULL, 4, 32, false, false, GPUCOLL_UINT32, 3},
    {"int64", NULL, 8, 63, false, true, GPUCOLL_INT64, 4},
    {"uint64", NULL, 8, 64, false, false, GPUCOLL_UINT64, 5},
    {"half", "float16", 2, 11, true, true, GPUCOLL_FLOAT16, 6},
    {"float", "float32", 4, 24, true, true, GPUCOLL_FLOAT32, 7},
    {"double", "float64", 8, 53, true, true, GPUCOLL_FLOAT64, 8},
    {"bfloat16", NULL, 2, 8, true, true, GPUCOLL_BFLOAT16, 9},
};

const struct bench_op bench_ops[BENCH_OPS] = {
    {"sum", GPUCOLL_SUM, 0}, {"prod", GPUCOLL_PROD, 1}, {"max", GPUCOLL_MAX, 2},
    {"min", GPUCOLL_MIN, 3}, {"avg", GPUCOLL_AVG, 4},
};
