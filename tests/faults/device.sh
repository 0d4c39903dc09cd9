#!/bin/bash
# Faults on the device's routes, with the stand-in GPUs and NCCL.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/faults/common.sh
. "$top_srcdir/tests/faults/common.sh"

[[ ${GC_KERNEL_IMAGES-unknown} ]] || skip "this build has no GPU kernels"
a_wait_for_a_message_is_shown() {
    GPUCOLL_WARN_AFTER=0.5 play message
    shows 'rank 0 .*  in a message to or from rank 2'
    touch cue.message
    ends 0
}

# The watchdog may see it before the last rank has come to its destroy.
a_send_with_no_receive_is_a_fault() {
    play unreceived
    ends 1
    reports '(  rank 2 sent 1 more on the device than rank 1 received from it|rank 1 .* stopped short of .*)'
}

for each in ipc nccl 'staged(shm)'; do
    on "$each" "${ending[@]}" "${warning[@]}" "${returning[@]}" a_ring_that_one_leaves_early_returns
done
on ipc a_wait_for_a_message_is_shown a_send_with_no_receive_is_a_fault a_set_up_against_a_call_ends_the_job
on ipc+nccl a_mismatch_and_a_death_return
on 'staged(mpi)' a_call_that_cannot_return_ends_the_job
run_tests 6
