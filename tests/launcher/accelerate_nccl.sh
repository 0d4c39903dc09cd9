#!/bin/bash
# gpurun --accelerate-nccl preloads its library, and makes LOCAL_RANK name the rank's GPU.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

install_in "$work/prefix"
gpurun+=(--accelerate-nccl)
export LD_LIBRARY_PATH=$mock MOCK_GPUS=2

# The rank's place, and the GPU that set_device(LOCAL_RANK) would choose.
show_node='echo $RANK $LOCAL_RANK/$LOCAL_WORLD_SIZE $GROUP_RANK $NODE_RANK/$GROUP_WORLD_SIZE \
    $(echo $CUDA_VISIBLE_DEVICES, | cut -d, -f$((LOCAL_RANK + 1)) | cut -c-6)'

# calls_reach_ours [LINKER_FLAG...]: a call to NCCL goes to the library at $nccl, under whatever name that was loaded.
calls_reach_ours() {
    echo 'void ncclGetVersion(void); int main(void) { ncclGetVersion(); }' |
        "${cc[@]}" -o app -x c - -x none "$nccl" "$@"
    run 0 -np 1 sh -c 'LD_DEBUG=bindings ./app 2>&1 | sed -n "s/.* to \(.*\) \[0\].*ncclGetVersion.*/\1/p" |
        xargs -d "\n" realpath'
    printed "$(realpath "$nccl")"
}

test_the_library_comes_before_the_programs_own() {
    calls_reach_ours
}

test_the_build_tree_has_its_library_elsewhere() {
    mkdir launcher
    cp "${gpurun[0]}" launcher
    gpurun[0]=launcher/gpurun
    nccl=$(realpath -m bindings/nccl/.libs/libnccl.so.2)
    make_nccl "$nccl"
    calls_reach_ours
}

test_a_prefix_may_have_a_space() {
    install_in "new place"
    calls_reach_ours
}

test_a_prefix_may_have_a_colon() {
    install_in a:b
    calls_reach_ours
}

test_ours_comes_before_the_run_path_from_any_prefix() {
    install_in "new place"
    make_nccl theirs/libnccl.so.2
    calls_reach_ours -Wl,--disable-new-dtags,-rpath,"$PWD/theirs"
}

test_a_missing_library_is_an_error() {
    install_in prefix
    rm "$nccl"
    run 125 -np 2 touch ran
    said '--accelerate-nccl needs .*/gpucoll/libnccl.so.2, which is missing'
    [[ ! -e ran ]]
}

test_the_users_preloads_stay_first_but_for_an_nccl() {
    run 0 -np 1 -x LD_PRELOAD=libm.so.6 printenv LD_PRELOAD
    printed "libm.so.6:$nccl"
    make_nccl theirs/libnccl.so.2
    run 0 -np 1 -x "LD_PRELOAD=libm.so.6 theirs/libnccl.so.2" printenv LD_PRELOAD
    printed "libm.so.6 $nccl:theirs/libnccl.so.2"
    gpurun+=(-x LD_PRELOAD=theirs/libnccl.so.2)
    calls_reach_ours
}

test_it_combines_with_accelerate_mpi() {
    needs_mpi
    local interposer=${nccl%/*}/libgpucoll_mpi-$GC_MPI_FAMILY.so
    make_nccl "$interposer"
    run 0 -np 1 --accelerate-mpi printenv LD_PRELOAD
    [[ $(<out) == "$interposer:"*"$nccl" ]] || fail "not both"
}

test_ranks_that_outnumber_gpus_are_several_nodes() {
    run 0 -np 5 sh -c "$show_node"
    printed "0 0/2 0 0/3 GPU-a0" "1 1/2 0 0/3 GPU-a1" "2 0/2 1 1/3 GPU-a0" "3 1/2 1 1/3 GPU-a1" "4 0/1 2 2/3 GPU-a0"
    [[ $(grep -c '5 ranks on .* see only 2 GPUs, so the job is presented as 3 nodes' err) == 1 ]] || fail "not one line"
    GPUCOLL_LOG=error run 0 -np 3 sh -c '[ -z "$NCCL_HOSTID" ]'
    [[ ! -s err ]] || fail "it was told to be quiet"
}

test_ranks_with_a_gpu_each_are_one_node() {
    MOCK_GPUS=4 run 0 --gpus 3,1 sh -c "$show_node"
    printed "0 0/2 0 0/1 GPU-a3" "1 1/2 0 0/1 GPU-a1"
    [[ ! -s err ]] || fail "there is nothing to say"
}

test_an_isolated_rank_is_a_node() {
    run 0 --isolate sh -c "$show_node"' $JAX_LOCAL_DEVICE_IDS $NCCL_TESTS_DEVICE $XLA_PYTHON_CLIENT_MEM_FRACTION'
    printed "0 0/1 0 0/2 GPU-a0 0 0" "1 0/1 1 1/2 GPU-a1 0 0"
}

test_ranks_with_no_gpu_are_one_node() {
    CUDA_VISIBLE_DEVICES='' run 0 -np 2 sh -c "$show_node"' $JAX_LOCAL_DEVICE_IDS $XLA_PYTHON_CLIENT_MEM_FRACTION'
    printed "0 0/2 0 0/1" "1 1/2 0 0/1"
}

test_gpucoll_init_joins_the_nodes_of_one_host_without_mpi() {
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0
    GPUCOLL_DEVICE=none run 0 --launcher none -np 3 "$top_builddir/examples/portable"
    said 'presented as 2 nodes'
}

test_a_dry_run_tells_of_the_nodes() {
    run 0 --dry-run --topology "$top_srcdir/tests/topologies/two-sockets.xml" -np 9 ./app
    said 'see only 4 GPUs, so the job is presented as 3 nodes'
    grep -q -- '--accelerate-nccl ./app$' out || fail "the ranks would not get the option"
}

test_jax_and_nccl_tests_get_the_gpu_and_a_share_of_it() {
    local show='echo $RANK $JAX_LOCAL_DEVICE_IDS ${NCCL_TESTS_DEVICE--} ${XLA_PYTHON_CLIENT_MEM_FRACTION--}'
    run 0 -np 5 sh -c "$show"
    printed {0,2,4}" 0 0 0.25" {1,3}" 1 1 0.375"
    run 0 -np 2 sh -c "$show"
    printed "0 0 - -" "1 1 - -"
    JAX_LOCAL_DEVICE_IDS=0,1 NCCL_TESTS_DEVICE=1 XLA_PYTHON_CLIENT_MEM_FRACTION=.1 run 0 -np 3 sh -c "$show"
    printed {0,1,2}" 0,1 1 .1"
    for choice in XLA_CLIENT_MEM_FRACTION=.1 XLA_PYTHON_CLIENT_PREALLOCATE=false; do
        MOCK_GPUS=1 run 0 -np 2 -x $choice sh -c "$show"
        printed {0,1}" 0 0 -"
    done
}

test_each_framework_has_a_port() {
    local show='echo $MASTER_PORT $JAX_COORDINATOR_ADDRESS $CUPYX_DISTRIBUTED_HOST $CUPYX_DISTRIBUTED_PORT' port
    run 0 -np 1 sh -c "$show"
    read -r port _ <out
    printed "$port 127.0.0.1:$((port + 1)) 127.0.0.1 $((port + 2))"
    MASTER_ADDR=::1 MASTER_PORT=1 JAX_COORDINATOR_PORT=2 CUPYX_DISTRIBUTED_PORT=3 run 0 -np 1 sh -c "$show"
    printed "1 [::1]:2 ::1 3"
}

test_a_nested_job_chooses_its_own_gpus() {
    export ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 # the inner gpurun has the library preloaded
    run 0 -np 1 "${gpurun[0]}" --launcher none --accelerate-nccl -np 2 sh -c 'echo $RANK $JAX_LOCAL_DEVICE_IDS'
    printed "0 0" "1 1"
}

run_tests 2
