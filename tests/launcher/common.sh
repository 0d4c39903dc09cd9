# shellcheck shell=bash
# What the tests of gpurun share. TEST_LAUNCHER runs them through another mpirun than the build's, or "none".
set -eu -o pipefail

: "${top_srcdir:?}" "${top_builddir:?}"
gpurun=("$top_builddir/launcher/gpurun" ${TEST_LAUNCHER:+--launcher "$TEST_LAUNCHER"})
export peer=${TEST_PEER:-$top_builddir/tests/launcher/peer}
export mock=$top_builddir/tests/mock/lib
unset CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER OMP_NUM_THREADS "${!SLURM_@}" "${!GPUCOLL_@}"
unset "${!PBS_@}" "${!LSB_@}" PE_HOSTFILE NSLOTS
unset MASTER_ADDR MASTER_PORT "${!TORCHELASTIC_@}" "${!JAX_@}" "${!XLA_@}" "${!CUPYX_@}" NCCL_TESTS_DEVICE
read -ra cc <<<"${CC:-cc}"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fail() {
    echo "FAIL: $*"
    tail -n 20 out err 2>/dev/null
    exit 1
}

skip() {
    echo "SKIP: $*"
    exit 77
}

needs_mpi() {
    [[ ${TEST_LAUNCHER-} != none && ${GC_MPI_FAMILY-} != none ]] || skip "it needs an MPI"
}

# run CODE ARGS...: gpurun must exit with CODE. What it wrote is left in the files out and err.
run() {
    local expected=$1 code=0
    shift
    timeout -k 10 150 "${gpurun[@]}" "$@" >out 2>err || code=$?
    [[ $code == "$expected" ]] || fail "gpurun $* exited with $code, not $expected"
}

# printed LINE...: these are the lines of out, in any order.
printed() {
    diff <(printf '%s\n' "$@" | sort) <(sort out) || fail "unexpected output"
}

said() {
    grep -qE -- "$1" err || fail "standard error lacks: $1"
}

# counts FILE LINES REGEX
counts() {
    [[ $(grep -cE -- "$3" "$1") == "$2" ]] || fail "$1 should have $2 of: $3"
}

four_gpus=$(realpath -m "$top_srcdir/tests/topologies/two-sockets.xml")

# lays_out 'HOST=RANKS...' ARGS...: a dry run on hosts with four GPUs gives these, in this order.
lays_out() {
    local layout
    run 0 --dry-run --topology "$four_gpus" "${@:2}" true
    layout=$(awk '$1 ~ /^[0-9]+$/ { print $2 }' out | uniq -c | awk '{ print $2 "=" $1 }' | xargs)
    [[ $layout == "$1" ]] || fail "${*:2} gives $layout, not $1"
}

said_last() {
    tail -n 1 err | grep -qE -- "$1" || fail "the last line is not: $1"
}

# soon COMMAND...: it must come to succeed. The limit is for a machine under load.
soon() {
    local try
    for ((try = 0; try < 600; try++)); do
        "$@" && return
        sleep 0.05
    done
    fail "never true: $*"
}

has_lines() {
    [[ -f $2 && $(wc -l <"$2") -ge $1 ]]
}

# are_gone FILE: no process whose id is in FILE runs.
are_gone() {
    local pid
    for pid in $(<"$1"); do
        ! grep -qs '^State:.[^Z]' "/proc/$pid/status" || return 1
    done
}

is_empty() {
    [[ -z $(ls -A "$1") ]]
}

# For the processes whose ids are in out: the files that they map, as their hosts' first processes see them.
list_shared_memory() {
    local pid root
    for pid in $(<out); do
        root=$(cat "$work/$(nsenter --target "$pid" --uts hostname 2>/dev/null).pid" 2>/dev/null) || root=$$
        sed -n "s|.* \(/dev/shm/[^ ]*\)\$|/proc/$root/root\1|p" "/proc/$pid/maps"
    done >files
}

leaves_no_shared_memory() {
    local file
    soon are_gone out
    while read -r file; do
        soon test ! -e "$file"
    done <files
}

kill_launcher() {
    kill -KILL "$(pgrep -o -P "$(pgrep -P "$job")")"
    finish 137
}

# make_nccl FILE: a library with NCCL's name, whose ncclGetVersion does nothing.
make_nccl() {
    mkdir -p "$(dirname "$1")"
    echo 'void ncclGetVersion(void) {}' | "${cc[@]}" -shared -Wl,-soname,libnccl.so.2 -o "$1" -x c -
}

# install_in PREFIX: use a copy of gpurun there, with a stand-in at $nccl for the library of --accelerate-nccl.
install_in() {
    local libdir
    libdir=$(sed -n 's/^#define GC_BINDIR_TO_LIBDIR "\(.*\)"/\1/p' "$top_builddir/config.h")
    mkdir -p "$1/bin"
    cp "$top_builddir/launcher/gpurun" "$1/bin"
    gpurun[0]=$1/bin/gpurun
    nccl=$(realpath -m "$1/bin/$libdir/gpucoll/libnccl.so.2")
    make_nccl "$nccl"
}

# start ARGS...: gpurun in the background, as $job. finish CODE waits for it.
start() {
    "${gpurun[@]}" --timeout 120 "$@" >out 2>err &
    job=$!
}

finish() {
    local code=0
    wait "$job" || code=$?
    [[ $code == "$1" ]] || fail "gpurun exited with $code, not $1"
}

# run_test NAME TMPDIR. Its status goes to a file, since bash now and then forgets that of a job that ended long ago.
run_test() {
    set +e
    (
        set -e
        cd "$work/$1"
        export TMPDIR=$2
        "$1"
        soon is_empty "$TMPDIR"
    )
    echo $? >"$work/$1.status"
}

# Run each function whose name starts with test_, in a folder of its own, which it must leave without temporary
# files. They mostly sleep, so $1 of them run at once.
run_tests() {
    local name code failed=0 names=() pids=()
    mapfile -t names < <(compgen -A function "test_${TEST_ONLY-}")
    ((${#names[@]})) || fail "no test starts with ${TEST_ONLY-}"
    for name in "${names[@]}"; do
        mkdir -p "$work/$name" "$work/${#pids[@]}"
        run_test "$name" "$work/${#pids[@]}" >"$work/$name.log" 2>&1 </dev/null &
        pids+=($!)
        while (($(jobs -pr | grep -cFx "${pids[@]/#/-e}") >= $1)); do
            sleep 0.05
        done
    done
    wait "${pids[@]}" 2>/dev/null || true
    for name in "${names[@]}"; do
        code=$(cat "$work/$name.status") || code=1
        if ((code == 0)); then
            echo "ok $name"
        elif ((code == 77)); then
            echo "ok $name # $(tail -n 1 "$work/$name.log")"
        else
            echo "not ok $name"
            cat "$work/$name.log"
            failed=1
        fi
    done
    return $failed
}
