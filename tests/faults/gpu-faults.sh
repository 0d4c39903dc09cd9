#!/bin/bash
# Usage: gpu-faults.sh [PREFIX]
# Shows a mismatch, a death and a timeout on one real GPU, for ipc, nccl and staging, ending the job and returning. It
# runs from the tree that "make install install-suite" fills. A PREFIX, such as nccl, picks the tests that start so.
here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
export LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
nccl=${GPUCOLL_NCCL_LIBRARY-} top_srcdir=$here top_builddir=$here TEST_ONLY=${1-}
# shellcheck source=tests/launcher/common.sh
. "$here/faults/common.sh"
gpurun=("$prefix/bin/gpurun") actor=$here/faults/actor
# shellcheck source=tests/faults/rows.sh
. "$here/faults/rows.sh"

# shellcheck disable=SC2317 # each test calls it
take_route() {
    launch=(--gpus 0 -np 3)
    [[ -z $nccl ]] || export GPUCOLL_NCCL_LIBRARY=$nccl
    case ${route:?} in
    # The time limit covers NCCL's set-up too, which is slow among ranks that take turns.
    nccl) launch+=("$here/pretend-hosts" 'a,b,c') time_limit=8 ;;
    staged*) export GPUCOLL_BACKENDS=shm ;;
    esac
}

for each in ipc nccl 'staged(shm)'; do
    on "$each" a_mismatch_ends_the_job a_death_ends_the_job a_timeout_ends_the_job a_mismatch_and_a_death_return \
        a_timeout_returns a_graph_that_one_rank_does_not_launch_is_timed
done
status=0
run_tests "${AT_ONCE:-3}" || status=$?
grep -s '^gpucoll: ' "$work"/test_*/err | sed "s|^$work/test_||; s|/err:|: |"
echo "$SECONDS s in all"
exit $status
