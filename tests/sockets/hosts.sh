#!/bin/bash
# Communicators with no MPI between hosts, which are network namespaces.
# shellcheck source=tests/launcher/cluster.sh
. "${top_srcdir:?}/tests/launcher/cluster.sh"
# shellcheck source=tests/sockets/jobs.sh
. "$top_srcdir/tests/sockets/jobs.sh"

member=$top_builddir/tests/sockets/member place=on_its_host
unset "${!NCCL_@}" "${!MOCK_@}"
add_host dog 5
add_host elk 6
add_host fox 7

inside() {
    nsenter --target "$(<"$work/$1.pid")" --net --mount --uts --wd="$PWD" "${@:2}"
}

# The mock NCCL tells hosts apart by NCCL_HOSTID alone.
on_its_host() {
    NCCL_HOSTID=${hosts[$1]} inside "${hosts[$1]}" "${@:2}"
}

ports_of() {
    inside "$1" ss -Hltn | awk '{ sub(/.*:/, "", $4); print $4 }'
}

has_no_port() {
    [[ -z $(ports_of "$1") ]]
}

take_route() {
    hosts=(ant ant bee) routes=(unavailable nccl)
    export MOCK_GPUS=2 GPUCOLL_NCCL_LIBRARY=$mock LD_LIBRARY_PATH=$mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

test_host_calls_between_hosts_are_refused_with_the_remedy() {
    hosts=(ant bee cat) routes=(unavailable -)
    GPUCOLL_DEVICE=none calls_work_with_split_and_dup
    counts out 3 'was refused'
    counts out 3 '^Between hosts, use device buffers'
}

test_ranks_on_one_host_keep_no_port_open() {
    hosts=(dog dog dog) routes=(shm -)
    GPUCOLL_DEVICE=none begin hold 0 1 2
    soon has_lines 3 out
    soon has_no_port dog
    touch cue
    exits 0 0 0
}

test_strays_at_the_rendezvous_change_nothing() {
    local stray ports
    take_route
    hosts=(elk elk bee)
    begin calls 0
    soon test -f id
    mapfile -t ports < <(ports_of elk)
    nsenter --target "$(<"$work/elk.pid")" --net python3 "$top_srcdir/tests/faults/stray.py" 192.0.2.6 "${ports[@]}" \
        >stray &
    stray=$!
    soon grep -q holding stray
    begin calls 1 2
    exits 0 0 0
    kill $stray
}

test_an_id_that_cannot_be_reached_names_the_cause() {
    hosts=(ant fox) routes=(- -) size=2
    inside fox ip route add unreachable 192.0.2.2
    GPUCOLL_DEVICE=none begin calls 1
    GPUCOLL_DEVICE=none begin calls 0
    soon grep -q 'GPUCOLL_ERR_SYSTEM: cannot reach the process that made the id, at 192.0.2.2 port' out
    inside fox ip route del unreachable 192.0.2.2
    GPUCOLL_DEVICE=none begin calls 1
    exits 4 0 0
}

test_an_address_that_both_hosts_have_is_not_taken_for_a_used_id() {
    hosts=(ant bee) routes=(- -) size=2
    GPUCOLL_DEVICE=none NCCL_SOCKET_IFNAME=lo GPUCOLL_TIMEOUT=5 begin calls 0 1
    exits 1 4
    counts out 1 'GPUCOLL_ERR_SYSTEM: cannot reach the process that made the id, at 127.0.0.1 port'
}

on nccl "${everything[@]}"
run_tests 4
