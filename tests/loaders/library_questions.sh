#!/bin/bash
# A program can ask what is available, and which route a call would take, without making the call.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
ask=$top_builddir/tests/loaders/ask
export LD_LIBRARY_PATH=$top_builddir/tests/mock/lib$mpi_path MOCK_GPUS=2

run "$ask" nccl " NCCL " shm mpi
says_only "nccl: available" " NCCL : available" "shm: available" "mpi: available"
run "$ask" gloo "" shm,mpi
says 'gloo: GPUCOLL_ERR_ARGUMENT' $'\n: GPUCOLL_ERR_ARGUMENT' "shm,mpi: GPUCOLL_ERR_ARGUMENT" "ipc, nccl, shm, mpi and peer"
run MOCK_GPUS=0 "$ask" ipc nccl
says "ipc: GPUCOLL_ERR_UNAVAILABLE: CUDA sees no GPU" "nccl: GPUCOLL_ERR_UNAVAILABLE: CUDA sees no GPU"
run MOCK_NCCL_VERSION=21701 "GPUCOLL_NCCL_LIBRARY=$top_builddir/tests/mock/lib" "$ask" nccl
says "nccl: GPUCOLL_ERR_UNAVAILABLE" "2.17.1 is too old" $'.\nUnset it'

skip_leak_checks

# Neither asking about ipc nor a LOCAL_RANK from elsewhere moves a rank off its own GPU.
run "$gpurun" -np 2 "$here/per-rank" 1:LOCAL_RANK=0 "$ask" ipc connect route
says_times 2 "route: nccl"

# Asking sets nothing up: if it did, this NCCL would fail.
run MOCK_FAIL=ncclGetUniqueId "$gpurun" -np 2 "$ask" connect route route-host
says_times 2 "route: nccl" "route-host: shm"
never_says MOCK_FAIL

run "GPUCOLL_BACKENDS= Mpi ,SHM, " "$gpurun" -np 2 "$ask" connect route route-host sum
says_times 2 "route: staged(mpi)" "route-host: mpi" "sum: 3"
never_says "gpucoll: "
run GPUCOLL_BACKENDS=shm "$gpurun" -np 2 --backends " NCCL " "$ask" connect route route-host sum
says_times 2 "route: nccl" "route-host: GPUCOLL_ERR_UNAVAILABLE: nothing in GPUCOLL_BACKENDS=nccl" "sum: 3"
run GPUCOLL_BACKENDS=ncl "$ask" connect
says 'connect: GPUCOLL_ERR_ARGUMENT' 'GPUCOLL_BACKENDS cannot be "ncl"' "ipc, nccl, shm, mpi and peer"
