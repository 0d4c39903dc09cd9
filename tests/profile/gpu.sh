#!/bin/bash
# Usage: tests/profile/gpu.sh [PREFIX]
# Profiles and stacks on one real GPU, with the gpurun in PATH, and a python3 that has PyTorch. A PREFIX picks the tests
# that start so: grid or torch.
top_srcdir=$(cd "$(dirname "$0")/../.." && pwd)
top_builddir=$top_srcdir TEST_ONLY=${1-}
# shellcheck source=tests/launcher/common.sh
. "$top_srcdir/tests/launcher/common.sh"
# shellcheck source=tests/profile/common.sh
. "$top_srcdir/tests/profile/common.sh"

unset GPUCOLL_DEVICE
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
prefix=$(dirname "$(command -v gpurun)")/.. gpurun=(gpurun --gpus 0 -np 4 --profile profile)
apart=("$top_srcdir/tests/suite/pretend-hosts" 'a,b,c,d') script=(python3 "$top_srcdir/tests/profile/late_kernel.py")
"${cc[@]}" -g "$top_srcdir/tests/profile/grid.c" -o "$work/grid" -I"$prefix/include" -L"$prefix/lib" -lgpucoll

# charges_3_seconds ARGUMENT...: three ranks wait for rank 3 for a second each, besides their start.
charges_3_seconds() {
    run 0 "$@"
    cat err >&3
    holds 'culprit == 3' '2.7 < total([row for row in calls if row["collective"] == "allreduce"], "wait_s") < 3.3' \
        'ranks[3]["caused_wait_s"] > 2.7' 'all(row["device"] for row in rows("allreduce"))'
}

test_grid_on_ipc() {
    charges_3_seconds "$work/grid" late
    charges_3_seconds --mps "$work/grid" late
}

test_grid_staged() {
    charges_3_seconds --backends shm "$work/grid" late
}

test_grid_on_nccl() {
    charges_3_seconds --mps "${apart[@]}" "$work/grid" late
    holds 'all(row["route"] == "nccl" for row in rows("allreduce"))'
}

# with_a_late_kernel ARGUMENT...
with_a_late_kernel() {
    local mode
    for mode in plain graph; do
        charges_3_seconds --mps --accelerate-nccl "$@" "${script[@]}" $mode
        holds 'total(rows("allreduce"), "total_count") == 200'
    done
}

test_torch_served() {
    with_a_late_kernel
}

test_torch_watched() {
    with_a_late_kernel "${apart[@]}"
}

test_torch_stall() {
    GPUCOLL_TIMEOUT=8 run 1 --accelerate-nccl "${script[@]}" stall
    cat err >&3
    said "The stack of $(who 3)"
    said '^gpucoll:   load_batch \(late_kernel\.py:[0-9]+\)$'
    holds 'culprit == 3'
}

run_tests 1 3>&1
