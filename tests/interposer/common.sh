# shellcheck shell=bash
# What the tests of --accelerate-mpi share.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

# shellcheck disable=SC2034 # for the tests
program=$top_builddir/tests/interposer/program
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GPUCOLL_LOG=info ASAN_OPTIONS=verify_asan_link_order=0

# accelerated RANKS COMMAND...
accelerated() {
    ranks=$1
    succeeds "$gpurun" -np "$ranks" --accelerate-mpi "${@:2}"
}

# counted NAMES TAKEN PASSED_ON [HOW_MANY_NAMES]: by every rank.
counted() {
    says "^gpucoll: rank [0-9]: $1( MPI collectives)?: $2 taken, $3 passed on\$" $((ranks * ${4:-1}))
}

# Set python to one whose mpi4py uses the build's MPI, or skip. TEST_PYTHON may name it.
find_mpi4py() {
    local uses_our_mpi
    [[ -z $SANITIZER_FLAGS ]] || skip 'the C program covers the sanitized build'
    uses_our_mpi="import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
assert MPI.get_vendor()[0].replace(' ', '').lower() == '$GC_MPI_FAMILY'"
    for python in ${TEST_PYTHON:-python3 /usr/bin/python3} ''; do
        [[ -n $python ]] || skip "no Python has an mpi4py for $GC_MPI_FAMILY"
        ! "$python" -c "$uses_our_mpi" || break
    done
}

# Set mpifort to the wrapper of the build's MPI, or skip.
find_mpifort() {
    local launcher
    [[ -z $SANITIZER_FLAGS ]] || skip 'the C program covers the sanitized build'
    launcher=$(command -v "$GC_MPI_LAUNCHER")
    mpifort=${launcher%/*}/mpifort
    [[ ! -x $mpifort.$GC_MPI_FAMILY ]] || mpifort+=.$GC_MPI_FAMILY
    "$mpifort" --version 2>&1 | grep 'GNU Fortran' || skip "$mpifort does not run gfortran"
    "$mpifort" -fsyntax-only -ffree-form -x f95 - <<<$'use mpi_f08\nend' || skip "this gfortran cannot read MPI's modules"
}
