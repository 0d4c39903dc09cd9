#!/bin/bash
# A driver that is absent, a stub or without GPUs is no news. One that is broken is, and has a remedy.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

run "$probe" cuda start
if [[ $output == *"cuda "*" at "* ]]; then
    echo "this machine has a driver, so the case of none is left out"
else
    says "GPUCOLL_ERR_UNAVAILABLE: there is no CUDA driver" "quiet: there is no CUDA driver"
    never_says "gpucoll: "
fi

fake_cuda "$work/driver"
export LD_LIBRARY_PATH=$work/driver

run FAKE_CUDA_GPUS=8 FAKE_CUDA_TRACE=1 "$probe" start start
says_only "cuInit(0)" "8 GPUs, with cuStreamGetId" "8 GPUs, with cuStreamGetId"
run FAKE_CUDA_VERSION=11080 "$probe" start
says_only "1 GPUs, without cuStreamGetId"

# To ask which libraries there are starts nothing.
run FAKE_CUDA_TRACE=1 "$probe" cuda nccl
says "cuda 12.4 at $work/driver/libcuda.so.1"
never_says cuInit
run "$probe" ucx
says 'GPUCOLL_ERR_ARGUMENT: library cannot be "ucx"' '"cuda", "nccl" or "mpi"'

run FAKE_CUDA_VERSION=0 "$probe" start cuda
says "quiet: " "$work/driver/libcuda.so.1 is the toolkit's stub" GPUCOLL_ERR_UNAVAILABLE
run FAKE_CUDA_GPUS=0 "$probe" start
says "quiet: CUDA sees no GPU"
run FAKE_CUDA_INIT=100 CUDA_VISIBLE_DEVICES=7 "$probe" start
says 'quiet: CUDA sees no GPU, with CUDA_VISIBLE_DEVICES="7"'

run FAKE_CUDA_VERSION=11040 FAKE_CUDA_TRACE=1 "$probe" start
says "broken: the driver supports CUDA 11.4" "Update"
never_says cuInit
run FAKE_CUDA_INIT=803 "$probe" start
says "broken: " "kernel module" Reboot
run FAKE_CUDA_INIT=802 "$probe" start
says "broken: " nvidia-fabricmanager
run FAKE_CUDA_INIT=999 "$probe" start
says "broken: " "(999)" nvidia-smi
run FAKE_CUDA_LACKS=cuLaunchKernel "$probe" start
says "broken: " "lacks cuLaunchKernel"

: >"$work/driver/libcuda.so.1"
run "$probe" start
says "broken: the CUDA driver does not load: $work/driver/libcuda.so.1"
