#!/bin/bash
# Usage: gpu-nccl.sh [PREFIX]
# A program written for NCCL, under gpucoll's libnccl.so.2 on one real GPU. It runs from the tree that
# "make install install-suite" fills. A PREFIX picks the tests that start so:
#
#   shared  the ranks take turns on the GPU
#   mps     they run at the same time, under a daemon that gpurun starts
#   hosts   the real NCCL runs the calls, between ranks that pose as hosts
#   alone   the same without gpucoll, to show that the program is right
#
# The last two need an NCCL of 2.28 or later: the one that gpucoll-info finds, or GPUCOLL_NCCL_LIBRARY.
here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
export LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
nccl=$("$prefix/bin/gpucoll-info" --json | tr -d '\n' | sed -n 's/.*"nccl": *{ *"path": *"\([^"]*\)".*/\1/p')
top_srcdir=$here top_builddir=$here TEST_ONLY=${1-}
# shellcheck source=tests/launcher/common.sh
. "$here/nccl/common.sh"
# shellcheck source=tests/nccl/jobs.sh
. "$here/nccl/jobs.sh"

# LD_PRELOAD cannot name a path with a space.
client=$here/nccl/client library=libnccl.so.2
folder=$(dirname "$(find "$prefix"/lib* -path '*/gpucoll/libnccl.so.2' -print -quit)")
export CUDA_VISIBLE_DEVICES=0 NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1 LD_LIBRARY_PATH=$folder:$LD_LIBRARY_PATH
[[ -z $nccl ]] || export GPUCOLL_NCCL_LIBRARY=$nccl

test_shared_processes() {
    passes --ranks 2
    passes --ranks 4
}

test_shared_threads() {
    passes --ranks 3 --init-all
}

test_shared_one_thread() {
    passes --ranks 3 --init-all --one-thread
}

test_shared_one_stream_and_queue() {
    CUDA_DEVICE_MAX_CONNECTIONS=1 passes --ranks 3 --init-all --one-stream
}

test_shared_limits() {
    works --ranks 2 limits.memory limits.aborts limits.refusals
    works --ranks 2 --init-all limits.sibling_graphs
}

test_shared_endings() {
    endings_are_silent --ranks 3
}

test_mps() {
    command -v nvidia-cuda-mps-control || skip 'there is no nvidia-cuda-mps-control'
    launcher=("$prefix/bin/gpurun" --mps --gpus 0 --bind none -np 1)
    passes --ranks 2
    passes --ranks 4
    passes --ranks 4 --per-process 2
}

needs_nccl() {
    [[ $nccl ]] || skip 'there is no NCCL'
}

test_hosts_calls() {
    needs_nccl
    passes --ranks 2 --hosts
}

test_hosts_endings() {
    needs_nccl
    endings_are_silent --ranks 3 --hosts
}

test_alone() {
    needs_nccl
    ln -s "$nccl" libnccl.so.2
    LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH passes --ranks 2 --hosts
}

STALL_SECONDS=10
define_fault_tests shared --ranks 3
[[ -z $nccl ]] || define_fault_tests hosts --ranks 3 --hosts

# One at a time, since a test of memory sees the whole GPU's.
run_tests "${AT_ONCE:-1}"
