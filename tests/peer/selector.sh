#!/bin/bash
# Communicators with a tuning file, on the mock.
# shellcheck source=tests/peer/common.sh
. "${top_srcdir:?}/tests/peer/common.sh"

suite() {
    run 0 -np "$1" "$top_builddir/tests/suite/suite" --only device "${@:2}"
    counts out 1 ' 0 failed, on '
    counts err 0 'mock: misuse|NCCL runs every call'
}

# falls_back REGEX RANKS [COMMAND...]: all ranks stay with NCCL, and one of them says why.
falls_back() {
    sweep 0 "${@:2}"
    counts out 0 'peer'
    counts err 1 'so NCCL runs every call'
    said "so NCCL runs every call: .*$1"
}

test_a_link_that_loses_stores_falls_back() {
    MOCK_LINK=loses falls_back 'the self-test failed in allreduce of 256 bytes: it did not end in 5 s' 2 --gpus 6,7
}

test_eight_ranks() {
    suite 8 --device-route nccl --thin 40 --few-setups 'setup.*' 'results.*' 'groups.*' graphs.replay
}

test_messages_on_peer() {
    suite 3 --thin 12 --few-setups --except 'faults.*'
    suite 3 --thin 12 setup.routes 'resources.*' faults.wrong_message
}

test_mismatches_return() {
    suite 2 --thin 2 faults.mismatch faults.in_group
}

# shellcheck disable=SC2016 # each rank expands it
test_a_mismatch_between_engines_ends_the_job() {
    run 1 -np 2 sh -c 'exec "$0" all_reduce -b $((3996 + 4 * RANK)) -e $((3996 + 4 * RANK))' \
        "$top_builddir/bench/gpucoll-bench"
    counts err 1 '^gpucoll: ranks disagree in '
    said 'rank 0 .* count=999 '
    said 'rank 1 .* count=1000 '
}

test_peer_carries_what_nccl_has_not_connected() {
    GPUCOLL_NCCL_P2P_RANKS=0 suite 2 --thin 12 --few-setups 'results.*' 'groups.*'
}

test_peer_alone() {
    GPUCOLL_TUNING='' GPUCOLL_BACKENDS=peer,shm suite 3 --device-route peer --thin 20 'setup.*' 'results.*' 'memory.*' \
        exact.known exact.drawn
}

test_ranks_can_pose_as_gpus() {
    edit 's/0000:1C/0000:1A/'
    GC_PRETEND_GPUS=1 MOCK_GPUS=1 MOCK_MPS=1 MOCK_NCCL_VERSION=23207 NCCL_MULTI_RANK_GPU_ENABLE=1 sweep 0 2
    counts out 2 '^# from here on: peer$'
}

# Only what crosses the link goes wrong, so that shows who ran each call.
test_calls_take_the_route_that_is_named() {
    MOCK_LINK=corrupts MOCK_LINK_AFTER=$self_test_results sweep 1 2 --gpus 6,7
    awk '/^# from here on/ { route = $5 } /^ +[0-9]/ { print $1, route, ($NF > 0) }' out >rows
    mv rows out
    printed '1024 peer 1' '4096 nccl 0' '16384 nccl 0' '65536 peer 1'
}

test_no_file_sets_nothing_up() {
    GPUCOLL_TUNING='' MOCK_FAIL=cuDeviceGetP2PAttribute MOCK_LINK=none sweep 0 2 --gpus 6,7
    counts out 0 peer
    counts err 0 .
}

test_only_the_first_communicator_warns_that_it_has_no_table() {
    sweep 0 4
    counts out 0 peer
    counts err 1 'version1.json has tables for 8, 3 and 2 ranks, so NCCL runs every call of these 4 ranks'
    counts err 1 'Run gpurun -np 4 gpucoll-tune -o FILE'
    edit 's/"ranks": 2/"ranks": 5/'
    suite 3 --thin 20 'comms.split*'
    edit 's/"ranks": 3/"ranks": 5/'
    run 0 -np 3 "$top_builddir/tests/suite/suite" --only device --thin 20 'comms.split*'
    counts err 1 'NCCL runs every call'
}

test_several_hosts_stay_with_nccl_in_silence() {
    sweep 0 2 "$top_srcdir/tests/suite/pretend-hosts" a,b
    counts out 0 peer
    counts err 0 .
}

test_a_file_from_another_machine_is_ignored() {
    MOCK_DRIVER_VERSION=12080 falls_back 'from driver 1 for CUDA 13.0, and this is 1 for CUDA 12.8' 2
    MOCK_LINK=slow falls_back 'another topology' 2 --gpus 6,7
    edit '7s/Mock GPU/Older GPU/'
    falls_back 'other GPUs, and lacks the Mock GPU at 0000:1C:00.0' 2
}

# shellcheck disable=SC2016 # each rank expands it
test_files_that_differ_are_ignored() {
    sed 's/3996/4096/' "$fixture" >1.json
    falls_back "1.json on rank 1 differs from rank 0's" 2 sh -c '[ $RANK = 0 ] || GPUCOLL_TUNING=1.json; exec "$@"' -
    falls_back 'rank 0 has no GPUCOLL_TUNING' 2 sh -c '[ $RANK = 1 ] || GPUCOLL_TUNING=; exec "$@"' -
}

test_a_damaged_file_gets_one_warning_for_all_communicators() {
    edit '19s/4096/4K/'
    run 0 -np 3 "$top_builddir/tests/suite/suite" --only device --thin 20 'comms.split*'
    counts err 1 'NCCL runs every call'
    said 'tuning.json, line 19: .* expected near '
    said 'Correct that line, or tune again'
}

# info CODE [FLAG...]
info() {
    local code=0
    "$top_builddir/launcher/gpucoll-info" "${@:2}" >out 2>err || code=$?
    ((code == $1)) || fail "gpucoll-info exited with $code"
}

test_info_says_whether_the_file_reads() {
    info 0
    counts out 1 '^tuning +.*version1.json reads, and has tables for 8, 3 and 2 ranks$'
    info 0 --json
    tr -d ' \n' <out | grep -F 'version1.json","ranks":[8,3,2]}' || fail "the JSON lacks the tables"
    sed '19s/4096/4K/' "$fixture" >bad.json
    GPUCOLL_TUNING=bad.json info 1
    counts out 1 '^ +bad.json, line 19: .* expected near '
    GPUCOLL_TUNING=bad.json info 1 --json
    counts out 1 '"reason": "bad.json, line 19: '
    GPUCOLL_TUNING='' info 0
    counts out 0 '^tuning'
}

test_bad_links_fall_back() {
    MOCK_LINK=pcie falls_back 'GPU 0000:26:00.0 has no native atomics on its link to GPU 0000:28:00.0' 2 --gpus 6,7
    MOCK_LINK=corrupts MOCK_LINK_AFTER=$((self_test_results - 1)) falls_back 'sendrecv .* is wrong on rank' 3 --gpus 5-7
    MOCK_FAIL=cuIpcOpenMemHandle MOCK_FAIL_RANK=1 falls_back cuIpcOpenMemHandle 2
}

test_peer_says_why_it_cannot_serve() {
    MOCK_LINK=none GPUCOLL_BACKENDS=peer sweep 1 2 --gpus 6,7
    said 'peer: GPU 0000:26:00.0 has no peer access to GPU 0000:28:00.0'
}

run_tests 3
