#!/bin/bash
# The solver finds the known solution with gpucoll and with MPI, however the grid divides, and compiles for the GPU.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

poisson=$top_builddir/examples/poisson/poisson

# solves RANKS POINTS
solves() {
    succeeds "$gpurun" -np "$1" "$poisson" "$2" 1
    says '^(gpucoll|MPI) +[0-9]+ iterations, error ([0-9.]+e-[1-9][0-9]|0\.0e\+00),' 2
}

solves 3 14
export LSAN_OPTIONS=detect_leaks=0
solves 1 1
GPUCOLL_BACKENDS=mpi solves 4 4

fails "$gpurun" -np 2 "$poisson" 1
says 'each rank needs a plane'
fails "$poisson" 12x
says usage

nvcc=$(sed -n 's/^NVCC = //p' "$top_builddir/Makefile")
if [[ $nvcc != no ]]; then
    read -ra flags <<<"$(sed -n 's/^MPI_CFLAGS = //p' "$top_builddir/Makefile")"
    succeeds "$nvcc" -arch=sm_80 -ptx -x cu "-I$top_srcdir/include" "${flags[@]}" -DOMPI_SKIP_MPICXX -o /dev/stdout \
        "$top_srcdir/examples/poisson/poisson.c"
    says '\.entry .*multiply'
fi
