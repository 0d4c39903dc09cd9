#!/bin/bash
# Profiles and reports across hosts, which are namespaces.
# shellcheck source=tests/launcher/cluster.sh
. "${top_srcdir:?}/tests/launcher/cluster.sh"
# shellcheck source=tests/profile/common.sh
. "$top_srcdir/tests/profile/common.sh"

hosts=(-H 'ant:2,bee:1,cat:1' -x LSAN_OPTIONS)

test_a_late_rank_is_found() {
    run 0 "${hosts[@]}" --profile profile "$grid" late
    blames_rank_3
    holds '[rank["host"] for rank in ranks] == ["ant", "ant", "bee", "cat"]'
}

test_clocks_are_aligned() {
    unshare --time --monotonic 1 true 2>/dev/null || skip "it cannot make time namespaces"
    # shellcheck disable=SC2016 # for that shell
    run 0 "${hosts[@]}" --profile profile --accelerate-mpi \
        sh -c 'exec unshare --time --monotonic "$(($(hostname | cksum | cut -c1-4) * 10))" "$@"' sh "$grid_mpi" late
    blames_rank_3
    holds 'max(event["ts"] for event in slices) < 1e6 * (profile["duration_s"] + 1)' 'profile["clock_error_s"] > 0'
}

test_a_mismatch_in_a_call_that_mpi_runs_ends_the_job() {
    run 1 "${hosts[@]}" --accelerate-mpi "$grid_mpi" differs
    said 'ranks disagree in a call on communicator "grid":'
    said 'rank 3 \(cat, pid [0-9]+\)  MPI_Allreduce count=1 MPI_DOUBLE MPI_MAX at '
}

test_a_sleeper_is_found_and_a_profile_is_left() {
    GPUCOLL_TIMEOUT=3 run 1 "${hosts[@]}" --profile profile --accelerate-mpi "$grid_mpi" asleep
    said 'has waited [0-9.]+ s for rank 3 \(cat, pid [0-9]+\):$'
    said "^gpucoll:   .*$(site grid_mpi.c asleep)"
    blames_rank_3
}

run_tests 2
