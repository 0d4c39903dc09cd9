#!/bin/bash
# Under gpucoll's libnccl.so.2 a fault gets a report, and the untidy endings that NCCL allows get none.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
needs_kernels

shared=(--ranks 3) own=(--ranks 3 --gpus 3)
define_fault_tests shared_gpu "${shared[@]}"
define_fault_tests own_gpus "${own[@]}"

test_a_rank_lingers_on_a_shared_gpu() {
    a_rank_may_linger "${shared[@]}"
}

test_a_rank_lingers_on_its_own_gpu() {
    a_rank_may_linger "${own[@]}"
}

test_exits_on_a_shared_gpu_are_silent() {
    endings_are_silent "${shared[@]}"
    MOCK_MPS=1 endings_are_silent "${shared[@]}"
}

test_exits_on_own_gpus_are_silent() {
    endings_are_silent "${own[@]}"
}

test_exits_of_processes_with_two_ranks_are_silent() {
    endings_are_silent --ranks 4 --gpus 2 --per-process 2 --one-thread
}

run_tests 6
