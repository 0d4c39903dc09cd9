# shellcheck shell=bash
# What the tests of the benchmark share.
set -e
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
json=$scratch/$'a "quoted" \\name, UTF-8 \xc2\xb5\xe2\x82\xac\xf0\x9f\x93\x88, not UTF-8 \xe9 \xed\xa0\x80 \xc0\xaf.json'
expected_status=0
rank_environment=()

# Looking for leaks costs each rank a second, so one job of each kind does it.
leak_options=${LSAN_OPTIONS:-}
export LSAN_OPTIONS=detect_leaks=0

# bench RANKS ARGUMENT...
bench() {
    attempt "$gpurun" -np "$1" env "${rank_environment[@]}" "$top_builddir/bench/gpucoll-bench" "${@:2}"
    ((status == expected_status)) || fail "status $status"
}

# Libtool's wrapper would hide the name that starts the command, so these are links to the program behind it.
mkdir "$scratch/perf"
for name in all_gather all_reduce alltoallv broadcast hypercube reduce_scatter sendrecv; do
    ln -s "$(realpath "$top_builddir/bench/.libs/gpucoll-bench")" "$scratch/perf/${name}_perf"
done

# perf PROCESSES COLLECTIVE ARGUMENT...: the same as COLLECTIVE_perf. With 0 processes there is no launcher.
perf() {
    local launcher=("$gpurun" -np "$1")
    (($1 > 0)) || launcher=()
    attempt "${launcher[@]}" env "LD_LIBRARY_PATH=$top_builddir/.libs${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" \
        "${rank_environment[@]}" "$scratch/perf/$2_perf" "${@:3}"
    ((status == expected_status)) || fail "status $status"
}

leak_checked() {
    local rank_environment=("LSAN_OPTIONS=$leak_options")
    "$@"
}

# column_is FIELDS VALUE...: these are the different values in those fields of the rows, in order.
column_is() {
    local got
    got=$(sed -n 's/  */ /g; s/^ \([0-9]\)/\1/p' <<<"$output" | cut -d ' ' -f "$1" | awk '!seen[$0]++')
    [[ $got == "$(printf '%s\n' "${@:2}")" ]] || fail "fields $1 hold: $got"
}

json_agrees() {
    python3 "$top_srcdir/tests/bench/check_json.py" "$json" <<<"$output" || fail 'the JSON and the text disagree'
}
