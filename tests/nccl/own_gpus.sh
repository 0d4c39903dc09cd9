#!/bin/bash
# The client under gpucoll's libnccl.so.2, with a GPU for each rank.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
needs_kernels

test_eight_ranks() {
    passes --ranks 8 --gpus 8 --except 'large.*'
    counts out 0 '^skip '
}

test_large_calls() {
    passes --ranks 2 --gpus 2 'large.*'
}

test_nccl_gets_the_programs_config_and_memory() {
    MOCK_TRACE=1 MOCK_NCCL_VERSION=22807 passes --ranks 8 --gpus 8 comms.config 'memory.*'
    counts out 1 '^NCCL 22807$'
    for rank in {0..7}; do
        said "^mock: rank $rank is NCCL rank $rank of 8 on GPU $rank "
        counts err 2 "^mock: rank $rank asks for 2 to 5 CTAs\$"
        counts err 1 "^mock: rank $rank asks for 2 to 3 CTAs\$"
        counts err 1 "^mock: rank $rank makes a window with flags 1\$"
        counts err 2 "^mock: rank $rank registers 4194304 bytes\$"
    done
}

# What the mock spoils must reach the program.
test_nccl_does_the_work() {
    MOCK_NCCL_LOSES=collectives is_caught 'wrong element [0-9]+ after all-reduce' --gpus 2 results.operations
    MOCK_NCCL_LOSES=messages is_caught 'wrong element [0-9]+ after shift' --gpus 2 messages.shifts
}

test_a_thread_for_each_rank() {
    passes --ranks 3 --gpus 3 --init-all --except 'large.*'
}

test_one_thread_for_all_ranks() {
    passes --ranks 3 --gpus 3 --init-all --one-thread --except 'large.*'
}

test_two_processes_with_two_ranks_each() {
    passes --ranks 4 --gpus 4 --per-process 2 --one-thread --except 'large.*'
}

test_no_nccl() {
    without_nccl
    works --ranks 3 --gpus 3 --except 'large.*'
    said '^gpucoll: .*staging device buffers through host memory'
    works --ranks 2 --gpus 2 'large.*'
}

test_no_nccl_and_one_thread() {
    without_nccl
    works --ranks 2 --gpus 2 --init-all --one-thread --except 'large.*'
}

test_reproducible() {
    GPUCOLL_REPRODUCIBLE=1 passes --ranks 3 --gpus 3 --except 'large.*'
    GPUCOLL_REPRODUCIBLE=1 passes --ranks 3 --gpus 3 order.ranks
}

run_tests 4
