#!/bin/bash
# Real jobs on several hosts.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/cluster.sh
. "${top_srcdir:?}/tests/launcher/cluster.sh"

needs_mpi
unset LD_LIBRARY_PATH
give_gpus bee 3
give_gpus cat 1

test_ranks_fill_uneven_hosts_in_order() {
    printf '\xef\xbb\xbfbee slots=2\r\n# ours\r\nlocalhost:1\r\n\r\nant\r\nant\r\nant\r\n' >hostfile
    run 0 --hostfile hostfile sh -c 'echo $RANK $(hostname) $LOCAL_RANK/$LOCAL_WORLD_SIZE; exec "$0" sum' "$peer"
    printed "0 bee 0/2" "1 bee 1/2" "2 head 0/1" "3 ant 0/3" "4 ant 1/3" "5 ant 2/3" \
        "rank "{0,1}", 2 here, sum 15" "rank 2, 1 here, sum 15" "rank "{3,4,5}", 3 here, sum 15"
}

where='echo $RANK $(hostname)'

# starter PATH: a scheduler's stand-in for ssh, which says that it was used.
starter() {
    mkdir -p "${1%/*}"
    printf '#!/bin/sh\ntouch "%s/started"\nexec "%s" "$@"\n' "$PWD" "$work/bin/ssh" >"$1"
    chmod +x "$1"
    unset HYDRA_LAUNCHER HYDRA_LAUNCHER_EXEC
}

test_grid_engine_starts_a_rank_for_each_gpu() {
    starter bin/arch/qrsh
    printf '%s all.q@host UNDEFINED\n' 'head 1' 'bee 8' 'cat 8' >hosts
    SGE_ROOT=$PWD ARC=arch JOB_ID=1 PE_HOSTFILE=$PWD/hosts run 0 sh -c "$where"
    printed '0 head' {1,2,3}' bee' '4 cat'
    said 'head gets ranks although it has no GPU'
    [[ -e started ]] || fail "qrsh was not used"
}

test_pbs_and_default_host_files_reach_their_hosts() {
    printf '%s\n' head ant ant >hosts
    PBS_JOBID=1 PBS_NODEFILE=$PWD/hosts run 0 sh -c "$where"
    printed '0 head' {1,2}' ant'
    printf '%s\n' 'bee slots=1' 'ant slots=1' 'unreachable slots=1' >hosts
    OMPI_MCA_orte_default_hostfile=$PWD/hosts run 0 -np 2 sh -c "$where"
    printed '0 bee' '1 ant'
}

test_each_host_has_its_own_user() {
    run 0 -H you@ant:1,jo@bee:1,cat:1 sh -c 'echo $(hostname) $SSH_USER'
    printed 'ant you' 'bee jo' cat
}

test_a_host_may_be_an_ipv6_address() {
    run 0 --dry-run true
    grep -q -- --map-by out || skip "only Open MPI takes one"
    ln -s ant.pid "$work/fd00::2.pid"
    touch "$work/fd00::2.profile"
    run 0 -H '[fd00::2]:2,bee:1' sh -c "$where"
    printed {0,1}' ant' '2 bee'
}

test_several_programs_are_one_world() {
    run 0 --mpmd -H ant:2,head:1,bee -np 1 "$peer" appnum : -np 4 sh -c "$where"'; exec "$0" appnum' "$peer"
    printed 'rank 0, program 0' 'rank '{1,2,3,4}', program 1' '1 ant' '2 head' {3,4}' bee'
}

test_each_host_counts_its_own_gpus() {
    CUDA_VISIBLE_DEVICES='' run 0 -H cat,bee --isolate sh -c 'echo $RANK $(hostname) $CUDA_VISIBLE_DEVICES | cut -c-12'
    printed "0 cat GPU-a0" "1 bee GPU-a0" "2 bee GPU-a1" "3 bee GPU-a2"
}

test_settings_and_arguments_reach_every_host() {
    local words=('' : 'a  b' "'" '"' '$HOME' $'x\ny')
    export GPUCOLL_LOG=info NCCL_DEBUG='a "b" $c' CUDA_LAUNCH_BLOCKING=1 MINE=$'1\n2' PATH=$PATH:/extra
    export LD_LIBRARY_PATH=/libraries NCCL_HOSTID=here
    run 0 -H head:1,ant:1 -x MINE -x 'OTHER=;x' sh -c 'printf "<%s>" "$GPUCOLL_LOG" "$NCCL_DEBUG" \
        "$CUDA_LAUNCH_BLOCKING" "$MINE" "$OTHER" "$PATH" "${LD_LIBRARY_PATH##*:}" "$@" >$RANK; echo $RANK $NCCL_HOSTID' \
        sh "${words[@]}"
    printf '<%s>' info "$NCCL_DEBUG" 1 "$MINE" ';x' "$PATH" /libraries "${words[@]}" >expected
    cmp expected 0
    cmp expected 1
    printed "0 here" 1
}

test_all_ranks_meet_on_the_host_of_rank_0() {
    local show='echo $GROUP_RANK/$GROUP_WORLD_SIZE $MASTER_ADDR; echo $MASTER_PORT $TORCHELASTIC_RUN_ID >>shared'
    run 0 -H bee:2,localhost:1,ant:1 sh -c "$show"
    printed "0/3 bee" "0/3 bee" "1/3 bee" "2/3 bee"
    [[ $(uniq shared) =~ ^[0-9]+\ [0-9a-f]+$ ]] || fail "the ranks have $(<shared)"
    run 0 -H localhost:1,ant:1 sh -c "$show"
    printed {0,1}"/2 head"
    MASTER_ADDR=192.0.2.2 MASTER_PORT=1234 run 0 -H ant:1,bee:1 sh -c 'echo $MASTER_ADDR $MASTER_PORT'
    printed "192.0.2.2 1234" "192.0.2.2 1234"
}

# Of gpurun's ports, all but the last three are taken there.
test_the_port_is_free_on_the_host_of_rank_0() {
    command -v python3 >/dev/null || skip "there is no python3"
    add_host dog 5
    nsenter --target "$(<"$work/dog.pid")" --net python3 "$top_srcdir/tests/launcher/hold_ports.py" 20000 28996 >held &
    soon test -s held
    start -H dog:1,ant:1 sh -c 'echo $MASTER_PORT; until [ -e over ]; do sleep 0.1; done'
    soon has_lines 2 out
    printed 28997 28997
    mkdir second
    (cd second && run 125 -H dog:1,ant:1 true && said 'dog has no free TCP port')
    touch over
    finish 0
    kill "$(<held)"
}

test_hosts_with_different_gpus_agree_on_the_nodes() {
    install_in prefix
    XLA_CLIENT_MEM_FRACTION=0.1 run 0 --accelerate-nccl -H cat:2,ant:2,bee:4 sh -c 'echo $RANK $(hostname) \
        $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK/$GROUP_WORLD_SIZE ${JAX_COORDINATOR_ADDRESS%:*} \
        $XLA_PYTHON_CLIENT_MEM_FRACTION'
    printed "0 cat 0/1 0/5 cat" "1 cat 0/1 1/5 cat" "2 ant 0/2 2/5 cat" "3 ant 1/2 2/5 cat" \
        "4 bee 0/3 3/5 cat" "5 bee 1/3 3/5 cat" "6 bee 2/3 3/5 cat" "7 bee 0/1 4/5 cat"
    [[ $(grep -c 'presented as 5 nodes' err) == 1 ]] || fail "not one line"
}

test_mps_is_advised_once_for_all_hosts() {
    mkdir bin
    ln -s "$top_srcdir/tests/launcher/mps-control" bin/nvidia-cuda-mps-control
    PATH=$PWD/bin:$PATH run 0 -H head:1,cat:2,bee:4 -x CUDA_MPS_PIPE_DIRECTORY="$PWD" true
    [[ $(grep -c -- --mps err) == 1 ]] || fail "not one line"
}

test_input_and_tags_cross_hosts() {
    echo hello | run 0 -H ant:1,bee:1 --tag-output sh -c 'cat; hostname'
    printed "[0] hello" "[0] ant" "[1] bee"
}

test_a_remote_failure_is_named() {
    run 137 -H ant:2,bee:1 "$peer" crash
    said_last "^gpurun: rank 2 on bee was killed by signal 9"
}

# Hydra does not name a host that it loses, and itself refuses a missing folder.
is_open_mpi() {
    run 0 --dry-run -np 1
    grep -q -- --map-by out
}

test_a_host_that_cannot_be_reached_is_named() {
    run 125 -H ant:1,nosuch:1 true
    said_last "^gpurun: .* started no rank on nosuch, and"
}

test_a_lost_host_is_named() {
    is_open_mpi || return 0
    start -H ant:1,bee:1 sh -c '[ $RANK = 0 ] || cut -d" " -f4 /proc/$PPID/stat >daemon; exec sleep 300'
    soon test -s daemon
    kill -KILL "$(<daemon)"
    finish 125
    said_last "^gpurun: .* lost its daemon on bee"
}

test_a_missing_working_folder_is_named() {
    is_open_mpi || return 0
    nsenter --target "$(<"$work/ant.pid")" --mount mount -t tmpfs none "$PWD"
    mkdir ours
    cd ours
    run 0 -H head:1,ant:2 sh -c '! env | grep ^GPURUN_'
    [[ $(grep -c 'has no folder' err) == 1 ]] || fail "not one warning"
    said "^gpurun: ant has no folder $PWD, so its ranks run in "
}

# leaves_nothing NUMBER KILLER [WRAPPER...]. The job gets a host of its own, where no other job cleans up after it.
leaves_nothing() {
    add_host "own$1" "$1"
    start -H "head:2,own$1:2" "${@:3}" "$peer" hang
    soon has_lines 4 out
    list_shared_memory
    "$2"
    leaves_no_shared_memory
    soon is_empty "/proc/$(<"$work/own$1.pid")/root/dev/shm"
}

kill_gpurun() {
    kill -KILL "$job"
}

deaf=(sh -c 'trap "" TERM; exec "$@"' sh)

test_sigkill_leaves_nothing_on_any_host() {
    leaves_nothing 6 kill_gpurun
}

test_sigkill_leaves_nothing_of_ranks_that_ignore_sigterm() {
    leaves_nothing 7 kill_gpurun "${deaf[@]}"
}

test_sigkill_of_the_launcher_leaves_nothing_on_any_host() {
    leaves_nothing 8 kill_launcher
}

test_sigkill_of_the_launcher_leaves_nothing_of_ranks_that_ignore_sigterm() {
    leaves_nothing 9 kill_launcher "${deaf[@]}"
}

test_the_suite_passes_on_uneven_hosts() {
    LSAN_OPTIONS=detect_leaks=0 GPUCOLL_DEVICE=none run 0 -H ant:1,head:1,bee:3 -x LSAN_OPTIONS \
        "$top_builddir/tests/suite/suite" --host-route shm+mpi --thin 6
    grep -q ' 0 failed, on 5 ranks' out err || fail "the suite did not finish"
}

# Over TCP, Open MPI 4 would write it past the end of the buffer.
test_a_message_too_long_is_refused() {
    LSAN_OPTIONS=detect_leaks=0 GPUCOLL_DEVICE=none run 0 -H ant:1,head:1,bee:3 -x LSAN_OPTIONS \
        "$top_builddir/tests/suite/suite" faults.wrong_message
    grep -q '^1 passed' out err || fail "the case did not run"
}

test_the_suite_passes_on_the_gpus_of_uneven_hosts() {
    LSAN_OPTIONS=detect_leaks=0 GPUCOLL_NCCL_LIBRARY=$mock run 0 -H cat,bee -x LSAN_OPTIONS \
        --backends shm,mpi "$top_builddir/tests/suite/suite" --only device --gpus 4 --thin 8 'results.*'
    grep -q ' 0 failed, on 4 ranks' out err || fail "the suite did not finish"
}

run_tests 2
