#!/bin/bash
# Communicators with no MPI on one host: from an id, and from gpucoll_init under torchrun's variables.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/sockets/jobs.sh
. "$top_srcdir/tests/sockets/jobs.sh"

member=$top_builddir/tests/sockets/member recover=$top_builddir/examples/recover routes=(shm -)
unset "${!NCCL_@}" "${!MOCK_@}"
export GPUCOLL_DEVICE=none NCCL_SOCKET_IFNAME='=lo'

use_mock() {
    unset GPUCOLL_DEVICE
    export MOCK_GPUS=$1 GPUCOLL_NCCL_LIBRARY=$mock LD_LIBRARY_PATH=$mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

take_route() {
    routes=(shm "$1")
    case $1 in
    shm) routes=(shm -) ;;
    ipc) use_mock 1 ;;
    nccl) use_mock 4 ;;
    staged*) use_mock 4 && export GPUCOLL_BACKENDS=shm ;;
    esac
}

with_local_rank() {
    LOCAL_RANK=$1 "${@:2}"
}

as_torchrun() {
    id=- place=with_local_rank
    export LOCAL_WORLD_SIZE=3 MASTER_ADDR=localhost MASTER_PORT=29500 TORCHELASTIC_RUN_ID=$PWD
}

test_init_joins_torchruns_ranks_and_names_a_late_one() {
    as_torchrun
    GPUCOLL_WARN_AFTER=0.3 begin calls 2 0
    soon grep -q '^gpucoll: rank 0 .* has waited [0-9.]* s for rank 1, to make a new communicator' err
    begin calls 1
    exits 0 0 0
    counts out 3 'ended with GPUCOLL_OK'
}

test_init_on_several_hosts_names_the_calls_that_work() {
    as_torchrun
    size=6 begin calls 0
    exits 4
    counts out 1 GPUCOLL_ERR_UNAVAILABLE
    counts out 1 'gpucoll_comm_from_id.*gpucoll\.from_torch'
}

test_init_refuses_a_job_with_no_name_or_a_bad_rank() {
    as_torchrun
    begin calls 3
    exits 4
    counts out 1 'GPUCOLL_ERR_ARGUMENT: .*RANK'
    unset MASTER_ADDR MASTER_PORT TORCHELASTIC_RUN_ID
    begin calls 0
    exits 4
    grep -q MASTER_PORT out || fail "the remedy is missing"
}

test_a_timeout_in_joining_ends_the_rank() {
    GPUCOLL_TIMEOUT=1 begin calls 0
    exits 1
    said '^gpucoll: rank 0 .* has waited 1 s for ranks 1-2,'
}

test_the_status_shows_a_death_with_no_call_in_flight() {
    GPUCOLL_ON_FAULT='return' begin idle 0 1 2
    soon has_lines 3 out
    touch cue
    exits 0 0 137
    counts out 2 'got rank 2 .* died'
    counts out 0 '  in (a )?call'
}

test_an_abort_that_ends_the_job_is_reported() {
    begin abort_and_stay 0 1 2
    soon grep -q '^gpucoll: rank 0 .*abort' err
    touch cue
    exits 0 1 1
}

a_child_of_fork_leaves_its_parents_communicator_alone() {
    begin fork 0 1 2
    exits 0 0 0
    as_torchrun
    begin fork 0 1 2
    exits 0 0 0
    counts out 6 'ended with GPUCOLL_OK'
}

a_fault_may_come_at_any_step_of_a_set_up() {
    LSAN_OPTIONS=detect_leaks=0 "$top_builddir/tests/sockets/interrupted" 3 1 >out 2>err || fail "status $?"
    counts out 3 'had [0-9]{2,} lives'
    counts err 0 'gpucoll: |mock: misuse'
}

faults=(survivors_recover a_fault_may_come_at_any_step_of_a_set_up)
on shm "${everything[@]}" "${faults[@]}" a_child_of_fork_leaves_its_parents_communicator_alone
on nccl "${everything[@]}" "${faults[@]}"
on 'staged(shm)' calls_work_with_split_and_dup a_death_returns
if [[ ${GC_KERNEL_IMAGES-unknown} ]]; then
    on ipc "${everything[@]}" "${faults[@]}" a_child_of_fork_leaves_its_parents_communicator_alone
else
    echo "# skip ipc: this build has no GPU kernels"
fi
run_tests 4
