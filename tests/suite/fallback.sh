#!/bin/bash
# When set-up fails on one rank, all ranks take the next route together, or all get the error.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
program=$top_builddir/tests/suite/suite
cases=(setup.routes results.no_data graphs.replay)
export LSAN_OPTIONS=detect_leaks=0

# lacking_on_rank_1 NAME=VALUE [ARGUMENT...]
lacking_on_rank_1() {
    # shellcheck disable=SC2016 # the rank's shell expands these
    attempt "$gpurun" -np 3 sh -c '[ "$RANK" != 1 ] || export "$0"; exec "$@"' "$1" "$program" "${@:2}"
}

falls_back() {
    lacking_on_rank_1 "$1" --only device --device-route 'staged(shm)' "${cases[@]}"
    ((status == 0)) || fail "status $status"
    says '^gpucoll: staging device buffers' 1
}

on_mock 3
falls_back GPUCOLL_NCCL_LIBRARY=/nonexistent
says '/nonexistent' 1
falls_back MOCK_NCCL_VERSION=22005
falls_back MOCK_FAIL=ncclCommInitRankConfig
for traffic in collectives messages; do
    falls_back MOCK_NCCL_LOSES=$traffic
    says 'gave wrong data in a test' 1
done

# A set-up that hangs is a fault, since NCCL's threads are still in it.
for function in ncclGetUniqueId ncclCommInitRankConfig ncclGroupEnd; do
    MOCK_NCCL_STALLS=$function GPUCOLL_TIMEOUT=2 fails "$gpurun" -np 2 "$program" --only device setup.routes
    says GPUCOLL_TIMEOUT
done

GPUCOLL_BACKENDS=nccl lacking_on_rank_1 GPUCOLL_NCCL_LIBRARY=/nonexistent --only device setup.routes
((status == 1)) || fail "status $status"
says 'GPUCOLL_ERR_UNAVAILABLE: .*/nonexistent'

lacking_on_rank_1 MOCK_GPUS=0 setup.routes memory.portable
((status == 0)) || fail "status $status"
says 'host buffers only' 1

# Where one GPU is too old for our kernels, all ranks refuse an exact sum and go on.
lacking_on_rank_1 MOCK_CAPABILITY=6 --only device 'exact.*'
((status == 0)) || fail "status $status"
says '^skip exact.drawn'
says '^ok +exact.arguments'

on_mock 1
for function in cuIpcGetMemHandle cuIpcOpenMemHandle; do
    falls_back MOCK_FAIL=$function
done
