# shellcheck shell=bash
# What the tests of CUDA-aware programs share.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

unset GPUCOLL_LOG
export LSAN_OPTIONS=detect_leaks=0
# shellcheck disable=SC2034 # for the tests
program=$top_builddir/tests/cuda_aware/program

# passes RANKS COMMAND...
passes() {
    accelerated "$@"
    says '^rank [0-9] passed$' "$1"
}
