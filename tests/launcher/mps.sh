#!/bin/bash
# gpurun --mps starts one daemon, and always stops it. Without it, gpurun says when it would help.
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

advised() {
    [[ $(grep -c 'take turns .* --mps' err) == "$1" ]] || fail "--mps was not advised $1 times"
}

test_ranks_that_take_turns_are_told_once() {
    export LD_LIBRARY_PATH=$mock MOCK_GPUS=2 CUDA_MPS_PIPE_DIRECTORY=$PWD
    run 0 -np 5 true
    advised 1
    run 0 -np 2 --isolate true
    advised 0
    run 0 -np 3 --mps true
    advised 0
    GPUCOLL_LOG=error run 0 -np 3 true
    advised 0
    GPUCOLL_DEVICE=none run 0 -np 3 true
    advised 0
    CUDA_VISIBLE_DEVICES='' run 0 -np 3 true
    advised 0
    touch control
    run 0 -np 3 true
    advised 0
}

test_a_host_without_mps_gets_no_advice() {
    LD_LIBRARY_PATH=$mock MOCK_GPUS=1 CUDA_MPS_PIPE_DIRECTORY=$PWD run 0 -np 2 -x PATH=/nowhere /bin/true
    advised 0
}

test_it_combines_with_accelerate_nccl() {
    install_in prefix
    LD_LIBRARY_PATH=$mock MOCK_GPUS=1 run 0 -np 2 --mps --accelerate-nccl sh -c "$served"'
        echo $LOCAL_RANK $LD_PRELOAD; ! grep libnccl "/proc/$(cat log.pids)/maps"'
    printed "0 $nccl" "0 $nccl"
    was_stopped
}

run_tests 5
