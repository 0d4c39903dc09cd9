#!/bin/bash
# Faults between hosts, which are network namespaces. A test that changes a host's network has that host to itself.
# shellcheck source=tests/launcher/cluster.sh
. "${top_srcdir:?}/tests/launcher/cluster.sh"
# shellcheck source=tests/faults/common.sh
. "$top_srcdir/tests/faults/common.sh"

add_host dog 5
add_host elk 6
add_host fox 7
add_host gnu 8
add_host hen 9

# Open MPI warns whenever its ssh starts before it has set that child's process group.
drop_ssh_warning() {
    sed -i '/plm:rsh: Warning: setpgid(.*) failed in parent/d' err
}

# The culprit is alone on host $1.
across() {
    route=shm+mpi launch=(-H "ant:2,$1:1" -x LSAN_OPTIONS) culprit="rank 2 \\($1, pid [0-9]+\\)"
}

take_route() {
    across bee
}

inside() {
    nsenter --target "$(<"$work/$1.pid")" --net "${@:2}"
}

# The ports that a host gives out once the job is held are the watchdog's, since MPI has all that it needs by then.
ports=61000-61999
set_ports_apart() {
    all_are held
    inside "$1" sh -c "echo ${ports/-/ } >/proc/sys/net/ipv4/ip_local_port_range"
}

watchdog_ports() {
    inside "$1" ss -Hltn "sport >= ${ports%-*}" | awk '{ sub(/.*:/, "", $4); print $4 }'
}

test_a_rank_that_is_cut_off_is_named_and_may_come_back() {
    across cat
    GPUCOLL_WARN_AFTER=0.5 play late
    shows "$culprit  last made call 5: $sum"
    ip link set dev cat nomaster
    shows "$culprit  no answer: stopped, or cut off"
    ip link set dev cat master switch
    touch cue.late
    ends 0
    returns late OK 3
}

test_a_firewall_costs_one_warning() {
    across dog
    touch cue.idle
    play hold idle idle
    set_ports_apart dog
    inside dog ip rule add ipproto tcp sport $ports blackhole
    touch cue.hold
    ends 0
    returns idle OK 6
    drop_ssh_warning
    counts err 1 .
    said '^gpucoll: going on with no watchdog.*cannot connect to rank 2 \(dog, pid [0-9]+\)\. Allow TCP'
}

# Ten rails come before the address that works. From hen, half lead to a host that refuses, and half to nobody.
add_broken_rails() {
    local rail
    for rail in {1..10}; do
        echo "address add 203.0.113.$((8 * rail + 1))/29 dev eth0 scope link" >>gnu.rails
        echo "address add 203.0.113.$((8 * rail + 2))/29 dev eth0 scope link"
        if ((rail % 2)); then
            echo "route add local 203.0.113.$((8 * rail + 1)) dev lo"
        else
            echo "neighbour add 203.0.113.$((8 * rail + 1)) lladdr 02:00:00:00:00:99 dev eth0"
        fi
    done >hen.rails
    inside gnu ip -batch gnu.rails
    inside hen ip -batch hen.rails
}

test_each_address_is_tried_and_only_a_death_is_taken_for_one() {
    across gnu
    launch[1]=hen:2,gnu:1
    touch cue.idle
    hide_deaths
    play hold idle death
    all_are held
    add_broken_rails
    touch cue.hold
    ends 1
    returns idle OK 3
    reports "$culprit died or exited while others still call on communicator \"death\":"
}

test_nccl_socket_ifname_is_honoured() {
    across bee
    launch+=(-x NCCL_SOCKET_IFNAME)
    touch cue.idle
    NCCL_SOCKET_IFNAME='ib,eth' play idle
    ends 0
    drop_ssh_warning
    counts err 0 .
    NCCL_SOCKET_IFNAME='=eth' play idle
    ends 0
    said '^gpucoll: bee has no network interface that is up and that NCCL_SOCKET_IFNAME allows'
    said '^gpucoll: going on with no watchdog'
}

test_strays_change_nothing() {
    across elk
    play hold idle type
    set_ports_apart elk
    touch cue.hold
    all_are idle
    nsenter --target "$(<"$work/elk.pid")" --net python3 "$top_srcdir/tests/faults/stray.py" 192.0.2.6 \
        "$(watchdog_ports elk)" >stray &
    local stray=$!
    soon grep -q holding stray
    touch cue.idle
    ends 1
    kill $stray
    returns idle OK 3
    reports "  $culprit  allreduce count=1024 int32 sum $at"
}

test_jobs_on_one_host_open_no_port_and_status_finds_each() {
    local name jobs=()
    for name in one two; do
        mkdir $name && cd $name
        route=shm launch=(-H fox:3 -x LSAN_OPTIONS)
        play hold idle
        jobs+=("$job")
        all_are held
        cd ..
    done
    (cd one && set_ports_apart fox)
    touch {one,two}/cue.hold
    (cd one && all_are idle)
    (cd two && all_are idle)
    [[ -z $(watchdog_ports fox) ]] || fail "a port is open"
    inside fox "${gpurun[0]}" --status >status
    counts status 2 '^No rank holds up the rest\.$'
    counts status 6 "^ +[0-2]  fox +[0-9]+  - +-  last made call 5: $sum\$"
    touch {one,two}/cue.idle
    for job in "${jobs[@]}"; do
        finish 0
    done
}

on hosts a_mismatch_ends_the_job a_death_ends_the_job a_timeout_ends_the_job
run_tests 9
for host in ant bee; do
    soon is_empty "/proc/$(<"$work/$host.pid")/root/dev/shm"
done
