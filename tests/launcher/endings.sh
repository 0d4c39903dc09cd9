#!/bin/bash
# How a job ends: its exit code, its last line, and that nothing is left.
# shellcheck disable=SC2016 # the ranks expand their own variables
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

# A rank that ignores every request, with a child that does too.
stubborn='trap "" TERM INT HUP; sleep 300 & echo $$ $! >>pids; wait'

test_the_first_failure_gives_the_code_and_ends_the_rest() {
    run 3 -np 3 sh -c 'if [ $RANK = 1 ]; then
        until [ "$(cat pids | wc -l)" = 2 ]; do sleep 0.1; done 2>/dev/null; printf unfinished >&2; exit 3; fi;'"$stubborn"
    said_last "^gpurun: rank 1 on $(hostname) exited with code 3"
    soon are_gone pids
}

test_a_failed_rank_leaves_no_daemon() {
    run 1 -np 1 sh -c 'setsid sleep 300 & echo $! >pids; exit 1'
    soon are_gone pids
}

test_a_killed_rank_gives_128_and_its_signal() {
    needs_mpi
    run 137 -np 2 "$peer" crash
    said_last "^gpurun: rank 1 on .* killed by signal 9"
}

test_mpi_abort_gives_its_code() {
    needs_mpi
    run 7 -np 2 "$peer" abort
    said_last "^gpurun: .* code 7"
}

test_a_rank_that_skips_mpi_finalize_is_named() {
    needs_mpi
    "${gpurun[@]}" --timeout 120 -np 2 "$peer" leave >out 2>err && fail "the job passed"
    said_last "^gpurun: rank 1 on $(hostname) exited with code 0, .* MPI_Finalize"
}

test_a_rank_that_signals_its_own_group_is_named() {
    run 143 -np 2 sh -c '[ $RANK = 0 ] || kill 0; exec sleep 300'
    said_last "^gpurun: rank 1 on .* killed by signal 15"
    run 4 -np 2 sh -c '[ $RANK = 0 ] || { trap "" TERM; kill 0; exit 4; }; exec sleep 300'
    said_last "^gpurun: rank 1 on .* exited with code 4"
}

test_a_rank_whose_whole_group_is_killed_is_named() {
    [[ ${TEST_LAUNCHER-} == none ]] || skip "launchers differ in what they tell of it"
    run 137 -np 2 sh -c '[ $RANK = 0 ] || { setsid sleep 300 & echo $! >pids; kill -KILL 0; }; exec sleep 300'
    said_last "^gpurun: rank 1 on .* killed by signal 9"
    soon are_gone pids
}

test_a_binary_for_another_processor_gives_126() {
    cp /bin/true foreign
    printf '\377\177' | dd of=foreign bs=1 seek=18 conv=notrunc status=none
    PATH=$PWD:$PATH run 126 -np 1 foreign
    said_last "cannot run foreign: Exec format error"
    echo 'exit 5' >bare
    chmod +x bare
    run 5 -np 1 ./bare
}

test_a_missing_program_gives_127() {
    run 127 -np 2 no-such-program
    said_last "^gpurun: rank . on .* cannot run no-such-program: No such file"
}

test_a_file_that_cannot_run_gives_126() {
    touch plain
    run 126 -np 2 ./plain
    said_last "cannot run ./plain: Permission denied"
}

test_the_time_limit_gives_124() {
    run 124 -np 2 --timeout 0.5 sleep 300
    said_last "timeout of 0.5 s"
}

test_the_time_limit_holds_when_nobody_reads() {
    mkfifo out
    exec 3<>out
    "${gpurun[@]}" -np 1 --timeout 1 yes >out 2>err &
    job=$!
    soon test -s err
    rm out
    finish 124
}

ends_on() {
    start -np 2 sh -c "$stubborn"
    soon has_lines 2 pids
    kill "-$1" $job
    finish "$2"
    soon are_gone pids
}

test_sigint_leaves_nothing() {
    ends_on INT 130
    said_last "signal 2"
}

test_sigkill_leaves_nothing() {
    ends_on KILL 137
}

test_sigterm_lets_ranks_save_their_work() {
    start -np 2 sh -c 'trap "echo >>saved; exit" TERM; sleep 300 & echo $$ >>pids; wait'
    soon has_lines 2 pids
    kill -TERM $job
    finish 143
    has_lines 2 saved || fail "a rank missed SIGTERM"
}

test_sigkill_of_the_group_leaves_nothing_of_mpi() {
    needs_mpi
    gpurun=(setsid "${gpurun[@]}")
    start -np 2 "$peer" hang
    soon has_lines 2 out
    list_shared_memory
    kill -KILL -- -$job
    leaves_no_shared_memory
}

test_sigkill_of_the_launcher_leaves_nothing_of_mpi() {
    needs_mpi
    start -np 2 "$peer" hang
    soon has_lines 2 out
    list_shared_memory
    kill_launcher
    leaves_no_shared_memory
}

test_user_signals_reach_each_rank_once() {
    start -np 2 bash -c 'trap "echo $RANK one >>got" USR1; trap "echo $RANK two >>got" USR2; echo $$ >>pids
        mkfifo idle$RANK; until [ -e stop ]; do read -t 0.1 <>idle$RANK; done; true'
    soon has_lines 2 pids
    kill -USR1 $job
    soon has_lines 2 got
    kill -USR2 $job
    soon has_lines 4 got
    touch stop
    finish 0
    mv got out
    printed {0,1}" "{one,two}
}

test_a_reader_that_leaves_ends_the_job() {
    local chatty='echo $$ >>pids; while seq 10000; do sleep 0.01; done'
    { "${gpurun[@]}" --timeout 60 -np 2 sh -c "$chatty" 2>err || echo $? >code; } | head -n 1 >out
    [[ $(<code) == 141 ]] || fail "the code is $(<code)"
    soon are_gone pids
}

test_lost_output_is_an_error() {
    "${gpurun[@]}" -np 1 echo result >/dev/full 2>err && fail "the job passed"
    said_last "cannot write the job's output: No space"
}

run_tests 6
