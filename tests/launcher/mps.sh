#!/bin/bash
# gpurun --mps starts one daemon, and always stops it.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

mkdir "$work/bin"
ln -s "$top_srcdir/tests/launcher/mps-control" "$work/bin/nvidia-cuda-mps-control"
export PATH=$work/bin:$PATH MPS_LOG=log

# No rank ends before all have started.
served='kill -0 "$(cat $CUDA_MPS_PIPE_DIRECTORY/control)" || exit 9; echo $CUDA_VISIBLE_DEVICES >>ranks
    until [ $(wc -l <ranks) = $WORLD_SIZE ]; do sleep 0.1; done;'

was_stopped() {
    soon are_gone log.pids
    [[ $(<log) == $'start\nquit' ]] || fail "the daemon's log is: $(<log)"
}

test_ranks_share_one_daemon_and_name_gpus_by_uuid() {
    LD_LIBRARY_PATH=$mock MOCK_GPUS=2 CUDA_VISIBLE_DEVICES=1 run 0 -np 3 --mps sh -c "$served"
    are_gone log.pids || fail "gpurun returned before the daemon had gone"
    was_stopped
    [[ $(grep -c '^GPU-a1[^,]*$' ranks) == 3 ]] || fail "the ranks saw $(<ranks)"
}

test_it_stops_after_a_failure() {
    run 4 -np 2 --mps sh -c "$served"' [ $RANK = 0 ] && exit 4; sleep 300'
    was_stopped
}

test_it_stops_after_sigkill() {
    start -np 2 --mps sh -c "$served"' trap "" TERM; sleep 300'
    soon has_lines 2 ranks
    kill -KILL $job
    was_stopped
}

test_a_daemon_that_will_not_quit_is_killed() {
    MPS_DEAF=1 run 0 -np 1 --mps sh -c "$served"
    was_stopped
}

test_a_daemon_that_cannot_start_is_an_error() {
    MPS_BROKEN=1 run 125 -np 2 --mps touch ran
    said 'nvidia-cuda-mps-control -d failed: no driver'
    [[ ! -e ran ]]
}

run_tests 5
