#!/bin/bash
# A call that comes through MPI's Fortran library has the Fortran program's line as its site.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

mpifort=$(dirname "$GC_MPI_LAUNCHER")/mpifort
[[ ! -x $mpifort.$GC_MPI_FAMILY ]] || mpifort+=.$GC_MPI_FAMILY
echo 'use mpi_f08; end' >empty.f90
"$mpifort" empty.f90 -o empty || skip "there is no mpifort with mpi_f08"

read -ra flags <<<"$(make_variable MPI_CFLAGS)"
run cc -D_GNU_SOURCE -O2 -shared -fPIC "${flags[@]}" "$here/mpi_sites.c" "$top_srcdir/bindings/mpi/site.c" \
    "${gpucoll[@]}" "${probe[@]}" -o libsites.so
run "$mpifort" -g "$here/mpi_sites.f90" -o app
run GPUCOLL_DEVICE=none "$gpurun" -np 1 env LD_PRELOAD="$work/libsites.so" ./app
for mark in old first second; do
    says_times 2 "($(line_of mpi_sites.f90 "$mark"))"
done
