#!/bin/bash
# Drawn datatypes pack and unpack as in MPI, with the kernel and without; the pinned pool keeps its bound.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
on_mock 1

MOCK_CAPABILITY=6 succeeds "$gpurun" -np 1 "$top_builddir/tests/interposer/layouts" 2 200
says 'packing with copies'

needs_kernels
succeeds "$gpurun" -np 1 "$top_builddir/tests/interposer/layouts"
says 'packing with the kernel'
