#!/bin/bash
# The suite fails, and says why, when the library is wrong.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

# sabotaged WAY [ARGUMENT...]
sabotaged() {
    fails "$gpurun" -np 2 env "SABOTAGE=$1" "LD_PRELOAD=$top_builddir/tests/suite/.libs/saboteur.so" \
        ASAN_OPTIONS=verify_asan_link_order=0 LSAN_OPTIONS=detect_leaks=0 "$top_builddir/tests/suite/suite" "${@:2}"
}

sabotaged short setup.routes
says 'allreduce\(count=25 .*element 24 of block 0'
sabotaged long setup.routes
says 'a stray write at byte 10[0-3] of recv, which has 100$'
sabotaged unsigned results.extremes
says 'allreduce\(count=1000 int16 max'
sabotaged stuck --deadline 2 setup.routes
says 'stuck past the deadline'

on_mock 2
sabotaged stream streams.slow_kernels
says '^FAIL streams.slow_kernels'
