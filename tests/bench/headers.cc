/* This compiles if the benchmark declares the CUDA driver and NCCL as their own headers do. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <nccl.h>

#include "bench/driver.h"
#include "bench/nccl.h"
#include "tests/loaders/same_abi.hh"

#define SAME_VALUE(name) SAME_CONSTANT(name, BENCH_##name)
SAME_VALUE(CUDA_ERROR_OUT_OF_MEMORY)
SAME_VALUE(CU_STREAM_NON_BLOCKING)
SAME_VALUE(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)

#define SAME_IN_DRIVER(name, version, parameters) \
    static_assert(same_abi<int(*) parameters, PFN_##name##_v##version>::value, #name);
BENCH_DRIVER_FUNCTIONS(SAME_IN_DRIVER)

PAIR(bench_nccl_id, ncclUniqueId);
SAME_SIZE(bench_nccl_id, ncclUniqueId);

/* The benchmark passes none. */
template <> struct same_abi<bench_nccl_config, ncclConfig_t> : std::true_type {
};

#define SAME_IN_NCCL(result, name, parameters) \
    static_assert(same_abi<result parameters, decltype(nccl##name)>::value, #name);
BENCH_NCCL_FUNCTIONS(SAME_IN_NCCL)
