#!/bin/bash
# tests/gpu.sh runs from an installed tree that has been moved. Here it does so on the mock.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

unset MAKEFLAGS MFLAGS MAKELEVEL
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
succeeds make -s -C "$top_builddir" install-exec install-suite DESTDIR="$work/staged"
script=$(find "$work/staged" -name gpu.sh)
mv "${script%/*/*/*}" "$work/moved here"
script="$work/moved here/libexec/gpucoll/gpu.sh"
export LOGS=$work/logs

on_mock 2
succeeds "$script" nccl1
says '^1 passed, 0 failed$'
grep -q 'Out of bounds values *: 0' "$LOGS/nccl1.log" || fail 'the benchmark did not run'
succeeds "$script" 'staged-[bo]*' nccl2 -- 'setup.*'
says '^3 passed, 0 failed$'
succeeds "${script%/*}/gpu-faults.sh" staged_shm__a_mismatch_ends
says '^ok ' 1

mkdir "$work/bin"
ln -s "$top_srcdir/tests/launcher/mps-control" "$work/bin/nvidia-cuda-mps-control"
if [[ ${GC_KERNEL_IMAGES-unknown} ]]; then
    PATH=$work/bin:$PATH MPS_LOG=$work/mps MOCK_MPS=1 MOCK_NCCL_VERSION=23207 RANKS=2 TUNE_SECONDS=0.1 \
        succeeds "${script%/*}/gpu-peer.sh" mismatch
    says '^ok ' 2
fi

MOCK_GPUS=0 fails "$script" staged
says '^FAIL staged '
fails "$script" nonesuch
says 'no configuration matches'
