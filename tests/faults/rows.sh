# shellcheck shell=bash
# The faults that every route must report. Read tests/launcher/common.sh first, and set $actor.
# A test sets $route, and $launch to gpurun's words for it. Jobs have three ranks, of which the last is the culprit.

export LC_ALL=C
culprit='rank 2 \([^ ]+, pid [0-9]+\)' others='ranks 0-1 \([^)]+\)'
at='at [^;]+'
sum="allreduce count=1024 float32 sum $at"

# play SCENE...: start a job. Its messages go to err, and each rank's own lines to out.
play() {
    start "${launch[@]:?}" "${actor:?}" --route "${route:?}" --cue "$PWD/cue" "$@"
}

# ends CODE: the job must, and leave no rank behind.
ends() {
    finish "$1"
    leaves_no_rank
}

leaves_no_rank() {
    sed -n 's/^rank [0-9]* is process //p' out >pids
    has_lines 3 pids || fail "the ranks did not start"
    soon are_gone pids
    counts out 0 BROKEN
    counts err 0 'mock: misuse'
}

pid_of() {
    sed -n "s/^rank $1 is process //p" out
}

# reports HEADLINE LINE...: the job's only report has these.
reports() {
    local line
    counts err 1 '^gpucoll: [^ ].*:$'
    for line; do
        counts err 1 "^gpucoll: $line\$"
    done
}

# returns SCENE STATUS RANKS [LINE...]: on that many ranks, and with these lines in rank 0's text.
returns() {
    local line
    counts out "$3" "^$1 ended on rank [0-9]+ with GPUCOLL_$2\$"
    for line in "${@:4}"; do
        grep -qE "^$line\$" out || fail "no error had the line: $line"
    done
}

# warns COMMUNICATOR ABSENT: wait for the warning, which is repeated only at four times the wait.
warns() {
    patiently grep -qE "^gpucoll: communicator \"$1\" has waited [0-9.]+ s for $2( to begin making it\\.|:)\$" err
    (($(grep -cE "\"$1\" has waited [01](\\.[0-9])? s for $2" err) <= 1)) || fail "several ranks warned"
}

# shows LINE: wait for a warning that has it.
shows() {
    patiently grep -qE "^gpucoll:   $1\$" err
}

# patiently COMMAND...: it must succeed before the job ends.
patiently() {
    until "$@"; do
        kill -0 "${job:?}" 2>/dev/null || "$@" || fail "never true: $*"
        sleep 0.1
    done
}

# all_are WORD: wait until the three ranks are idle, or held.
all_are() {
    patiently has_said "$1"
}

has_said() {
    [[ $(grep -c "^rank [0-9]* is $1\$" out) == 3 ]]
}

# Launchers end a job when a rank dies, and may be quicker than the report.
hide_deaths() {
    # shellcheck disable=SC2016 # for that shell
    launch+=(sh -c '"$@"; code=$?; [ $code != 137 ] || sleep 100; exit $code' sh)
}

is_stopped() {
    grep -q '^State:.T' "/proc/$(pid_of 2)/status"
}

a_mismatch_ends_the_job() {
    play count
    ends 1
    reports 'ranks disagree in call 6 on communicator "count":' "  $others  $sum" "  $culprit  ${sum/1024/1000}" \
        'They differ in the count\. Make the same .*'
    counts out 0 ' ended on '
}

a_death_ends_the_job() {
    hide_deaths
    play death
    ends 1
    reports "$culprit died or exited while others still call on communicator \"death\":" \
        "  $culprit  cannot be reached"
}

leaving_early_ends_the_job() {
    play finalize
    ends 1
    reports "$culprit stopped short of the calls that others make on communicator \"finalize\":"
}

a_timeout_ends_the_job() {
    GPUCOLL_TIMEOUT=${time_limit:-2} play stopped
    ends 1
    reports "communicator \"stopped\" has waited [0-9.]+ s for $culprit:" "  $culprit  no answer: stopped, or cut off" \
        'Check that every rank makes the same calls, or raise GPUCOLL_TIMEOUT\.'
}

latecomers_are_named_and_the_job_goes_on() {
    local scene
    GPUCOLL_WARN_AFTER=0.5 play late stopped
    warns late "$culprit"
    shows "$culprit  last made (device )?call 5: $sum"
    touch cue.late
    warns stopped "$culprit"
    patiently is_stopped
    shows "$culprit  no answer: stopped, or cut off"
    kill -CONT "$(pid_of 2)"
    ends 0
    for scene in late stopped; do
        returns $scene OK 3
    done
}

opposite_orders_are_shown() {
    GPUCOLL_WARN_AFTER=0.5 play crossed
    shows "$culprit  waits for rank [01] on communicator \"other\", in .*call 1: $sum"
    shows "rank [01] .*  waits for rank 2 on communicator \"crossed\", in .*call 6: $sum"
    said 'in a cycle of waits:$'
    kill -TERM "$job"
    ends 143
}

# returns_mismatch FIELD
returns_mismatch() {
    returns "$1" ERR_MISMATCH 3 "ranks disagree in call 6 on communicator \"$1\":" "They differ in the $1\\. .*"
}

every_mismatch_returns() {
    local field fields=(count type operation root collective)
    GPUCOLL_ON_FAULT='return' play "${fields[@]}" destroy
    ends 0
    for field in "${fields[@]}"; do
        returns_mismatch "$field"
    done
    returns destroy ERR_PEER 3 "$culprit stopped short of the calls that others make on communicator \"destroy\":"
    counts err 0 '^gpucoll:'
}

a_mismatch_and_a_death_return() {
    GPUCOLL_ON_FAULT='return' play count death
    ends 137
    returns_mismatch count
    returns death ERR_PEER 2 "$culprit died or exited while others still call on communicator \"death\":"
    said_last '^gpurun: rank 2 on .* was killed by signal 9'
}

a_timeout_returns() {
    GPUCOLL_ON_FAULT=return GPUCOLL_TIMEOUT=${time_limit:-2} play never
    ends 0
    returns never ERR_TIMEOUT 3 "communicator \"never\" has waited [0-9.]+ s for $culprit:"
}

a_set_up_against_a_call_ends_the_job() {
    play alloc
    ends 1
    reports 'ranks disagree in a set-up on communicator "alloc":' "  $others  in (device )?call 6: barrier $at" \
        "  $culprit  in gpucoll_alloc $at"
}

a_ring_that_one_leaves_early_returns() {
    GPUCOLL_ON_FAULT='return' play ring
    ends 0
    returns ring ERR_PEER 3 "$culprit stopped short of the calls that others make on communicator \"ring\":"
}

a_call_that_cannot_return_ends_the_job() {
    GPUCOLL_ON_FAULT='return' GPUCOLL_TIMEOUT=2 play frozen
    ends 1
    reports 'communicator "frozen" has waited [0-9.]+ s for a call that no rank is behind with:' \
        'GPUCOLL_ON_FAULT=return cannot be kept: rank [0-2] .* is in a call that MPI cannot cancel\.'
}

a_graph_that_one_rank_does_not_launch_is_timed() {
    GPUCOLL_WARN_AFTER=0.5 play graph
    warns graph "$culprit"
    touch cue.graph
    ends 0
    returns graph OK 3
}

# on ROUTE ROW...: make a test of each row. It begins with the caller's function take_route.
on() {
    local row
    for row in "${@:2}"; do
        eval "test_${1//[^a-z]/_}_$row() { route='$1'; take_route; $row; }"
    done
}
