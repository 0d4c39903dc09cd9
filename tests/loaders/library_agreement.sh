#!/bin/bash
# Ranks that differ in their NCCL or their settings all hear of it, by name, and none hangs.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
ask=$top_builddir/tests/loaders/ask
three=("$gpurun" -np 3 "$here/per-rank")
export LD_LIBRARY_PATH=$top_builddir/tests/mock/lib$mpi_path MOCK_GPUS=3

run "${three[@]}" 1:MOCK_NCCL_VERSION=21801 "$ask" connect route sum
says_times 3 "route: staged(shm)" "sum: 6"
says_times 1 "gpucoll: " "ranks 0,2  NCCL 2.28.9" "rank 1  NCCL 2.18.1" "Set GPUCOLL_NCCL_LIBRARY"
skip_leak_checks
run GPUCOLL_BACKENDS=nccl "${three[@]}" 1:MOCK_NCCL_VERSION=21801 "$ask" connect sum
says_times 3 "sum: GPUCOLL_ERR_UNAVAILABLE" "ranks 0,2  NCCL 2.28.9" "rank 1  NCCL 2.18.1"

export GPUCOLL_DEVICE=none
run "${three[@]}" 2:GPUCOLL_BACKENDS=mpi "$ask" connect
says_times 3 "connect: GPUCOLL_ERR_ARGUMENT: the ranks differ in GPUCOLL_BACKENDS" "ranks 0-1  ipc,nccl,shm,mpi" \
    "rank 2  mpi"
run "${three[@]}" 0:GPUCOLL_REPRODUCIBLE=1 "$ask" connect
says_times 3 "the ranks differ in GPUCOLL_REPRODUCIBLE" "rank 0  1" "ranks 1-2  0"
run "${three[@]}" 1:GPUCOLL_TIMEOUT=soon "$ask" connect
says_times 3 "connect: GPUCOLL_ERR_ARGUMENT" 'GPUCOLL_TIMEOUT cannot be "soon"'
says "rank 1"

# Spelling is no difference, and some settings are each rank's own.
run GPUCOLL_BACKENDS=shm,mpi "${three[@]}" "1:GPUCOLL_BACKENDS= SHM , Mpi" 2:GPUCOLL_WARN_AFTER=90 "$ask" connect sum
says_times 3 "sum: 6"
never_says "gpucoll: "
