#!/bin/bash
# Children, signals, threads, closed streams, a thousand communicators, and an exit with no gpucoll_finalize.
# shellcheck source=tests/robustness/common.sh
. "${top_srcdir:?}/tests/robustness/common.sh"

# A child, and a program that walks out, rightly leave memory allocated, and churn measures the heap itself.
export LSAN_OPTIONS=detect_leaks=0
on_mock 1
survives a,a churn 1000
never_says '^gpucoll: .*watchdog'

# On shm and ipc; then on shm+mpi, with staging and with NCCL.
for setting in '1 a,a ipc,shm' '3 a,a,b shm,mpi' '3 a,a,b nccl,shm,mpi'; do
    read -r gpus hosts backends <<<"$setting"
    on_mock "$gpus"
    export GPUCOLL_BACKENDS=$backends
    for case in children signals threads closed_streams; do
        survives "$hosts" $case
        never_says '^gpucoll: .*(watchdog|waited|left)'
    done
    job "$hosts" walks_out
    ((status == 0)) || fail "status $status"
    says '^rank . leaves$' $(((${#hosts} + 1) / 2))
done
job a,a walks_out 7
((status == 7)) || fail "status $status"
