#!/bin/bash
# The Fortran module gives the library its caller's line.
# shellcheck source=tests/debug/common.sh
. "${top_srcdir:?}/tests/debug/common.sh"

[[ -f $top_builddir/gpucoll.mod ]] || skip "this build has no Fortran compiler"
read -ra fc <<<"$(make_variable FC)"

# This one stands in for the library's, which may take the site.
echo 'void gpucoll_comm_refuse(void *comm, const char *reason) {}' >refuse.c
run cc -c refuse.c
run "${fc[@]}" -g "-I$top_builddir" "$here/fortran_sites.f90" refuse.o "$top_builddir/libgpucoll_fortran.a" \
    "${gpucoll[@]}" "${probe[@]}" -o app
run GPUCOLL_DEVICE=none ./app
for mark in first second third; do
    says_times 2 "($(line_of fortran_sites.f90 "$mark"))"
done
