/* This compiles if the benchmark declares NCCL as its own header does. */
#include <nccl.h>

#include "bench/implementations/nccl.h"
#include "tests/loaders/same_abi.hh"

PAIR(bench_nccl_id, ncclUniqueId);
SAME_SIZE(bench_nccl_id, ncclUniqueId);

/* The benchmark passes none. */
template <> struct same_abi<bench_nccl_config, ncclConfig_t> : std::true_type {
};

#define SAME_IN_NCCL(result, name, parameters) \
    static_assert(same_abi<result parameters, decltype(nccl##name)>::value, #name);
BENCH_NCCL_FUNCTIONS(SAME_IN_NCCL)
