# shellcheck shell=bash
# shellcheck disable=SC2034 # for the scripts that read this one
# What the tests of profiles and reports share. Read tests/launcher/common.sh or cluster.sh first.
command -v python3 >/dev/null || skip "it needs python3"
grid=${top_builddir:?}/tests/profile/grid grid_mpi=$top_builddir/tests/profile/grid_mpi
unset "${!NCCL_@}" "${!MOCK_@}"
export LC_ALL=C GPUCOLL_DEVICE=none LSAN_OPTIONS=detect_leaks=0 ASAN_OPTIONS=verify_asan_link_order=0

use_mock() {
    [[ ${GC_KERNEL_IMAGES-unknown} ]] || skip "this build has no GPU kernels"
    unset GPUCOLL_DEVICE
    export MOCK_GPUS=$1 GPUCOLL_NCCL_LIBRARY=${mock:?}
    export LD_LIBRARY_PATH=$mock${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# who RANK: a regex for how reports name it.
who() {
    echo "rank $1 \\([^ ]+, pid [0-9]+\\)"
}

# site FILE MARK: a regex for the line with that comment, or for any place where this build cannot give lines.
site() {
    if has_lines_for_sites; then
        echo "$1:$(grep -n "/\\* $2 \\*/" "${top_srcdir:?}/tests/profile/$1" | cut -d: -f1)"
    else
        echo '[^ ]+'
    fi
}

has_lines_for_sites() {
    grep -qa debug_line "$grid_mpi" && PATH=$PATH:/sbin ldconfig -p | grep 'libdw\.so\.1' >/dev/null
}

# holds EXPRESSION...: each is true of the profile in the folder "profile". holds.py has the names that they may use.
holds() {
    python3 "$top_srcdir/tests/profile/holds.py" profile "$@" || fail "the profile is wrong"
}

# Only who caused the waiting is checked here, and that loosely. accuracy.c checks how much, in simulated time.
blames_rank_3() {
    holds 'culprit == 3' 'ranks[3]["caused_wait_s"] > 0.5'
    said '^  Rank 3 \([^ ]+, pid [0-9]+\) caused '
}
