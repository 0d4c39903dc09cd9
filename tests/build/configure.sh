#!/bin/bash
# The PTX is old enough for every driver from CUDA 11.8. configure says what a missing compiler or MPI costs, and
# remembers where a module keeps its library.
# shellcheck source=tests/build/common.sh
. "${top_srcdir:?}/tests/build/common.sh"

cd "$top_builddir"
for image in $(make_variable kernel_images); do
    [[ $image == *.ptx ]] || continue
    run grep -E '^\.(version|target) ' "$image"
    says_only '.version 7.0' '.target sm_70'
done
cd "$work"

[[ ! -f $top_srcdir/config.status ]] || skip "the source folder is configured, so it cannot serve a second build"
ln -s "$top_srcdir" source
# `false` is a compiler that is there but cannot compile the kernels.
run source/configure CLANG=false NVCC=false CC="${cc[*]}" MPI_CFLAGS="$(make_variable MPI_CFLAGS)" \
    MPI_LIBS="$(make_variable MPI_LIBS)" HWLOC_CFLAGS=-I/apps/hwloc/include HWLOC_LIBS='-L/apps/hwloc/lib -lhwloc'
if [[ -d source/collectives/reduce/gpu/shipped ]]; then
    says 'from the release tarball'
    never_says OFF
else
    says 'install clang or nvcc' 'the ipc back end is OFF'
    run make collectives/reduce/gpu/image.c
    run cat collectives/reduce/gpu/image.c
    says 'gc_kernel_images[] = {0};'
    refuse make dist-hook
    says 'A release carries the GPU kernels'
fi

run grep '^HWLOC_LIBS = ' Makefile
says_only 'HWLOC_LIBS = -L/apps/hwloc/lib -lhwloc -R/apps/hwloc/lib'

refuse source/configure MPICC=no-such-mpicc
says 'no-such-mpicc was not found' 'set MPICC'

command -v mpicc >/dev/null || skip "all else passed, but there is no mpicc to name twice"
refuse source/configure MPICC='mpicc mpicc'
says 'MPICC names two MPIs'
