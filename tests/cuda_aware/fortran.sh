#!/bin/bash
# Fortran programs can pass device buffers through each of MPI's three interfaces, all in one job.
# shellcheck source=tests/cuda_aware/common.sh
. "${top_srcdir:?}/tests/cuda_aware/common.sh"

find_mpifort

on_mock 2
cd "$scratch"
for binding in 1 2 3; do
    # Through mpif.h, one procedure gets arguments of several types.
    succeeds "$mpifort" -w -fallow-argument-mismatch -DBINDING=$binding "$top_srcdir/tests/cuda_aware/program.F90" \
        "$top_builddir/tests/mock/lib/libcuda.so.1" -o "rank$((binding - 1))"
done

# shellcheck disable=SC2016 # the rank's own variable
passes 3 sh -c 'exec "./rank$RANK"'
