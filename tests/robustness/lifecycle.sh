#!/bin/bash
# Communicators that threads make, use, break and leave in drawn orders. $1 is how many seeds to try in each setting.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

seeds=${1:-4}
seed=0
# What a program leaves at exit is never freed.
export GPUCOLL_ON_FAULT=return GPUCOLL_TIMEOUT=60 LSAN_OPTIONS=detect_leaks=0

# draw RANKS [WRAPPER...]
draw() {
    local last=$((seed + seeds))
    while ((seed++ < last)); do
        succeeds "$gpurun" -np "$@" "$top_builddir/tests/robustness/lifecycle" $seed
        says '^ended$' "$1"
        never_says 'BROKEN|^gpucoll: '
    done
    seed=$last
}

draw 4
GPUCOLL_MPI_LIBRARY=none draw 4
draw 4 "$top_srcdir/tests/suite/pretend-hosts" a,a,b,b
[[ -z ${GC_KERNEL_IMAGES-unknown} ]] || { on_mock 2 && draw 3; }
