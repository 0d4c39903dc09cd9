# shellcheck shell=bash
# A cluster of namespaces that reaches nothing else. The script that reads this file starts again on the host "head",
# with ant, bee and cat on its network. Each has its own name and /dev/shm, and `ssh` enters them.
if [[ -z ${TEST_IN_CLUSTER-} ]]; then
    isolate=(unshare --net --mount --uts --pid --fork --kill-child --mount-proc)
    [[ $EUID == 0 ]] || isolate+=(--map-root-user)
    if ! why=$(PATH=$PATH:/usr/sbin "${isolate[@]}" sh -c \
        'ip link add type bridge && ip link add type veth && mount -t tmpfs none /dev/shm' 2>&1); then
        echo "SKIP: cannot make network namespaces: $why"
        exit 77
    fi
    TEST_IN_CLUSTER=1 PATH=$PATH:/usr/sbin exec "${isolate[@]}" bash "$0" "$@"
fi
# shellcheck source=tests/launcher/common.sh
. "${top_srcdir:?}/tests/launcher/common.sh"

# add_host NAME NUMBER
add_host() {
    unshare --net --mount --uts sh -c \
        "hostname $1 && mount -t tmpfs none /dev/shm && echo \$\$ >'$work/$1.pid' && exec sleep 3600" &
    soon test -s "$work/$1.pid"
    ip link add name "$1" type veth peer name eth0 netns $!
    ip link set dev "$1" master switch up
    nsenter --target $! --net sh -c "ip link set lo up && ip address add 192.0.2.$2/24 dev eth0 && ip link set eth0 up"
    echo "192.0.2.$2 $1" >>"$work/hosts"
    touch "$work/$1.profile"
}

hostname head
mount -t tmpfs none /dev/shm
ip link set lo up
ip link add switch address 02:00:00:00:00:01 type bridge
ip address add 192.0.2.1/24 dev switch
ip link set switch up
printf '127.0.0.1 localhost\n192.0.2.1 head\n' >"$work/hosts"
mount --bind "$work/hosts" /etc/hosts
add_host ant 2
add_host bee 3
add_host cat 4

# Like the real one, it passes on no environment, and hands its words to a shell in another session, which outlives it.
# HOST.profile is that shell's, and SSH_USER is the user that was asked for.
mkdir "$work/bin"
cat >"$work/bin/ssh" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do
    [ "\$1" != -l ] || { login=\$2; shift; }
    shift
done
[ "\${1#*@}" = "\$1" ] || login=\${1%@*}
host=\${1#*@}
shift
[ -f "$work/\$host.pid" ] || { echo "ssh: Could not resolve hostname \$host: Unknown" >&2; exit 255; }
exec setsid --fork --wait nsenter --target "\$(cat "$work/\$host.pid")" --net --mount --uts \\
    env -i HOME="$work" SSH_USER="\${login-}" PATH="$work/bin:/usr/bin:/bin" ASAN_OPTIONS="\${ASAN_OPTIONS-}" LSAN_OPTIONS="\$LSAN_OPTIONS" \\
    sh -c ". '$work/\$host.profile'; \$*"
END
chmod +x "$work/bin/ssh"
export PATH=$work/bin:$PATH HYDRA_LAUNCHER=ssh HYDRA_LAUNCHER_EXEC=$work/bin/ssh

# Each host believes that it has the processors to itself.
export OMPI_MCA_mpi_yield_when_idle=1 MPIR_CVAR_ENABLE_HEAVY_YIELD=1

# give_gpus HOST COUNT
give_gpus() {
    echo "export LD_LIBRARY_PATH='$mock' MOCK_GPUS=$2" >"$work/$1.profile"
}
