#!/bin/bash
# An unchanged mpi4py program is served.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

find_mpi4py

accelerated 2 "$python" -m mpi4py "$top_srcdir/tests/interposer/program.py"
counted MPI_Allreduce 1 1
counted MPI_Allgather 1 0
counted MPI_Barrier 1 0
counted MPI_Bcast 0 2
