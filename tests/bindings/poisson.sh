#!/bin/bash
# The solver finds the known solution with gpucoll and with MPI, however the grid divides, and compiles for the GPU.
# With --exact its residuals have the same bits on any number of ranks, and no compiler fuses its arithmetic.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

poisson=$top_builddir/examples/poisson/poisson

# solves RANKS POINTS
solves() {
    succeeds "$gpurun" -np "$1" "$poisson" "$2" 1
    says '^(gpucoll|MPI) +[0-9]+ iterations, error ([0-9.]+e-[1-9][0-9]|0\.0e\+00),' 2
}

# exactly RANKS COMMAND...: set residuals to what it prints of them, and of the error.
exactly() {
    succeeds "$gpurun" -np "$@"
    says '^error +[0-9]\.[0-9]{16}e(-[1-9][0-9]|\+00)$' 1
    residuals=$(grep -E '^(residual|error) ' <<<"$output")
}

# agrees RANKS COMMAND...
agrees() {
    exactly "$@"
    [[ $residuals == "$expected" ]] || fail "the residuals are not those of one rank"
}

solves 3 14
exactly 1 "$poisson" --exact 14 1
says '^residual [1-9]\.[0-9]{16}e-[0-9]+ after (0|10|20|30|40) iterations$' 5
expected=$residuals
export LSAN_OPTIONS=detect_leaks=0
solves 1 1
GPUCOLL_BACKENDS=mpi solves 4 4

for ranks in 2 3 8; do
    agrees "$ranks" "$poisson" --exact 14 1
done
GPUCOLL_BACKENDS=mpi agrees 3 "$poisson" 14 2 --exact

# The one point is at 1/2, where the right-hand side is 6/4 * 3/2 * (3/8)^2.
exactly 1 "$poisson" --exact 1 1
says '^residual 3\.1640625000000000e-01 after 0 iterations$' 1

# The build forbids fused multiply-adds, and a user's command does not.
read -ra flags <<<"$(sed -n 's/^MPI_CFLAGS = //p' "$top_builddir/Makefile")"
for compiler in gcc clang; do
    "$compiler" -march=native -E - </dev/null &>/dev/null || continue
    succeeds "$compiler" -O3 -march=native -S "-I$top_srcdir/include" "${flags[@]}" -o - \
        "$top_srcdir/examples/poisson/poisson.c"
    says 'gpucoll_exact_dot'
    never_says '^\s(vfn?m(add|sub)|fn?m(add|sub|la|ls)\s)'
done

fails "$gpurun" -np 2 "$poisson" 1
says 'each rank needs a plane'
fails "$poisson" 12x
says usage

nvcc=$(sed -n 's/^NVCC = //p' "$top_builddir/Makefile")
if [[ $nvcc != no ]]; then
    succeeds "$nvcc" -arch=sm_80 -ptx -x cu "-I$top_srcdir/include" "${flags[@]}" -DOMPI_SKIP_MPICXX -o /dev/stdout \
        "$top_srcdir/examples/poisson/poisson.c"
    says '\.entry .*multiply'
    # The assembler may fuse a product that names no rounding.
    says 'mul\.rn\.f64'
    never_says '(fma\.rn|mul)\.f64'
fi
