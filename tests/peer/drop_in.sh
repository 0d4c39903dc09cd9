#!/bin/bash
# A program written for NCCL, whose watched communicators have a tuning file.
# shellcheck source=tests/peer/common.sh
. "${top_srcdir:?}/tests/peer/common.sh"

test_messages_on_nccl() {
    passes --ranks 2 --gpus 2 --except 'large.*'
}

test_messages_on_peer() {
    passes --ranks 3 --gpus 3 'messages.*' 'groups.*' 'streams.*' 'graphs.*' 'aborts.*'
}

test_engines_share_one_order_and_take_the_same_memory() {
    passes --gpus 2 order.streams memory.pinned
    counts out 2 '^ok '
}

# What the mock NCCL spoils reaches the program only through the calls that it keeps.
test_peer_does_its_share_of_the_work() {
    MOCK_NCCL_LOSES=messages passes --ranks 3 --gpus 3 messages.shifts
    MOCK_NCCL_LOSES=messages is_caught 'wrong element' --gpus 2 messages.shifts
    export MOCK_NCCL_LOSES=collectives
    is_caught 'wrong element' --gpus 2 graphs.replay
    edit '/"\(all.*\|reduce.*\|gather\|scatter\)": /s/: .*/: true,/'
    passes --gpus 2 graphs.first graphs.replay groups.nested groups.span
}

test_ranks_of_one_process_stay_with_nccl() {
    works --ranks 2 --gpus 2 --init-all --one-thread 'groups.*'
    counts err 1 'not using peer, so NCCL runs every call: some of the ranks share a process'
}

# The last rank's count is just small enough for peer, and the others' is not.
test_a_mismatch_between_engines_halts_both() {
    returns count abort --ranks 3 --gpus 3
    ends_the_job count --ranks 3 --gpus 3
}

run_tests 3
