# shellcheck shell=bash
# Jobs that no launcher starts, and what they must do on every route. Read tests/launcher/common.sh first, and set
# $member and $recover. A test sets $routes to the host's and the device's, and may set $place.
export LC_ALL=C
unset RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT "${!TORCHELASTIC_@}" "${!GPURUN_@}"
size=3 id=id begun=()

# place RANK COMMAND...: run it where that rank belongs.
place() {
    "${@:2}"
}

apart_for_nccl() {
    NCCL_HOSTID=host$1 "${@:2}"
}

# begin SCENE RANK...: start those ranks. All write to out and err.
begin() {
    local rank
    for rank in "${@:2}"; do
        "${place:-place}" "$rank" env RANK="$rank" WORLD_SIZE="$size" timeout -k 5 100 \
            "${member:?}" "$id" "${routes[@]:?}" "$1" >>out 2>>err &
        begun+=($!)
    done
}

# exits CODE...: in the order in which they began.
exits() {
    local pid code codes=()
    for pid in "${begun[@]}"; do
        code=0
        wait "$pid" || code=$?
        codes+=("$code")
    done
    begun=()
    rm -f id
    [[ ${codes[*]} == "$*" ]] || fail "the ranks exited with ${codes[*]}, not $*"
    counts err 0 'mock: misuse'
}

calls_work_with_split_and_dup() {
    begin calls 2 1 0
    exits 0 0 0
    counts out 3 'ended with GPUCOLL_OK'
}

a_mismatch_ends_the_job() {
    begin mismatch 0 1 2
    exits 1 1 1
    counts err 1 '^gpucoll: ranks disagree in'
    said '^gpucoll:   rank 2 .*allreduce count=4999 '
}

a_death_returns() {
    GPUCOLL_ON_FAULT='return' begin death 0 1 2
    exits 0 0 137
    counts out 2 'got GPUCOLL_ERR_PEER: '
    counts out 2 'ended with'
}

an_abort_frees_every_rank() {
    GPUCOLL_ON_FAULT='return' begin abort 0 1 2
    exits 0 0 0
    counts out 3 'got GPUCOLL_ERR_'
}

survivors_recover() {
    timeout -k 5 100 "${recover:?}" >out 2>err || fail "the example exited with $?"
    counts out 3 '^worker [023] lost a peer after [45] steps$'
    counts out 3 '^worker [023] finished 10 steps, 0 wrong$'
}

# on ROUTE TEST...: define a test of each, which first calls take_route ROUTE.
on() {
    local name
    for name in "${@:2}"; do
        eval "test_${1//[^a-z]/_}_$name() { take_route '$1'; $name; }"
    done
}

# shellcheck disable=SC2034 # for the scripts that read this one
everything=(calls_work_with_split_and_dup a_mismatch_ends_the_job a_death_returns an_abort_frees_every_rank)
