#include "bench/common/types.h"

const struct bench_type bench_types[BENCH_NAMED_TYPES] = {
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
    {"f8e4m3", NULL, 1, 4, true, true, GPUCOLL_FLOAT8_E4M3, 10},
    {"f8e5m2", NULL, 1, 3, true, true, GPUCOLL_FLOAT8_E5M2, 11},
};

const struct bench_op bench_ops[BENCH_NAMED_OPS] = {
    {"sum", GPUCOLL_SUM, 0, false}, {"prod", GPUCOLL_PROD, 1, false}, {"max", GPUCOLL_MAX, 2, false},
    {"min", GPUCOLL_MIN, 3, false}, {"avg", GPUCOLL_AVG, 4, false},   {"mulsum", GPUCOLL_SUM, BENCH_NCCL_LACKS, true},
};

int bench_factor(int rank)
{
    return 1 + rank % 2;
}
