#!/bin/bash
# Usage: tests/nccl/gpu-frameworks.sh [PREFIX]
# Stock PyTorch, JAX and CuPy under gpurun --accelerate-nccl on one real GPU, with the gpurun and python3 in PATH.
# A PREFIX picks the tests that start so: torch, jax or cupy.
top_srcdir=$(cd "$(dirname "$0")/../.." && pwd)
top_builddir=$top_srcdir TEST_ONLY=${1-}
# shellcheck source=tests/launcher/common.sh
. "$top_srcdir/tests/launcher/common.sh"

gpurun=(gpurun --accelerate-nccl --gpus 0)
programs=$top_srcdir/tests/nccl/frameworks hosts=("$top_srcdir/tests/suite/pretend-hosts" 'a,b,c,d')
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 TORCHINDUCTOR_CACHE_DIR=$work/cache

# passes CHECKS ARGS...
passes() {
    run 0 "${@:2}"
    [[ $(grep -c '^ok ' out) == "$1" ]] || fail 'some checks did not run'
    ! grep -q '^gpucoll:' err || fail 'gpucoll has complained'
}

trains() {
    passes 4 "$@" python3 "$programs/torch_parallel.py" nccl
}

test_torch_four_ranks() {
    trains -np 4
}

test_torch_eight_ranks() {
    trains -np 8
}

test_torch_mps() {
    command -v nvidia-cuda-mps-control || skip 'there is no nvidia-cuda-mps-control'
    trains -np 4 --mps
}

test_torch_hosts() {
    trains -np 4 "${hosts[@]}"
}

test_torch_lone_call() {
    run 1 -np 4 python3 "$programs/torch_lone_call.py" 1
    said '^gpucoll: ranks? .*stopped short of the calls'
    run 1 -np 4 "${hosts[@]}" python3 "$programs/torch_lone_call.py" 1
    said '^gpucoll: ranks? .*stopped short of the calls'
}

test_torch_lone_first_call() {
    run 1 -np 4 python3 "$programs/torch_lone_call.py" 0
    said '^gpucoll: .*a rank of the job has exited'
}

test_jax() {
    passes 1 -np 4 python3 "$programs/jax_psum.py"
}

test_cupy() {
    passes 1 -np 4 python3 "$programs/cupy_calls.py"
}

run_tests 1
