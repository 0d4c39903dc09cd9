#!/bin/bash
# Each allocation, system call and driver call of set-up fails in turn, on one rank.
# ROBUSTNESS_THOROUGH=1 adds hierarchies, failures that last, and every call that a process makes only once.
# shellcheck source=tests/robustness/common.sh
. "${top_srcdir:?}/tests/robustness/common.sh"

needs_kernels

broke() {
    for function; do
        says "^call [0-9]+ fails on rank .: $function(_v2)?\$"
    done
}

on_mock 1
survives a,a each_call 1
broke calloc stat open posix_fallocate mmap cuMemAlloc cuIpcGetMemHandle cuIpcOpenMemHandle cuPointerGetAttributes
GPUCOLL_BACKENDS=shm,mpi survives a,a each_call 0
broke memfd_create ftruncate pthread_create cuMemHostRegister
# The threads that are left inside NCCL hold memory.
LSAN_OPTIONS=detect_leaks=0 survives a,b each_call 0
broke ncclGetUniqueId ncclCommInitRankConfig ncclAllReduce

stride=19
if [[ ${ROBUSTNESS_THOROUGH:-} == 1 ]]; then
    stride=1
    survives a,a each_call 0
    for victim in 0 1 2; do
        GPUCOLL_BACKENDS=shm,mpi survives a,a,b each_call $victim
        LSAN_OPTIONS=detect_leaks=0 survives a,a,b each_call $victim
    done
fi

GPUCOLL_DEVICE=none survives a,a,a each_in_split 2
GPUCOLL_DEVICE=none LSAN_OPTIONS=detect_leaks=0 job a,a no_worker 1
((status == 1)) || fail "status $status"
says '^gpucoll: .*cannot start a thread'

# Shared memory counts as a file, and three buffers of 8 MiB are too large a one.
(
    ulimit -f $((16 << 10))
    GPUCOLL_DEVICE=none GPUCOLL_LOG=info survives a,a,a routes 8
    says 'not sharing a buffer: .*limit on a file'
)

# These take a job each, so by default they are a sample.
export LSAN_OPTIONS=detect_leaks=0
on_mock 2
survives a,a first_time 0
calls=$(sed -n 's/^call 0 of \([0-9]*\): none$/\1/p' <<<"$output")
((calls > 0)) || fail 'no call was counted'
for ((call = 1; call <= calls; call += stride)); do
    survives a,a first_time $call
done
