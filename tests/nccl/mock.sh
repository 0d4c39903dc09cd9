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

# is_caught REGEX CASE
is_caught() {
    code=0
    timeout 100 "$client" --gpus 2 --deadline "${DEADLINE:-60}" "$2" >out 2>err || code=$?
    ((code == 124 || code == 125)) || fail "the client exited with $code"
    said "$1"
}

test_the_client_sees_wrong_results_and_hangs() {
    MOCK_NCCL_LOSES=collectives is_caught '^FAIL .* wrong element [0-9]+ after all-reduce' results.operations
    MOCK_NCCL_LOSES=messages is_caught '^FAIL .* wrong element [0-9]+ after shift' messages.shifts
    DEADLINE=1 is_caught '^FAIL at the deadline in ' faults.count
}

run_tests 2
