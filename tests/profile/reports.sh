#!/bin/bash
# Reports are true for a job with several communicators, through our interface and under --accelerate-mpi.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/profile/common.sh
. "$top_srcdir/tests/profile/common.sh"

has_one_report() {
    counts err 1 '^gpucoll: [^ ].*:$'
}

status_shows() {
    "${gpurun[0]}" --status "$job" >status 2>&1 && grep -qE -- "$1" status
}

# a_sleeper_is_found FILE ARGUMENT...
a_sleeper_is_found() {
    local pid
    GPUCOLL_WARN_AFTER=2 start -np 4 "${@:2}" asleep
    soon grep -qE "has waited [0-9.]+ s for $(who 3):\$" err
    soon status_shows "^ +1 .*waiting on communicator \"column\" \\[1,3\\], in .* at .*$(site "$1" column)"
    soon status_shows "^ +2 .*waiting on communicator \"row\" \\[2-3\\], in .* at .*$(site "$1" row)"
    soon status_shows "^  $(who 3)  last made "
    soon status_shows "^Held up by $(who 3)"
    pid=$(sed -n 's/^Held up by rank 3 ([^ ]*, pid \([0-9]*\)).*/\1/p' status)
    grep -qzE '^(OMPI_COMM_WORLD|PMI)_RANK=3$' "/proc/$pid/environ" || fail "process $pid is not rank 3"
    touch cue
    finish 0
    (($(grep -cE 'has waited [0-7](\.[0-9])? s for rank 3' err) <= 1)) || fail "several ranks warned"
    counts err 0 'The stack of'
}

# a_timeout_shows_the_sleeper FILE ARGUMENT...
a_timeout_shows_the_sleeper() {
    GPUCOLL_TIMEOUT=2 run 1 -np 4 "${@:2}" asleep
    has_one_report
    said "The stack of $(who 3)"
    said "^gpucoll:   .*$(site "$1" asleep)"
}

a_cycle_is_shown() {
    GPUCOLL_TIMEOUT=3 run 1 -np 4 "${@:2}" cycle
    has_one_report
    said 'in a cycle of waits:$'
    counts err 4 '\)  waits for rank [0-3] on communicator "(row|column)"'
}

work_after_the_last_call_is_no_stall() {
    GPUCOLL_WARN_AFTER=1.5 run 0 -np 4 "${@:2}" works_on
    counts err 0 'finalize|Finalize|destroy'
}

for each in a_sleeper_is_found a_timeout_shows_the_sleeper a_cycle_is_shown work_after_the_last_call_is_no_stall; do
    eval "test_$each() { $each grid.c \"\$grid\"; }"
    eval "test_mpi_$each() { $each grid_mpi.c --accelerate-mpi \"\$grid_mpi\"; }"
done

test_a_mismatch_shows_both_lines() {
    run 1 -np 4 "$grid" differs
    has_one_report
    said 'ranks disagree in call 2 on communicator "row" \[2-3\]:'
    said "$(who 2)  allreduce .* sum at .*$(site grid.c row)"
    said "$(who 3)  allreduce .* max at .*$(site grid.c differs)"
    said "The stack of $(who 3)"
}

# mpi_fails SCENE
mpi_fails() {
    run 1 -np 4 --accelerate-mpi "$grid_mpi" "$1"
    has_one_report
}

test_mpi_a_first_call_with_another_operation_ends_the_job() {
    mpi_fails differs
    said 'ranks disagree in a call on communicator "grid":'
    said "$(who 3)  MPI_Allreduce count=1 MPI_DOUBLE MPI_MAX at "
}

test_mpi_a_wrong_order_ends_the_job() {
    mpi_fails has_another_order
    said "$(who 3)  MPI_Barrier at "
}

test_mpi_a_skipped_call_that_holds_up_nobody_ends_the_job() {
    mpi_fails skips_a_broadcast
    said "$(who 3) stopped short of the calls that others make on communicator \"grid\":"
    said 'ranks 0-2 .*  last made MPI_Bcast count=1 MPI_DOUBLE root=0 at .*; then MPI_Finalize$'
}

test_mpi_a_wait_for_a_message_is_followed() {
    GPUCOLL_TIMEOUT=2 mpi_fails receives_in_vain
    said "$(who 3)  in MPI_Recv.* at .*$(site grid_mpi.c 'in vain')"
    said 'in a cycle of waits:$'
}

test_mpi_a_wait_on_an_intercommunicator_is_timed() {
    GPUCOLL_TIMEOUT=2 mpi_fails asleep_between_groups
    said "communicator \"between\" has waited [0-9.]+ s for $(who 3):"
}

test_mpi_communicators_may_come_and_go() {
    run 0 -np 4 --accelerate-mpi "$grid_mpi" makes_communicators 300
    counts err 0 '^gpucoll:'
}

run_tests 3
