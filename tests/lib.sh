# shellcheck shell=bash
# For tests that start jobs: a clean environment, the mock GPUs, and checks on what a job printed.
set -euo pipefail
: "${top_srcdir:?}" "${top_builddir:?}"

unset "${!GPUCOLL_@}" "${!NCCL_@}" "${!MOCK_@}" "${!CUDA_@}"
export LC_ALL=C GPUCOLL_DEVICE=none
gpurun=$top_builddir/launcher/gpurun
output=

fail() {
    echo "FAIL at line ${BASH_LINENO[-2]}: $1" >&2
    exit 1
}

skip() {
    echo "SKIP: $1"
    exit 77
}

needs_kernels() {
    [[ -n ${GC_KERNEL_IMAGES-unknown} ]] || skip 'this build has no GPU kernels'
}

# on_mock GPUS: from here on, jobs find that many mock GPUs and the mock NCCL.
on_mock() {
    unset GPUCOLL_DEVICE
    export MOCK_GPUS=$1 GPUCOLL_NCCL_LIBRARY=$top_builddir/tests/mock/lib
    export LD_LIBRARY_PATH=$GPUCOLL_NCCL_LIBRARY${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# attempt COMMAND...: its status goes to $status, and both its streams to $output and the log.
attempt() {
    local start=$SECONDS
    status=0
    output=$(timeout -k 10 600 "$@" 2>&1) || status=$?
    printf '$ %s\n%s\n(status %s after %s s)\n\n' "$*" "$output" "$status" $((SECONDS - start))
    never_says 'mock: misuse'
}

succeeds() {
    attempt "$@"
    ((status == 0)) || fail "status $status"
}

# It must fail, and neither hang nor crash.
fails() {
    attempt "$@"
    ((status > 0 && status < 124)) || fail "status $status"
}

# says REGEX [LINES]: that many lines match, or at least one.
says() {
    local count
    count=$(grep -Ec -- "$1" <<<"$output") || true
    (($# == 1 ? count > 0 : count == ${2:-0})) || fail "$count lines match: $1"
}

never_says() {
    says "$1" 0
}

# suite RANKS|HOSTS [ARGUMENT...]: pass the suite on that many ranks, or on pretend hosts such as a,a,b.
suite() {
    local ranks=$1 commas=${1//[^,]/} hosts=()
    [[ -z $commas ]] || ranks=$((${#commas} + 1)) hosts=("$top_srcdir/tests/suite/pretend-hosts" "$1")
    # Looking for leaks costs each rank a second, so the small jobs do it.
    ((ranks <= 3)) || local -x LSAN_OPTIONS=detect_leaks=0
    succeeds "$gpurun" -np "$ranks" "${hosts[@]}" "$top_builddir/tests/suite/suite" "${@:2}"
    says ' 0 failed, on ' 1
}
