#!/bin/bash
# A /dev/shm that is small, full or absent, with and without memfd_create, in a mount namespace of the test's own.
# shellcheck source=tests/robustness/common.sh
. "${top_srcdir:?}/tests/robustness/common.sh"

if [[ ${1:-} != inside ]]; then
    if ! unshare -Urm mount -t tmpfs tmpfs /dev/shm; then
        echo 'SKIP: cannot make a mount namespace'
        exit 77
    fi
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    unshare -Urm "$0" inside "$work"
    exit
fi
work=$2
export LSAN_OPTIONS=detect_leaks=0
# MPI's own need for /dev/shm is not under test.
export OMPI_MCA_btl_vader_backing_directory=$work OMPI_MCA_btl_sm_backing_directory=$work MPIR_CVAR_NOLOCAL=1
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$work

is_clean() {
    ! compgen -G '/dev/shm/gpucoll*' || fail 'a file is left'
}

# takes ROUTE MEBIBYTES
takes() {
    survives a,a,a routes "$2"
    says "^host route: $1\$" 1
    says "^device route: staged\\($1\\)\$" 1
    is_clean
}

on_mock 3
export GPUCOLL_BACKENDS=shm,mpi
mount -t tmpfs -o size=64m tmpfs /dev/shm
# Three ranks' buffers of 24 MiB do not fit.
FORBID=memfd_create takes shm 24

for forbidden in '' memfd_create; do
    FORBID=$forbidden job a,a,a private 0
    ((status != 0)) || fail 'the job outlived a rank'
    says '^nothing has a name$' 1
    is_clean
done

# Only a kill in the moment between making a named file and unlinking it leaves one, which holds no memory.
FORBID=memfd_create KILL_AT=fstat GPUCOLL_DEVICE=none job a,a routes 1
[[ $(stat -c '%a %b' /dev/shm/gpucoll*) == '600 0' ]] || fail 'the file is not private and empty'
rm /dev/shm/gpucoll*

cat /dev/zero >/dev/shm/filler || true
takes shm 1
FORBID=memfd_create takes mpi 1
FORBID=memfd_create GPUCOLL_BACKENDS=shm job a,a routes 1
((status == 1)) || fail "status $status"
says 'GPUCOLL_ERR_UNAVAILABLE: .*reserve shared memory'

mkdir "$work/dev"
mount -t tmpfs tmpfs "$work/dev"
for name in null zero urandom; do
    touch "$work/dev/$name"
    mount --bind /dev/$name "$work/dev/$name"
done
ln -s /proc/self/fd "$work/dev/fd"
mount --rbind "$work/dev" /dev
[[ ! -e /dev/shm ]] || fail '/dev/shm is still there'
takes shm 1
FORBID=memfd_create takes mpi 1
