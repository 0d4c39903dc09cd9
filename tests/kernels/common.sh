# shellcheck shell=bash
# What the tests of the peer kernels share.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

# shellcheck disable=SC2034 # for the scripts that include this
kernels=$top_srcdir/collectives/reduce/gpu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
