#!/bin/bash
# The suite with no launcher, and under the one that comes with MPI.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

program=$top_builddir/tests/suite/suite

succeeds "$program"
says ' 0 failed, on 1 ranks'
succeeds "$program" --start from-mpi 'comms.*'
suite 1 --start mpi --thin 3

# As torchrun starts it. tests/sockets has whole jobs of this kind.
WORLD_SIZE=2 RANK=0 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 fails "$program" setup.routes
says 'with no MPI it joins the ranks of one host, and this one has 1 of 2'
WORLD_SIZE=1 RANK=0 LOCAL_RANK=0 succeeds "$program" setup.routes

flags=()
[[ ${GC_MPI_FAMILY:?} != openmpi ]] || flags=(--allow-run-as-root --oversubscribe)
succeeds "${GC_MPI_LAUNCHER:?}" "${flags[@]}" -np 2 "$program" --host-route shm --thin 3
says ' 0 failed, on 2 ranks'

on_mock 1
succeeds "$program" --gpus 1 --thin 2
says '^ok +graphs.replay '
