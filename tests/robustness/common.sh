# shellcheck shell=bash
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

survivor=$top_builddir/tests/robustness/survivor

# job HOSTS CASE [NUMBER]: run a case on pretend hosts such as a,a,b.
job() {
    local commas=${1//[^,]/}
    attempt "$gpurun" -np $((${#commas} + 1)) "$top_srcdir/tests/suite/pretend-hosts" "$1" "$survivor" "${@:2}"
}

survives() {
    job "$@"
    ((status == 0)) || fail "status $status"
    says "^survived $2\$" 1
}
