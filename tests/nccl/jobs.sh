# shellcheck shell=bash
# Jobs of the client, and what they must print. Read tests/launcher/common.sh first, and set $client and $library.
unset RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE
export LC_ALL=C ASAN_OPTIONS=verify_asan_link_order=0 LSAN_OPTIONS=detect_leaks=0

# attempt ARGUMENT...: run the client, with $library preloaded. Its exit code is left in $code.
attempt() {
    code=0
    echo "client $*"
    timeout -k 5 "${LIMIT:-300}" env LD_PRELOAD="${library?}" "${client:?}" --deadline "${DEADLINE:-60}" "$@" \
        >out 2>err || code=$?
    counts err 0 'mock: misuse|^FAIL |cannot be preloaded'
}

# counts FILE LINES REGEX
counts() {
    [[ $(grep -cE -- "$3" "$1") == "$2" ]] || fail "$1 should have $2 of: $3"
}

# works ARGUMENT...: the cases pass.
works() {
    attempt "$@"
    ((code == 0)) || fail "the client exited with $code"
    grep -q '^ok ' out || fail 'no case ran'
}

# passes ARGUMENT...: and gpucoll says nothing.
passes() {
    works "$@"
    counts err 0 '^gpucoll:'
}
