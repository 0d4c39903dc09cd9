#!/bin/bash
# An mpi4py program can pass device arrays. TEST_PYTHON names a Python whose mpi4py uses the build's MPI.
# shellcheck source=tests/cuda_aware/common.sh
. "${top_srcdir:?}/tests/cuda_aware/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip 'the C program covers the sanitized build'
uses_our_mpi="import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
assert MPI.get_vendor()[0].replace(' ', '').lower() == '$GC_MPI_FAMILY'"
for python in ${TEST_PYTHON:-python3 /usr/bin/python3} ''; do
    [[ -n $python ]] || skip "no Python has an mpi4py for $GC_MPI_FAMILY"
    ! "$python" -c "$uses_our_mpi" || break
done

on_mock 1
passes 2 "$python" -m mpi4py "$top_srcdir/tests/cuda_aware/program.py"
