#!/bin/bash
# Usage: gpu-sockets.sh [PREFIX]
# Communicators with no MPI on one real GPU, for ipc, nccl and staging: calls, faults and recovery. It runs from the
# tree that "make install install-suite" fills. A PREFIX, such as nccl, picks the tests that start so.
here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
export LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
nccl=${GPUCOLL_NCCL_LIBRARY-} top_srcdir=$here top_builddir=$here TEST_ONLY=${1-}
# shellcheck source=tests/launcher/common.sh
. "$here/sockets/common.sh"
# shellcheck source=tests/sockets/jobs.sh
. "$here/sockets/jobs.sh"
member=$here/sockets/member recover=$here/sockets/recover

# shellcheck disable=SC2317 # each test calls it
take_route() {
    export CUDA_VISIBLE_DEVICES=0
    [[ -z $nccl ]] || export GPUCOLL_NCCL_LIBRARY=$nccl
    routes=(shm "$1")
    case $1 in
    nccl) place=apart_for_nccl routes=(unavailable nccl) ;;
    staged*) export GPUCOLL_BACKENDS=shm ;;
    esac
}

on ipc "${everything[@]}" survivors_recover
on nccl "${everything[@]}"
on 'staged(shm)' "${everything[@]}" survivors_recover
run_tests "${AT_ONCE:-3}"
