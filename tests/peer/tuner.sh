#!/bin/bash
# gpucoll-tune on the mock, whose times mean nothing. So no test counts on who wins.
# shellcheck source=tests/peer/common.sh
. "${top_srcdir:?}/tests/peer/common.sh"

tuner=$top_builddir/bench/gpucoll-tune

# tune CODE GPUS: with no time, it does the least that it must.
tune() {
    run "$1" --gpus "$2" "$tuner" -o tuned.json -e 16K -s 1e-9
    counts err 0 'mock: misuse'
}

test_eight_gpus() {
    tune 0 0-7
    counts err 0 .
    counts out 3 '% +[842] ranks: 20 checked calls, no wrong element$'
    counts out 3 '^\[[# ]{10}\] +[0-9]+% +allreduce( +[0-9.]+\*?){6}$'
    counts out 1 '^\[#{10}\] 100% +sendrecv '
    diff <(sed '/"peer"/q' "$fixture") <(sed '/"peer"/q' tuned.json)
    counts tuned.json 3 '"ranks": [842],'
    counts tuned.json 3 '"sendrecv": false'
    GPUCOLL_TUNING=tuned.json sweep 0 2 --gpus 3,6
    counts err 0 .
}

# switches_nothing_on REGEX: not even what an older file did.
switches_nothing_on() {
    cp "$fixture" tuned.json
    chmod u+w tuned.json
    tune 1 6,7
    said "$1"
    said '^gpucoll-tune: the peer kernels are not proved on this node'
    counts tuned.json 0 '"ranks"'
    counts err 0 GPUCOLL_BACKENDS
}

test_a_hang_switches_nothing_on() {
    MOCK_LINK=loses switches_nothing_on '^gpucoll-tune: cannot use peer: the self-test failed .* did not end'
}

# keeps_the_file REGEX
keeps_the_file() {
    cat "$fixture" >tuned.json
    tune 1 6,7
    said "$1"
    counts err 0 'GPUCOLL_BACKENDS|not proved'
    cmp "$fixture" tuned.json
}

test_other_failures_keep_an_older_file() {
    MOCK_FAIL=cuMemAlloc MOCK_FAIL_RANK=1 MOCK_FAIL_AFTER=4 keeps_the_file 'tuned.json is left as it was'
    MOCK_FAIL=cuIpcOpenMemHandle MOCK_FAIL_RANK=1 keeps_the_file 'cannot use peer: .*cuIpcOpenMemHandle'
    GPUCOLL_NCCL_LIBRARY=/nonexistent keeps_the_file 'cannot use nccl: '
}

test_one_wrong_element_switches_nothing_on() {
    export MOCK_LINK=corrupts
    MOCK_LINK_AFTER=0 switches_nothing_on 'the self-test failed'
    MOCK_LINK_AFTER=$((self_test_results + 1)) switches_nothing_on 'got (1 element|2 elements) wrong'
    counts out 0 'checked calls'
    MOCK_LINK_AFTER=$((self_test_results + 12)) switches_nothing_on 'got (1 element|2 elements) wrong'
    counts out 1 ' allreduce '
    unset MOCK_LINK
    GPUCOLL_TUNING=tuned.json sweep 0 2 --gpus 6,7
    counts out 0 peer
    counts err 1 'tuned.json has no tables, so NCCL runs every call'
}

test_a_node_that_cannot_be_tuned_gets_no_file() {
    MOCK_LINK=pcie tune 1 6,7
    counts err 1 '^gpucoll-tune: GPU 0000:26:00.0 has no native atomics'
    tune 1 0
    said '^gpucoll-tune: 1 rank is on 1 GPU, so there is nothing to tune'
    GPUCOLL_NCCL_LIBRARY=/nonexistent tune 1 0,1
    said '^gpucoll-tune: .*nccl: '
    run 1 --gpus 0,1 "$tuner" -o absent/tuned.json
    counts err 1 '^gpucoll-tune: cannot write absent/tuned.json: No such file'
    [[ $(echo *) == 'err out' ]] || fail "it left $(echo *)"
}

# refuses REGEX ARGUMENT...
refuses() {
    local code=0
    GPUCOLL_MPI_LIBRARY=none "$tuner" "${@:2}" 2>err || code=$?
    ((code == 2)) || fail "it exited with $code"
    said "^gpucoll-tune: $1"
}

test_usage() {
    refuses 'no file is named'
    refuses 'x.json is not a flag' x.json
    refuses '-o: give it a value' -o
    refuses '-e 1K: give at least 16K' -o x -e 1K
    refuses '--seconds=soon: give a number of seconds' -o x --seconds=soon
    refuses '--fast: there is no such flag' --fast
}

run_tests 2
