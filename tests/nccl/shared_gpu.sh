#!/bin/bash
# The client under gpucoll's libnccl.so.2, with ranks that share a GPU, which the mock NCCL would refuse.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
needs_kernels

small=(--except 'large.*')

test_ranks_take_turns() {
    export MOCK_MPS=0
    passes --ranks 2 "${small[@]}"
    passes --ranks 3
    passes --ranks 4 "${small[@]}"
}

test_mps() {
    export MOCK_MPS=1
    passes --ranks 2
    passes --ranks 3 "${small[@]}"
    passes --ranks 4 "${small[@]}"
}

test_no_nccl() {
    without_nccl
    passes --ranks 3 "${small[@]}"
    counts out 1 '^NCCL 22809$'
}

test_reproducible() {
    GPUCOLL_REPRODUCIBLE=1 passes --ranks 3 "${small[@]}"
    GPUCOLL_REPRODUCIBLE=1 passes --ranks 4 order.ranks
}

test_a_thread_for_each_rank() {
    passes --ranks 2 --init-all
    MOCK_MPS=1 passes --ranks 3 --init-all "${small[@]}"
}

test_one_thread_for_all_ranks() {
    passes --ranks 2 --init-all --one-thread
    MOCK_MPS=1 passes --ranks 3 --init-all --one-thread "${small[@]}"
}

test_one_stream_for_all_ranks() {
    passes --ranks 3 --init-all --one-stream "${small[@]}"
}

test_one_hardware_queue() {
    export CUDA_DEVICE_MAX_CONNECTIONS=1
    passes --ranks 3 --init-all --one-stream "${small[@]}"
    passes --ranks 3 --init-all --one-thread "${small[@]}"
}

test_one_hardware_queue_and_a_thread_for_each_rank() {
    CUDA_DEVICE_MAX_CONNECTIONS=1 passes --ranks 3 --init-all "${small[@]}"
}

test_two_processes_with_two_ranks_each() {
    passes --ranks 4 --per-process 2 "${small[@]}"
    passes --ranks 4 --per-process 2 --one-thread "${small[@]}"
}

test_two_processes_with_one_queue_each() {
    CUDA_DEVICE_MAX_CONNECTIONS=1 passes --ranks 4 --per-process 2 --one-thread results.collectives 'messages.*'
}

test_two_gpus_with_two_ranks_each() {
    passes --ranks 4 --gpus 2
}

test_two_gpus_with_a_process_each() {
    passes --ranks 4 --gpus 2 --per-process 2 --one-thread "${small[@]}"
    passes --ranks 4 --gpus 2 --per-process 2 'messages.*'
    CUDA_DEVICE_MAX_CONNECTIONS=1 passes --ranks 4 --gpus 2 --per-process 2 results.collectives 'messages.*'
}

test_two_hosts_with_two_ranks_each() {
    passes --ranks 4 --per-process 2 --hosts results.collectives
}

test_communicators_are_cheap() {
    passes --ranks 2 limits.memory limits.aborts
    MOCK_MPS=1 passes --ranks 4 limits.memory
}

test_what_cannot_be_served_is_refused() {
    works --ranks 2 limits.refusals
    works --ranks 2 --init-all limits.sibling_graphs
    without_nccl
    works --ranks 2 limits.refusals
}

run_tests 4
