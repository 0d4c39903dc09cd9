#!/bin/bash
# The suite with no launcher, and under the one that comes with MPI.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

program=$top_builddir/tests/suite/suite

succeeds "$program"
says ' 0 failed, on 1 ranks'
succeeds "$program" --start from-mpi 'comms.*'
suite 1 --start mpi --thin 3

flags=()
[[ ${GC_MPI_FAMILY:?} != openmpi ]] || flags=(--allow-run-as-root --oversubscribe)
succeeds "${GC_MPI_LAUNCHER:?}" "${flags[@]}" -np 2 "$program" --host-route shm --thin 3
says ' 0 failed, on 2 ranks'

on_standin 1
succeeds "$program" --gpus 1 --thin 2
says '^ok +graphs.replay '
