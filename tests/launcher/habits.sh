#!/bin/bash
# The options and host files that users bring from mpirun, srun and torchrun, and jobs in containers.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

test_ranks_for_each_node_have_every_spelling() {
    local option
    needs_mpi
    for option in -ppn -npernode --ntasks-per-node --nproc-per-node --nproc_per_node; do
        lays_out 'a=3 b=3' -H a:1,b $option 3
    done
    lays_out 'a=3 b=1' -hosts a,b,c -ppn=3 -n4
    lays_out 'a=4 b=4' -host a:1,b:9 --nproc-per-node=gpu
    run 2 -H a,b -ppn 2 -np 5 true
    said 'makes only 4'
}

test_nodes_share_the_ranks_evenly() {
    needs_mpi
    lays_out 'a=2 b=1' -H a,b,c --nnodes 2 -np3
    lays_out 'a=4 b=4' -H a,b,c --nodes 2 --oversubscribe --allow-run-as-root
    lays_out 'a=1 b=1' -H a,b --nodes 2 --ntasks 2 --ntasks-per-node 4
    run 2 --nodes 2 true
    said 'has only 1'
}

test_a_host_file_has_every_spelling() {
    needs_mpi
    printf '%s\n' 'a 2 all.q@a 0,0:0,1' 'b 1' >hosts
    lays_out 'a=2 b=1' -machinefile hosts
    lays_out 'a=2 b=1' -f hosts
}

test_no_hint_passes_another_launchers_option_on() {
    local option
    for option in -N2 -c -m --mca -genv --map-by --gres=gpu:1 --unheard-of; do
        run 2 $option 2 true
        counts err 0 "--launcher-arg[= ]-"
    done
    run 2 -N 2 true
    said '--ppn N .* --nodes N'
}

test_torchruns_options_and_scripts() {
    run 0 --standalone --nproc_per_node=2 --master_addr=localhost --master-port 1234 printenv MASTER_ADDR MASTER_PORT
    printed localhost 1234 localhost 1234
    touch train.py
    run 126 -n1 train.py
    said 'needs python before'
}

test_a_second_program_is_an_argument_unless_asked_for() {
    run 0 -np 1 echo A : -np 2 echo B
    printed 'A : -np 2 echo B'
    said 'give --mpmd'
    run 0 -np 1 -- echo A : -np 2 echo B
    counts err 0 .
    run 0 -np 1 echo 1 : 2
    counts err 0 .
    run 0 --mpmd -np 1 sh -c 'echo $RANK A $GPURUN_PROGRAM' : -n2 sh -c 'echo $RANK B $GPURUN_PROGRAM $WORLD_SIZE'
    printed '0 A 0' {1,2}' B 1 3'
    run 2 --mpmd -np 1 true : true
    said 'program 2 has no -np'
    run 2 --mpmd -np 1 true : -np 1 --mps true
    said 'cannot apply to one program'
}

test_a_lone_number_of_gpus_is_explained() {
    lays_out "$HOSTNAME=1" --gpus 2
    said 'GPU with index 2, and leaves the other 3 idle.*--gpus 0-1'
    lays_out "$HOSTNAME=4" --gpus all
    lays_out "$HOSTNAME=1" --gpus 2-2
    counts err 0 .
    run 2 --dry-run --topology "$four_gpus" --gpus 4
    said 'no count. Or write --gpus all'
}

test_a_rank_may_have_several_gpus() {
    LD_LIBRARY_PATH=$mock MOCK_GPUS=5 CUDA_VISIBLE_DEVICES=0,1,2,3,4 run 0 --gpus-per-task 2 \
        sh -c 'echo $RANK $CUDA_VISIBLE_DEVICES'
    printed '0 0,1' '1 2,3'
}

test_one_host_needs_no_ssh() {
    needs_mpi
    mkdir empty
    gpurun=(env "PATH=$PWD/empty" "${gpurun[@]}")
    run 0 -np 2 "$peer" sum
    printed "rank "{0,1}", 2 here, sum 1"
}

test_a_cpu_quota_limits_ranks_and_threads() {
    local cgroup
    cgroup=/sys/fs/cgroup/cpu$(sed -n 's/^[0-9]*:cpu\(,cpuacct\)\?://p' /proc/self/cgroup)/${work##*/}
    if ! [[ -f ${cgroup%/*}/cpu.cfs_quota_us ]] || ! mkdir "$cgroup" 2>/dev/null; then
        skip "cannot make a cgroup with a quota"
    fi
    echo 150000 >"$cgroup/cpu.cfs_quota_us"
    gpurun=(sh -c 'echo $$ >"$0/cgroup.procs"; exec "$@"' "$cgroup" "${gpurun[@]}")
    CUDA_VISIBLE_DEVICES='' "${gpurun[@]}" sh -c 'echo $WORLD_SIZE $OMP_NUM_THREADS' >out || true
    soon rmdir "$cgroup"
    printed '1 1'
}

run_tests 3
