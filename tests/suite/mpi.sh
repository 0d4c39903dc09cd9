#!/bin/bash
# The suite on MPI: alone, and between hosts that use shared memory inside.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

export GPUCOLL_BACKENDS=mpi
suite 2 --host-route mpi --start from-mpi
suite 3 --host-route mpi
suite 8 --host-route mpi --thin 4

unset GPUCOLL_BACKENDS
suite a,b,b --host-route shm+mpi
suite a,a,b,b --host-route shm+mpi --start mpi --thin 3
suite a,b,a,c,b,a,c,a --host-route shm+mpi --thin 4
