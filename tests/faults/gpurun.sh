#!/bin/bash
# What gpurun adds: --status, and naming the ranks that are absent from MPI_Init.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/faults/common.sh
. "$top_srcdir/tests/faults/common.sh"

# status_shows PID REGEX
status_shows() {
    "${gpurun[0]}" --status "$1" >status 2>&1 && grep -qE -- "$2" status
}

test_status_names_who_holds_up_the_rest() {
    route='staged(shm)'
    take_route
    play late
    patiently status_shows "$job" '^ +0 .* [1-9][0-9]*\.[0-9] s  in device call 6'
    counts status 1 "^Held up by $culprit\\.\$"
    counts status 1 '^communicator "late"$'
    counts status 1 "^ +2  $(hostname) +$(pid_of 2)  [0-9a-fA-F:.]{12,} +-  last made device call 5: $sum\$"
    kill -STOP "$(pid_of 0)"
    patiently status_shows "$job" '^ +0 .* no answer: stopped, or cut off$'
    patiently status_shows "$(pid_of 1)" '^Held up by ranks 0,2 \(.*\)\.$'
    patiently refuses_status "$(pid_of 0)" 1 'each is stopped'
    kill -CONT "$(pid_of 0)"
    touch cue.late
    ends 0
    counts err 0 .
}

# refuses_status PID CODE REGEX
refuses_status() {
    local code=0
    "${gpurun[0]}" --status "$1" 2>status || code=$?
    [[ $code == "$2" ]] && grep -qE -- "$3" status
}

test_status_says_why_it_has_nothing_to_show() {
    refuses_status $BASHPID 1 'found no rank of that process' || fail "$(<status)"
    refuses_status 2147483647 1 'there is no process 2147483647' || fail "$(<status)"
    refuses_status ./app 2 'takes one process id or none, not "./app"' || fail "$(<status)"
}

# Ranks from $1 on wait for the file "cue" before they start the program, which is the script's child.
dawdle='[ $RANK -lt $1 ] || until [ -e cue ]; do sleep 0.1; done; shift; "$@"; exit'

test_ranks_absent_from_mpi_init_are_named() {
    GPUCOLL_WARN_AFTER=1 start -np 3 sh -c "$dawdle" sh 1 "$peer" sum
    patiently grep -q '^gpurun: MPI_Init has waited 1 s for ranks 1-2 to call it\.$' err
    touch cue
    finish 0
    counts err 1 'has waited'
    printed "rank "{0,1,2}", 3 here, sum 3"
}

test_mpi_init_times_out() {
    run 124 -np 2 -x GPUCOLL_TIMEOUT=0.5 sh -c "$dawdle" sh 1 "$peer" sum
    said '^gpurun: MPI_Init has waited 0\.5 s for rank 1 \(.+\) to call it\.$'
}

test_nobody_is_absent_from_a_job_without_mpi() {
    GPUCOLL_TIMEOUT=0.2 run 0 -np 2 sh -c 'sleep $RANK'
    counts err 0 .
}

test_nobody_is_absent_after_mpi_has_ended() {
    GPUCOLL_TIMEOUT=4 run 0 -np 2 sh -c '"$0" sum && sleep $((RANK * 5))' "$peer"
    counts err 0 .
}

test_survivors_get_time_only_where_faults_return() {
    local script='[ $RANK = 0 ] || exit 7; sleep 2; echo saved; exit 1'
    run 7 -np 2 -x GPUCOLL_ON_FAULT=return sh -c "$script"
    printed saved
    run 7 -np 2 sh -c "${script/sleep 2/sleep 9}"
    counts out 0 .
}

test_a_killed_rank_is_named_before_those_that_noticed() {
    run 137 -np 2 -x GPUCOLL_ON_FAULT=return sh -c '[ $RANK = 1 ] || exit 1; sleep 0.5; kill -KILL $$'
    said_last '^gpurun: rank 1 on .* was killed by signal 9'
}

run_tests 6
