# shellcheck shell=bash
# Jobs of the client, and what they must print. Read tests/launcher/common.sh first, and set $client and $library.
unset RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE
export LC_ALL=C ASAN_OPTIONS=verify_asan_link_order=0 LSAN_OPTIONS=detect_leaks=0
launcher=()

# run_client ARGUMENT...: with $library preloaded, and under $launcher. Its exit code is left in $code.
run_client() {
    # A mock machine has just the GPUs that the job uses, or gpucoll would warn of idle ones.
    local -x MOCK_GPUS=1
    [[ ! $* =~ --gpus\ ([0-9]+) ]] || MOCK_GPUS=${BASH_REMATCH[1]}
    code=0
    echo "client $*"
    timeout -k 5 "${LIMIT:-300}" "${launcher[@]}" env LD_PRELOAD="${library?}" "${client:?}" \
        --deadline "${DEADLINE:-150}" "$@" >out 2>err || code=$?
    counts err 0 'mock: misuse|cannot be preloaded'
}

attempt() {
    run_client "$@"
    counts err 0 '^FAIL '
}

# is_caught REGEX ARGUMENT...: the client itself finds something wrong.
is_caught() {
    run_client "${@:2}"
    ((code == 124 || code == 125)) || fail "the client exited with $code"
    said "^FAIL .*$1"
}

# works ARGUMENT...: the cases pass.
works() {
    attempt "$@"
    ((code == 0)) || fail "the client exited with $code"
    grep -q '^ok ' out || fail 'no case ran'
}

# passes ARGUMENT...: and gpucoll says nothing.
passes() {
    works "$@"
    counts err 0 '^gpucoll:'
}

# The tests below take the client's layout as arguments. They need a process for each of three ranks.

endings_are_silent() {
    passes "$@" exits.exit
    passes "$@" exits.at_once
}

a_rank_may_linger() {
    GPUCOLL_WARN_AFTER=5 GPUCOLL_TIMEOUT=5 passes "$@" exits.linger
}

# expect FAULT: set $report to the first line that it gets, and $told and $survivors to numbers of ranks.
expect() {
    told=3 survivors=2
    case $1 in
    count | operation) report='ranks disagree in call [0-9]+ ' ;;
    message) report='ranks disagree in a message ' ;;
    then_abort) report='ranks disagree in ' ;;
    graph_stall) report='  ranks 0-1 .* in a call of a CUDA graph' ;;
    graph) report='ranks disagree in (a call|call [0-9]+) ' ;;
    others_*) report='ranks? [12].* (stopped short of the calls|died or exited)' told=1 survivors=1 ;;
    kill) report='rank 2 .*died or exited' told=2 ;;
    stall) report='communicator ".*" has waited [0-9.]+ s for rank 2' told=2 ;;
    esac
}

# with_fault FAULT ARGUMENT...: only a stall is timed, so that no other fault can pass as a timeout.
with_fault() {
    expect "$1"
    [[ $1 != *stall ]] || local -x GPUCOLL_TIMEOUT=${STALL_SECONDS:-3}
    attempt "${@:2}" "faults.$1"
}

# ends_the_job FAULT LAYOUT...
ends_the_job() {
    with_fault "$@"
    ((code == 1)) || fail "the client exited with $code"
    said "^gpucoll: $report"
    [[ $1 != kill ]] || counts out 1 '^exit codes: [1-9][0-9]* [1-9][0-9]* 137$'
}

# returns FAULT RECOVERY LAYOUT...
returns() {
    GPUCOLL_ON_FAULT='return' with_fault "$1" --recover "${@:2}"
    counts out 1 "^exit codes: 0 0 $([[ $1 == kill ]] && echo 137 || echo 0)\$"
    counts out "$told" "^rank [0-2] got error [568]: $report"
    counts out "$survivors" '^rank [01] went on$'
    counts err 0 '^gpucoll:'
}

# define_fault_tests NAME LAYOUT...
define_fault_tests() {
    local fault
    for fault in count operation message graph others_destroy others_exit kill stall; do
        eval "test_$1_${fault}_ends_the_job() { ends_the_job $fault ${*:2}; }"
        eval "test_$1_${fault}_returns_then_abort() { returns $fault abort ${*:2}; }"
        eval "test_$1_${fault}_returns_then_shrink() { returns $fault shrink ${*:2}; }"
    done
    for fault in then_abort graph_stall; do
        eval "test_$1_${fault}_ends_the_job() { ends_the_job $fault ${*:2}; }"
    done
}
