# shellcheck shell=bash
# shellcheck disable=SC2034 # for the scripts that read this one
# The routes of a machine with no GPU. Read tests/launcher/common.sh or cluster.sh first.
actor=${top_builddir:?}/tests/faults/actor
# shellcheck source=tests/faults/rows.sh
. "${top_srcdir:?}/tests/faults/rows.sh"

unset "${!NCCL_@}" "${!MOCK_@}"
# These jobs are many, and most end by _exit.
export GPUCOLL_DEVICE=none LSAN_OPTIONS=detect_leaks=0

use_mock() {
    unset GPUCOLL_DEVICE
    export MOCK_GPUS=$1 GPUCOLL_NCCL_LIBRARY=${mock:?}
    export LD_LIBRARY_PATH=$mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

take_route() {
    launch=(-np 3)
    case ${route:=shm} in
    mpi) export GPUCOLL_BACKENDS=mpi ;;
    shm+mpi) launch+=("$top_srcdir/tests/suite/pretend-hosts" 'a,b,b') ;;
    ipc) use_mock 1 ;;
    ipc+nccl) use_mock 2 ;;
    nccl) use_mock 3 ;;
    staged*) use_mock 3 && export GPUCOLL_BACKENDS=${route:7:3} ;;
    esac
}

ending=(a_mismatch_ends_the_job a_death_ends_the_job leaving_early_ends_the_job a_timeout_ends_the_job)
warning=(latecomers_are_named_and_the_job_goes_on opposite_orders_are_shown)
returning=(every_mismatch_returns a_mismatch_and_a_death_return a_timeout_returns)
