#!/bin/bash
# gpurun --profile, on one host.
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"
# shellcheck source=tests/profile/common.sh
. "$top_srcdir/tests/profile/common.sh"

# finds_rank_3 ARGUMENT...
finds_rank_3() {
    run 0 -np 4 --profile profile "$@"
    blames_rank_3
}

# counts_the_grid FILE BYTES: of one call.
counts_the_grid() {
    local name
    for name in row column; do
        holds "[(row['count'], row['bytes']) for row in rows('allreduce', '$name', '$(site "$1" $name)')] \
            == [(20, 20 * $2)] * 2"
    done
    holds '{row["members"] for row in rows("allreduce", "row")} == {"0-1", "2-3"}' \
        '{event["pid"] for event in slices} == {0, 1, 2, 3}'
}

test_a_late_rank_is_found() {
    finds_rank_3 "$grid" late
    counts_the_grid grid.c 4096
    holds 'ranks[0]["waited_for"][0]["rank"] == 3'
    said 'Give rank 3 less to do before allreduce'
    (($(wc -l <err) <= 24)) || fail "the summary is longer than a screen"
}

test_a_late_rank_is_found_over_mpi() {
    finds_rank_3 --backends mpi "$grid" late
    counts_the_grid grid.c 4096
}

test_requests_and_messages_are_followed() {
    finds_rank_3 "$grid" late_with_requests
    finds_rank_3 "$grid" late_in_a_pipeline
    holds 'total(rows("send"), "total_bytes") == total(rows("recv"), "total_bytes") == 3 * 20 * 4096'
}

# on_device GPUS ROUTE
on_device() {
    use_mock "$1"
    finds_rank_3 "$grid" late
    counts_the_grid grid.c 4096
    holds "all(row['device'] and row['route'] == '$2' for row in rows('allreduce', 'row'))" \
        'sum(event["cat"] == "gpu" and event["name"] == "allreduce" for event in slices) == 160'
    counts err 0 'mock: misuse'
}

test_device_calls_on_ipc() {
    on_device 1 ipc
}

test_device_calls_on_nccl() {
    GPUCOLL_BACKENDS=nccl,shm on_device 4 nccl
}

test_device_calls_that_are_staged() {
    GPUCOLL_BACKENDS=shm on_device 4 'staged(shm)'
}

test_device_messages() {
    use_mock 1
    finds_rank_3 "$grid" late_in_a_pipeline
}

test_an_mpi_program() {
    finds_rank_3 --accelerate-mpi "$grid_mpi" late
    counts_the_grid grid_mpi.c 8192
}

test_the_requests_and_messages_of_an_mpi_program() {
    local scene
    for scene in late_with_requests late_in_a_pipeline late_for_many_broadcasts late_in_a_persistent_halo \
        late_in_a_halo; do
        finds_rank_3 --accelerate-mpi "$grid_mpi" $scene
    done
    holds 'total(rows("isend", "grid"), "total_bytes") == 6 * 20 * 8192' 'total(rows("waitall"), "total_count") == 80'
}

test_an_intercommunicator() {
    finds_rank_3 --accelerate-mpi "$grid_mpi" late_between_groups
    holds 'total(rows("allreduce", "between"), "total_count") == 40' 'total(rows("sendrecv"), "total_bytes") == 40 * 8'
}

test_a_deadlock_is_charged_to_nobody() {
    GPUCOLL_TIMEOUT=3 run 1 -np 4 --profile profile --accelerate-mpi "$grid_mpi" cycle
    said '^  The job ended while its ranks waited for each other in a cycle\.$'
    counts err 0 'Give rank'
}

test_device_calls_that_time_themselves() {
    MOCK_MPS=1 on_device 1 ipc
    MOCK_MPS=1 finds_rank_3 "$grid" late_in_a_pipeline
}

test_the_suite_passes_with_a_profile() {
    use_mock 1
    MOCK_MPS=1 run 0 -np 2 --profile profile "$top_builddir/tests/suite/suite" --thin 16 'graphs.*' 'groups.*' 'handles.*'
    holds 'rows("send")' 'not any("too fast" in note for note in profile["notes"])'
}

test_a_gpu_may_be_reset() {
    use_mock 1
    run 0 -np 2 --profile profile "$top_builddir/tests/suite/suite" setup.device_reset
    holds 'any(row["device"] for row in calls)'
}

test_communicators_that_come_and_go_share_rows() {
    run 0 -np 4 --profile profile --accelerate-mpi "$grid_mpi" makes_communicators 300
    holds 'total(rows("barrier"), "total_count") == 1200' 'len(rows("barrier")) == 4'
}

test_an_nccl_program() {
    use_mock 1
    run 0 --profile profile -np 1 env LD_PRELOAD="$top_builddir/bindings/nccl/.libs/libnccl.so.2" \
        "$top_builddir/tests/nccl/client" --ranks 3 --gpus 1 --except 'large.*'
    holds 'len(ranks) == 3' 'all(row["device"] for row in rows("allreduce"))' 'rows("allreduce")'
}

test_many_small_calls_have_exact_totals_and_a_remedy() {
    run 0 -np 1 --profile profile "$grid" small_calls 200000
    holds 'total(rows("allreduce"), "count") == 400000' 'total(rows("allreduce"), "bytes") == 1600000' \
        'len(slices) <= 16384' 'any("dropped" in event["name"] for event in trace["traceEvents"])'
    said 'The trace has dropped [0-9]+ of 400000 calls'
    run 0 -np 2 --profile profile "$grid" small_calls 200000
    holds 'total(rows("allreduce"), "total_count") == 800000'
}

test_names_stay_text() {
    COLUMN_NAME='"\</script>é' run 0 -np 4 --profile profile "$grid" late 1
    holds 'len(rows("allreduce", "\"\\</script>\u00e9")) == 2'
    counts profile/report.html 0 '</script>é'
}

test_a_fault_leaves_a_profile() {
    run 1 -np 4 --profile profile "$grid" differs
    holds 'total(rows("allreduce", "column"), "total_count") >= 2'
}

test_a_timeout_leaves_a_profile() {
    GPUCOLL_TIMEOUT=2 run 1 -np 4 --profile profile "$grid" asleep
    blames_rank_3
    said 'Find out what kept rank 3'
}

test_an_abort_leaves_a_profile() {
    run 7 -np 4 --profile profile --accelerate-mpi "$grid_mpi" aborts
    blames_rank_3
}

test_an_interrupt_leaves_a_profile() {
    GPUCOLL_WARN_AFTER=1 start -np 4 --profile profile "$grid" asleep
    soon grep -q 'has waited' err
    kill -TERM "$job"
    finish 143
    blames_rank_3
}

test_the_variable_works_under_gpurun() {
    GPUCOLL_PROFILE=profile run 0 -np 4 "$grid" late
    blames_rank_3
}

test_the_variable_works_under_another_launcher() {
    needs_mpi
    GPUCOLL_PROFILE=$PWD/profile PATH=$top_builddir/launcher:$PATH OMPI_ALLOW_RUN_AS_ROOT=1 \
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
        PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe \
        timeout 120 "${GC_MPI_LAUNCHER:?}" -n 4 "$grid" late >out 2>err || fail "the job failed"
    soon test -e profile/trace.json
    soon test ! -e profile/.collector
    holds 'culprit == 3' 'len(ranks) == 4'
}

test_a_program_that_makes_no_call_is_told_why() {
    run 0 -np 2 --profile profile true
    holds 'not calls'
    said 'needs --accelerate-mpi'
    run 0 -np 1 --profile profile "$grid" small_calls
    run 0 -np 1 --profile profile true
    said 'the earlier profile in profile stays'
    holds 'calls'
}

test_a_bad_folder_is_refused_before_the_job() {
    touch file
    run 2 -np 1 --profile file/profile touch started
    said 'file/profile: Not a directory'
    [[ ! -e started ]] || fail "the job has started"
}

run_tests 3
