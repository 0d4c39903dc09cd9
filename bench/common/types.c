#include "bench/common/types.h"

const struct bench_type bench_types[BENCH_TYPES] = {
    {"int8", NULL, 1, 7, false, true, GPUCOLL_INT8, 0, MPI_INT8_T},
    {"uint8", NULL, 1, 8, false, false, GPUCOLL_UINT8, 1, MPI_UINT8_T},
    {"int16", NULL, 2, 15, false, true, GPUCOLL_INT16, BENCH_NCCL_LACKS, MPI_INT16_T},
    {"uint16", NULL, 2, 16, false, false, GPUCOLL_UINT16, BENCH_NCCL_LACKS, MPI_UINT16_T},
    {"int32", NULL, 4, 31, false, true, GPUCOLL_INT32, 2, MPI_INT32_T},
    {"uint32", NULL, 4, 32, false, false, GPUCOLL_UINT32, 3, MPI_UINT32_T},
    {"int64", NULL, 8, 63, false, true, GPUCOLL_INT64, 4, MPI_INT64_T},
    {"uint64", NULL, 8, 64, false, false, GPUCOLL_UINT64, 5, MPI_UINT64_T},
    {"half", "float16", 2, 11, true, true, GPUCOLL_FLOAT16, 6, MPI_UINT16_T},
    {"float", "float32", 4, 24, true, true, GPUCOLL_FLOAT32, 7, MPI_FLOAT},
    {"double", "float64", 8, 53, true, true, GPUCOLL_FLOAT64, 8, MPI_DOUBLE},
    {"bfloat16", NULL, 2, 8, true, true, GPUCOLL_BFLOAT16, 9, MPI_UINT16_T},
};

const struct bench_op bench_ops[BENCH_OPS] = {
    {"sum", GPUCOLL_SUM, 0, MPI_SUM}, {"prod", GPUCOLL_PROD, 1, MPI_PROD},  {"max", GPUCOLL_MAX, 2, MPI_MAX},
    {"min", GPUCOLL_MIN, 3, MPI_MIN}, {"avg", GPUCOLL_AVG, 4, MPI_OP_NULL},
};
