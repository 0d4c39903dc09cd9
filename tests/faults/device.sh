#!/bin/bash
# Faults on the device's routes, with the mock GPUs and NCCL.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/faults/common.sh
. "$top_srcdir/tests/faults/common.sh"

[[ ${GC_KERNEL_IMAGES-unknown} ]] || skip "this build has no GPU kernels"
a_wait_for_a_message_is_shown() {
    GPUCOLL_WARN_AFTER=0.5 play message
    shows "rank 0 .*  in a message to or from rank 2 $at"
    touch cue.message
    ends 0
    said 'Set GPUCOLL_TIMEOUT to end'
}

a_warning_does_not_ask_for_a_limit_that_is_set() {
    GPUCOLL_WARN_AFTER=0.5 GPUCOLL_TIMEOUT=1000 play message
    shows "rank 0 .*  in a message to or from rank 2 $at"
    touch cue.message
    ends 0
    said 'The job goes on until the wait reaches GPUCOLL_TIMEOUT'
    counts err 0 'Set GPUCOLL_TIMEOUT'
}

# The watchdog may see it before the last rank has come to its destroy.
a_send_with_no_receive_is_a_fault() {
    play unreceived
    ends 1
    reports '(  rank 2 .* sent 1 more on the device than rank 1 .* received from it|rank 1 .* stopped short of .*)'
    said '[Gg]ive each send a receive'
}

# The waiting ranks are polling NCCL when the fault aborts its communicator.
a_fault_ends_a_poll() {
    NCCL_COMM_BLOCKING=0 MOCK_NCCL_SLOW_LAUNCH=1 GPUCOLL_ON_FAULT='return' play destroy
    ends 0
    returns destroy ERR_PEER 3
}

a_call_that_nccl_does_not_give_up_ends_the_job() {
    GPUCOLL_ON_FAULT='return' GPUCOLL_TIMEOUT=2 play stalled
    ends 1
    counts err 1 '^gpucoll: GPUCOLL_ON_FAULT=return cannot be kept: rank 0 .* NCCL has not given up in 3 s\.$'
}

for each in ipc nccl 'staged(shm)'; do
    on "$each" "${ending[@]}" "${warning[@]}" "${returning[@]}" a_ring_that_one_leaves_early_returns \
        a_graph_that_one_rank_does_not_launch_is_timed
done
on ipc a_wait_for_a_message_is_shown a_send_with_no_receive_is_a_fault a_set_up_against_a_call_ends_the_job
on ipc a_warning_does_not_ask_for_a_limit_that_is_set
on ipc+nccl a_mismatch_and_a_death_return
on nccl a_wait_for_a_message_is_shown a_send_with_no_receive_is_a_fault a_fault_ends_a_poll \
    a_call_that_nccl_does_not_give_up_ends_the_job
on 'staged(mpi)' every_mismatch_returns
run_tests 6
