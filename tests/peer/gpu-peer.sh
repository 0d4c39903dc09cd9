#!/bin/bash
# Usage: gpu-peer.sh [STEP...]
# The selector and gpucoll-tune on one real GPU, whose ranks run under MPS and pose as GPUs of their own. It runs from
# the tree that "make install install-suite" fills, and needs an NCCL of 2.30.3 or later: the one that gpucoll-info
# finds, or GPUCOLL_NCCL_LIBRARY. The first step always runs, and by default so do the others:
#
#   tune      gpucoll-tune, briefly; the later steps replace its tables by some that mix both engines
#   suite     the thinned suite
#   mismatch  ranks whose calls take different engines
#   client    a program written for NCCL, under the drop-in
#   recover   that program's own mismatch between engines, from which it goes on
#
#   RANKS         for the first two steps (4); the others have 2
#   TUNE_SECONDS  for the tuner's measurements (4)
#   LIMIT         seconds for each step (40)
#   LOGS          a folder for each step's output (gpu-logs)
set -uo pipefail
[[ ${1-} != -* ]] || exec sed -n '2,/^set /s/^# \?//p' "$0"

here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
ranks=${RANKS:-4} logs=$(realpath -m "${LOGS:-gpu-logs}")
export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
# NCCL hangs unless the blocks of all ranks fit on the GPU at once.
export GC_PRETEND_GPUS=1 NCCL_MULTI_RANK_GPU_ENABLE=1 NCCL_MAX_CTAS=${NCCL_MAX_CTAS:-8} NCCL_SOCKET_IFNAME=lo
export NCCL_IB_DISABLE=1 GPUCOLL_TUNING=$logs/mixed.json GPUCOLL_LOG=info
nccl=$(gpucoll-info --json 2>/dev/null | tr -d '\n' | sed -n 's/.*"nccl": *{ *"path": *"\([^"]*\)".*/\1/p')
[[ -z $nccl ]] || export GPUCOLL_NCCL_LIBRARY=$nccl

job() {
    timeout -k 5 "${LIMIT:-40}" gpurun --mps --gpus 0 "$@"
}

# table RANKS MESSAGES: an all-reduce of 999 floats goes to peer, and one of 1000 to NCCL.
table() {
    echo "{\"ranks\": $1, \"sendrecv\": $2, \"allreduce\": [[0, 3996], [65536, 1048576]], \"broadcast\": true,
        \"reduce_scatter\": [[0, 4096]], \"allgather\": [[1024, 262144]], \"alltoall\": [[0, 16384]], \"barrier\": true}"
}

said() {
    grep -Eq -- "$1" "$log" || { echo "the output lacks: $1" && false; }
}

never_fell_back() {
    ! grep 'NCCL runs every call\|not using peer' "$log"
}

step_tune() {
    job -np "$ranks" gpucoll-tune -o "$logs/tuned.json" -e 4M -s "${TUNE_SECONDS:-4}" || return
    {
        sed '/"peer"/q' "$logs/tuned.json"
        ((ranks == 2)) || echo "$(table "$ranks" false),"
        echo "$(table 2 true)]}"
    } >"$GPUCOLL_TUNING"
}

step_suite() {
    job -np "$ranks" "$here/suite" --only device --device-route nccl --deadline 20 --thin 12 --few-setups \
        'setup.*' 'results.*' 'groups.*' 'streams.*' 'graphs.*' && said 'go by nccl and peer' && never_fell_back
}

step_mismatch() {
    # shellcheck disable=SC2016 # each rank expands it
    job -np 2 sh -c 'exec gpucoll-bench all_reduce -b $((3996 + 4 * RANK)) -e $((3996 + 4 * RANK))'
    (($? == 1)) && said 'go by nccl and peer' && said 'ranks disagree in ' && said 'count=999 '
}

# The client forks its own ranks.
client() {
    job --bind none -np 1 --accelerate-nccl env -u RANK -u WORLD_SIZE -u LOCAL_RANK -u LOCAL_WORLD_SIZE \
        "$here/nccl/client" --ranks 2 --deadline 20 "$@" && said 'that peer does not win' && never_fell_back
}

step_client() {
    client 'results.*' 'messages.*' 'streams.*' 'graphs.*' 'groups.*' order.streams memory.pinned
}

step_recover() {
    GPUCOLL_ON_FAULT='return' client --recover abort faults.count && said 'rank 0 got error 5: ranks disagree' &&
        said 'rank 0 went on'
}

mkdir -p "$logs" || exit
(($#)) || set -- suite mismatch client recover
failed=()
for step in tune "$@"; do
    [[ $step != tune || -z ${log-} ]] || continue
    [[ $(type -t "step_$step") ]] || { echo "gpu-peer.sh: there is no step $step. See --help." >&2 && exit 2; }
    log=$logs/peer-$step.log start=$SECONDS
    if "step_$step" >"$log" 2>&1 </dev/null; then
        echo "ok   $step in $((SECONDS - start)) s"
        [[ $step != tune ]] || grep -v '^gpucoll: ' "$log"
    else
        echo "FAIL $step in $((SECONDS - start)) s; $log has all of it"
        grep -Ev '^(ok|skip|#)|^gpucoll: communicator ' "$log" | tail -n 16 | cut -c 1-220
        failed+=("$step")
        [[ $step != tune ]] || break
    fi
done
echo "${#failed[@]} failed${failed[*]:+ (${failed[*]})}, in $SECONDS s"
((${#failed[@]} == 0))
