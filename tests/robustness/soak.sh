#!/bin/bash
# A short soak on each route, and proof that the soak notices a wrong element.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

export LSAN_OPTIONS=detect_leaks=0
program=$top_builddir/tests/robustness/soak

# soak SEED CALLS HOSTS ROUTES
soak() {
    local commas=${3//[^,]/}
    succeeds "$gpurun" -np $((${#commas} + 1)) "$top_srcdir/tests/suite/pretend-hosts" "$3" "$program" \
        --seed "$1" --calls "$2" --largest 1000000
    says "^seed $1, .*$4" 1
    says ': no wrong element$' 1
}

soak 1 5000 a,a 'host route shm,'
soak 2 3000 a,a,a 'host route shm,'

on_mock 3
soak 3 1500 a,a,b 'host route shm\+mpi, device route nccl$'
GPUCOLL_BACKENDS=shm soak 4 1500 a,a 'device route staged\(shm\)$'
if [[ -n ${GC_KERNEL_IMAGES-unknown} ]]; then
    on_mock 1
    soak 5 1500 a,a,a 'device route ipc$'
fi

fails "$program" --calls many
says '^usage: '

on_mock 0
fails "$gpurun" -np 2 env SABOTAGE=unsigned "LD_PRELOAD=$top_builddir/tests/suite/.libs/saboteur.so" \
    ASAN_OPTIONS=verify_asan_link_order=0 "$program" --seed 6 --calls 5000 --largest 1000
says 'seed 6, round [0-9]+: .*allreduce\(count=[0-9]+ int16'
