# shellcheck shell=bash
# What the tests of peer share: eight mock GPUs, and a tuning file for them that mixes both engines.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
needs_kernels

fixture=$top_srcdir/tests/peer/version1.json
export MOCK_GPUS=8 GPUCOLL_NCCL_LIBRARY=$mock GPUCOLL_TUNING=$fixture

# The self-test reads this many results back, so a link that is good for them fails only later.
export self_test_results=6

# edit SCRIPT: use a copy of the file that sed has changed.
edit() {
    sed "$1" "$fixture" >tuning.json
    export GPUCOLL_TUNING=$PWD/tuning.json
}

# sweep CODE RANKS [COMMAND...]: a checked all-reduce of 1, 4, 16 and 64 KiB, of which the file gives peer the ends.
sweep() {
    run "$1" -np "$2" "${@:3}" "$top_builddir/bench/gpucoll-bench" all_reduce -b 1K -e 64K -f 4 -n 1 -w 0
    counts err 0 'mock: misuse'
}
