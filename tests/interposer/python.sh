#!/bin/bash
# An unchanged mpi4py program is served. TEST_PYTHON names a Python whose mpi4py uses the build's MPI.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

[[ -z $SANITIZER_FLAGS ]] || skip 'the C program covers the sanitized build'
uses_our_mpi="import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
assert MPI.get_vendor()[0].replace(' ', '').lower() == '$GC_MPI_FAMILY'"
for python in ${TEST_PYTHON:-python3 /usr/bin/python3} ''; do
    [[ -n $python ]] || skip "no Python has an mpi4py for $GC_MPI_FAMILY"
    ! "$python" -c "$uses_our_mpi" || break
done

accelerated 2 "$python" -m mpi4py "$top_srcdir/tests/interposer/program.py"
counted MPI_Allreduce 1 1
counted MPI_Allgather 1 0
counted MPI_Barrier 1 0
counted MPI_Bcast 0 2
