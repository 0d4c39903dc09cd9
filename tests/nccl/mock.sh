#!/bin/bash
# The client is a valid NCCL program: it passes on the mock NCCL alone, with a GPU for each rank.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
library=

test_a_process_for_each_rank() {
    passes --ranks 2 --gpus 2
    counts out 0 '^skip '
    passes --ranks 5 --gpus 5 --except 'large.*'
}

test_a_thread_for_each_rank() {
    passes --ranks 3 --gpus 3 --init-all --except 'large.*'
}

test_one_thread_for_several_ranks() {
    passes --ranks 4 --gpus 4 --init-all --one-thread --except 'large.*'
    passes --ranks 4 --gpus 4 --per-process 2 --one-thread --except 'large.*'
}

test_ranks_may_just_exit() {
    passes --ranks 3 --gpus 3 exits.exit
    passes --ranks 3 --gpus 3 exits.at_once
}

test_the_client_sees_wrong_results_and_hangs() {
    MOCK_NCCL_LOSES=collectives is_caught 'wrong element [0-9]+ after all-reduce' --gpus 2 results.operations
    MOCK_NCCL_LOSES=messages is_caught 'wrong element [0-9]+ after shift' --gpus 2 messages.shifts
    is_caught 'sum [0-9]+ is ' --ranks 3 --gpus 3 order.ranks
    DEADLINE=1 is_caught 'at the deadline in ' --gpus 2 faults.count
}

run_tests 4
