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
