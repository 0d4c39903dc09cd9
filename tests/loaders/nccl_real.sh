#!/bin/bash
# A real NCCL loads, and its file tells the version and the CUDA that it was built for. NCCL_HOME picks it.
named=${NCCL_HOME:-}
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
probe=$top_builddir/tests/loaders/probe

run "GPUCOLL_NCCL_LIBRARY=$named" "$probe" nccl
if [[ -z $named && $output == GPUCOLL_ERR_UNAVAILABLE* ]]; then
    echo "SKIP: this machine has no NCCL; set NCCL_HOME"
    exit 77
fi
[[ $output =~ ^nccl\ (2\.[0-9]+\.[0-9]+)\ at\ (.*)$ ]] || fail "it was not taken"
version=${BASH_REMATCH[1]} file=${BASH_REMATCH[2]}

fake_cuda "$work/driver"
run "LD_LIBRARY_PATH=$work/driver" FAKE_CUDA_VERSION=10020 "GPUCOLL_NCCL_LIBRARY=$file" "$probe" nccl
[[ $output =~ "version $version is built for CUDA "(1[1-9]\.[0-9]) ]] || fail "its file was not read"
echo "the loader takes NCCL $version, built for CUDA ${BASH_REMATCH[1]}"
