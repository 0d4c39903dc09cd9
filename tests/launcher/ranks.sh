#!/bin/bash
# What a rank is given: its variables, arguments, CPUs, GPUs and streams.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

test_ranks_form_one_mpi_job() {
    needs_mpi
    run 0 -n 3 "$peer" sum
    printed "rank "{0,1,2}", 3 here, sum 3"
}

test_ranks_know_who_they_are() {
    unset "${!HWLOC_@}"
    CUDA_VISIBLE_DEVICES='' run 0 --np 2 sh -c 'echo $RANK $WORLD_SIZE $LOCAL_RANK $LOCAL_WORLD_SIZE
        env | grep -v ^GPURUN_JOB= | grep -e ^GPURUN_ -e ^HWLOC_PLUGINS_BLACKLIST || true'
    printed "0 2 0 2" "1 2 1 2"
    [[ ! -s err ]] || fail "a good job is silent"
}

test_many_brief_ranks_end() {
    LSAN_OPTIONS=detect_leaks=0 run 0 -np 40 sh -c 'echo $RANK'
    printed {0..39}
}

test_arguments_arrive_byte_for_byte() {
    local words=('' : 'a  b' "'" '"' '$HOME' '`id`' "\\" '%41' -np --help $'x\ny' $'\xff' '*' ';' '')
    run 0 -np 1 -- sh -c 'printf "<%s>" "$@" >got' sh "${words[@]}"
    printf '<%s>' "${words[@]}" | cmp - got
}

test_variables_arrive() {
    OMP_NUM_THREADS=7 run 0 -np 1 -x 'A=1, "2" $3' -x B= --backends ' SHM, mpi' \
        sh -c 'echo "$A|${B-unset}|$GPUCOLL_BACKENDS|$OMP_NUM_THREADS"'
    printed '1, "2" $3||shm,mpi|7'
}

test_arguments_beyond_the_limit_get_a_remedy() {
    (($(getconf PAGESIZE) == 4096)) || return 0
    run 125 -np 1 true "$(printf '%60000s' '')"
    said_last 'in a file, or in a script'
}

test_a_library_path_for_the_ranks_is_not_the_launchers() {
    needs_mpi
    printf '#!/bin/sh\necho "${LD_LIBRARY_PATH##*:}"\n' >launcher
    chmod +x launcher
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}/modules
    run 0 --launcher ./launcher -np 1 -x LD_LIBRARY_PATH=/mine true
    printed /modules
    run 0 -np 1 -x LD_LIBRARY_PATH=/mine printenv LD_LIBRARY_PATH
    printed /mine
}

test_a_dry_run_keeps_our_visible_devices_on_this_host() {
    needs_mpi
    local machine=(--dry-run --topology "$top_srcdir/tests/topologies/two-sockets.xml")
    CUDA_VISIBLE_DEVICES=2 run 0 "${machine[@]}" -H localhost,a
    [[ $(grep -c ' localhost .* 0000:20' out) == 1 && $(grep -c ' 0000:' out) == 5 ]] || fail "not 1 and 4 ranks"
    CUDA_VISIBLE_DEVICES=2 run 0 "${machine[@]}" -H a,b -x CUDA_VISIBLE_DEVICES
    [[ $(grep -c ' 0000:' out) == 2 ]] || fail "-x did not carry it"
    CUDA_VISIBLE_DEVICES=GPU-ffff run 0 "${machine[@]}"
    [[ $(grep -c ' 0000:' out) == 4 ]] || fail "a UUID of this host hid the file's GPUs"
}

test_a_mistake_in_the_visible_devices_gets_one_line() {
    export LD_LIBRARY_PATH=$mock MOCK_GPUS=3
    CUDA_VISIBLE_DEVICES=7 run 0 -np 2 true
    [[ $(wc -l <err) == 1 ]] || fail "not one line"
    said 'CUDA_VISIBLE_DEVICES has "7", .* gets no GPU'
    CUDA_VISIBLE_DEVICES=0,0 run 0 --dry-run
    said 'names GPU 0 twice'
    for meant in '' -1 1,-1,0 '0,'; do
        CUDA_VISIBLE_DEVICES=$meant run 0 --dry-run
        [[ ! -s err ]] || fail "'$meant' is no mistake"
    done
}

test_ranks_are_bound_as_the_dry_run_says() {
    local expected
    run 0 --dry-run --json -np 2
    mapfile -t expected < <(sed -n 's/.*"rank": \([0-9]*\).*"cpus": "\([^"]*\)", "cores": \([0-9]*\).*/\1 \2 \3/p' out)
    run 0 -np 2 sh -c 'echo $RANK $(grep Cpus_allowed_list /proc/self/status | cut -f2) $OMP_NUM_THREADS'
    printed "${expected[@]}"
}

test_an_inherited_binding_holds_and_mpi_yields_only_when_crowded() {
    local show='echo $(taskset -cp $$ | sed "s/.*: //") ${OMPI_MCA_mpi_yield_when_idle:-0}' all
    all=$(taskset -cp $BASHPID | sed 's/.*: //')
    run 0 -np 1 --bind none sh -c "$show"
    [[ $(cut -d' ' -f1 out) == "$all" ]] || fail "--bind none bound the rank"
    taskset -cp "${all##*[,-]}" $BASHPID
    CUDA_VISIBLE_DEVICES='' run 0 sh -c "$show"
    printed "${all##*[,-]} 0"
    run 0 -np 2 sh -c "$show"
    printed "${all##*[,-]} 1" "${all##*[,-]} 1"
}

test_each_gpu_gets_a_rank() {
    local show='echo $LOCAL_RANK $(echo $CUDA_VISIBLE_DEVICES | sed "s/\(GPU-..\)[^,]*/\1/g")'
    export LD_LIBRARY_PATH=$mock MOCK_GPUS=3
    run 0 sh -c "$show"
    printed {0,1,2}" GPU-a0,GPU-a1,GPU-a2"
    run 0 -np 3 --gpus 2,0 --isolate sh -c "$show"
    printed "0 GPU-a2" "1 GPU-a0" "2 GPU-a2"
    CUDA_VISIBLE_DEVICES=2,GPU-a1,-1,0 run 0 sh -c "$show"
    printed {0,1}" 2,GPU-a1"
    run 2 --gpus 3 true
    said 'not one of the 3 visible GPUs'
}

test_input_goes_to_rank_0_alone() {
    seq 200000 | run 0 -np 2 sh -c 'sleep 0.2; echo $RANK $(wc -l)'
    printed "0 200000" "1 0"
}

test_a_terminal_is_read_too() {
    command -v script >/dev/null || return 0
    echo typed | script -qec "${gpurun[*]@Q} --timeout 60 -np 1 sh -c 'read line; echo \$line >got'" /dev/null
    [[ $(<got) == typed ]]
}

test_closed_streams_do_no_harm() {
    "${gpurun[@]}" -np 1 sh -c 'cat; echo a; echo b >&2; touch ran' <&- >&- 2>&-
    [[ -f ran ]]
}

test_tags_go_before_whole_lines() {
    local line lines=() rank
    run 0 -np 3 --tag-output sh -c 'for i in 1 2 3; do printf "%030000d" $RANK; echo " \\"; done; echo; printf end >&2'
    for rank in 0 1 2; do
        printf -v line "[$rank] %030000d \\" $rank
        lines+=("$line" "$line" "$line" "[$rank] ")
    done
    printed "${lines[@]}" >/dev/null
    mv err out
    printed "["{0,1,2}"] end"
}

test_output_is_untouched() {
    head -c 300000 /dev/urandom >bytes
    run 0 -np 1 sh -c 'cat bytes; cat bytes >&2; printf "\036" >&2'
    cmp bytes out
    printf '\036' | cat bytes - | cmp - err
}

test_a_moved_gpurun_works() {
    mkdir "new place"
    cp "${gpurun[0]}" "new place"
    gpurun[0]="new place/gpurun"
    run 0 -np 1 echo ran
    printed ran
    ! ldd "${gpurun[0]}" | grep -E 'libmpi|libcuda' || fail "gpurun must load anywhere"
}

test_the_command_line_explains_itself() {
    run 0 --help
    grep -q -- --tag-output out
    run 0 --version
    grep -qE '^gpurun .* [0-9]+\.[0-9]+' out
    run 2 --tag-ouput true
    said 'unknown option --tag-ouput'
    run 2 --dry-run --topology /dev/null
    said 'cannot load /dev/null'
    run 125 --launcher no-such-mpirun true
    said 'no program "no-such-mpirun"'
}

test_launcher_arguments_are_passed_on() {
    needs_mpi
    run 0 --dry-run -H a:1 --launcher-arg=--verbose --launcher-arg "it's" true
    grep -qF -- "--verbose 'it'\\''s'" out
}

run_tests 2
