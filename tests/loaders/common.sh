# shellcheck shell=bash
# What the tests in this folder share: a scratch folder, fake libraries, and checks on what a command printed.
set -euo pipefail
: "${top_srcdir:?}" "${top_builddir:?}"

here=$top_srcdir/tests/loaders
# shellcheck disable=SC2034 # for the tests that start jobs, where a module may have put MPI on the library path
gpurun=$top_builddir/launcher/gpurun mpi_path=${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export LC_ALL=C HOME=$work/home
unset "${!GPUCOLL_@}" "${!NCCL_@}" "${!CUDA_@}" "${!MOCK_@}" EBROOTNCCL NVHPC_ROOT VIRTUAL_ENV CONDA_PREFIX PYTHONPATH
read -ra cc <<<"${CC:-cc}"
output=

fail() {
    printf 'FAIL at line %s: %s\n--- output:\n%s\n' "${BASH_LINENO[-2]}" "$1" "$output" >&2
    exit 1
}

# run [NAME=VALUE...] COMMAND...: it must succeed. Both its streams go to $output.
run() {
    output=$(timeout 120 env "$@" 2>&1) || fail "status $? from: $*"
}

# refuse [NAME=VALUE...] COMMAND...: it must fail, and neither hang nor crash.
refuse() {
    local status=0
    output=$(timeout 120 env "$@" 2>&1) || status=$?
    ((status > 0 && status < 124)) || fail "status $status from: $*"
}

says() {
    for words; do
        [[ $output == *"$words"* ]] || fail "expected: $words"
    done
}

# says_times COUNT WORDS...: that many lines have each.
says_times() {
    for words in "${@:2}"; do
        (($(grep -cF -- "$words" <<<"$output") == $1)) || fail "expected $1 times: $words"
    done
}

never_says() {
    [[ $output != *"$1"* ]] || fail "did not expect: $1"
}

says_only() {
    [[ $output == "$(printf '%s\n' "$@")" ]] || fail "expected only: $*"
}

# Looking for leaks costs each MPI process a second, so a test does it in its first jobs alone.
skip_leak_checks() {
    export LSAN_OPTIONS=detect_leaks=0
}

# library FILE SOURCE [FLAGS...]
library() {
    mkdir -p "$(dirname "$1")"
    "${cc[@]}" -shared -fPIC -o "$1" "$here/$2" "${@:3}"
}

# fake_cuda FOLDER
fake_cuda() {
    library "$1/libcuda.so.1" fake_cuda.c -Wl,-soname,libcuda.so.1
}

# fake_nccl FOLDER CODE BANNER [FLAGS...]; with an empty BANNER, only loading it tells its version.
fake_nccl() {
    library "$1/libnccl.so.2" fake_nccl.c -Wl,-soname,libnccl.so.2 "-DFAKE_CODE=$2" ${3:+"-DFAKE_BANNER=\"$3\""} "${@:4}"
}

# holds EXPRESSION...: $output is one JSON document, and each Python expression is true of it, with its keys as names.
holds() {
    python3 -c '
import json, sys
document = json.loads(sys.stdin.buffer.read().decode())
for expression in sys.argv[1:]:
    if not eval(expression, dict(document)):
        sys.exit("false: " + expression)' "$@" <<<"$output" || fail "the JSON is not as expected"
}
