#!/bin/bash
# Faults on the host's routes, and those that are the same on every route.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/faults/common.sh
. "$top_srcdir/tests/faults/common.sh"

a_refused_call_is_explained_at_once() {
    GPUCOLL_WARN_AFTER=1000 play refused
    warns refused "$culprit"
    said "  $culprit  last made call 5: $sum; this was refused: allreduce: send is NULL"
    touch cue.refused
    ends 0
    returns refused OK 3
}

latecomers_to_a_set_up_are_named() {
    GPUCOLL_WARN_AFTER=0.5 play split create
    warns split "$culprit"
    shows "$others  in making another communicator $at"
    touch cue.split
    warns other 'rank 2'
    touch cue.create
    ends 0
    returns split OK 3
    returns create OK 3
}

a_set_up_times_out() {
    GPUCOLL_TIMEOUT=2 play --culprit 0 create
    ends 1
    counts err 1 '^gpucoll: communicator "other" has waited 2 s for rank 0 to begin making it\.$'
}

different_set_ups_are_a_mismatch() {
    GPUCOLL_ON_FAULT='return' play setup
    ends 0
    returns setup ERR_MISMATCH 3 'ranks disagree in a set-up on communicator "setup"\.'
}

a_set_up_against_a_request_ends_the_job_only_if_that_is_waited_for() {
    GPUCOLL_WARN_AFTER=0.5 play overtaken dup
    shows "$culprit  in making another communicator $at"
    touch cue.overtaken
    ends 1
    returns overtaken OK 3
    counts err 1 '^gpucoll: ranks disagree in a set-up on communicator "dup":$'
}

a_late_sender_is_named() {
    GPUCOLL_WARN_AFTER=0.5 play message
    shows "rank 0 .*  in a message to or from rank 2 $at"
    warns message "$culprit"
    touch cue.message
    ends 0
}

a_sender_that_has_left_is_a_fault() {
    GPUCOLL_ON_FAULT='return' play unsent
    ends 0
    returns unsent ERR_PEER 3 "$culprit stopped short of the calls that others make on communicator \"unsent\":"
}

a_wrong_message_is_shown_by_its_size() {
    play short
    ends 1
    reports "  $culprit sends  4000 bytes" '  rank 0 .* expects  sendrecv count=1024 float32' \
        "  $culprit  made its latest message $at"
}

a_send_with_no_receive_ends_the_job() {
    play unreceived
    ends 1
    reports 'a message was never received on communicator "unreceived":' \
        "  $culprit sent 1 more on the host than rank 1 .* received from it"
}

a_group_that_is_left_open_gets_a_warning() {
    play group
    ends 0
    counts err 1 "^gpucoll: $culprit leaves communicator \"world\" with a group open"
    counts err 1 '^gpucoll:'
}

test_many_short_waits_for_messages_are_no_timeout() {
    route=shm launch=(-np 2)
    GPUCOLL_TIMEOUT=2 play trickle
    finish 0
    returns trickle OK 2
}

test_the_first_rank_of_six_may_be_the_culprit() {
    route=shm launch=(-np 6)
    play --culprit 0 root
    ends 1
    reports "  rank 0 .*  broadcast count=1024 float32 root=1 $at" "  ranks 1-5 .*  broadcast count=1024 float32 root=0 $at"
}

# by_mpirun SCENE: with no gpurun.
by_mpirun() {
    local flags=() code=0
    [[ ${GC_MPI_FAMILY:?} != openmpi ]] || flags=(--allow-run-as-root --oversubscribe)
    timeout -k 10 120 "${GC_MPI_LAUNCHER:?}" "${flags[@]}" -np 3 "$actor" "$1" >out 2>err || code=$?
    ((code > 0 && code < 124)) || fail "mpirun exited with $code"
    leaves_no_rank
    # shellcheck disable=SC2031 # this test's own, where mpirun may leave its files
    rm -r "${TMPDIR:?}" && mkdir "$TMPDIR"
}

test_plain_mpirun_reports_a_mismatch() {
    by_mpirun collective
    reports "  $others  $sum" "  $culprit  barrier $at"
}

test_plain_mpirun_reports_a_timeout() {
    GPUCOLL_BACKENDS=mpi GPUCOLL_TIMEOUT=2 by_mpirun never
    reports "  $others  in call 6: $sum" "  $culprit  last made call 5: $sum"
}

on shm "${ending[@]}" "${warning[@]}" "${returning[@]}" a_refused_call_is_explained_at_once \
    latecomers_to_a_set_up_are_named a_set_up_times_out different_set_ups_are_a_mismatch a_late_sender_is_named \
    a_send_with_no_receive_ends_the_job a_group_that_is_left_open_gets_a_warning \
    a_set_up_against_a_request_ends_the_job_only_if_that_is_waited_for
on mpi "${ending[@]}" "${warning[@]}" "${returning[@]}" a_call_that_cannot_return_ends_the_job \
    a_sender_that_has_left_is_a_fault a_set_up_against_a_call_ends_the_job a_wrong_message_is_shown_by_its_size
on shm+mpi every_mismatch_returns
run_tests 6
