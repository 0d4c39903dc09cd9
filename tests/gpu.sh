#!/bin/bash
# Usage: gpu.sh [--list] [CONFIGURATION...] [-- SUITE_ARGUMENT...]
# Runs the suite, and a checked benchmark, on one real GPU. It runs from the tree that "make install install-suite"
# fills, wherever that has been moved to. A CONFIGURATION may be a pattern, such as 'ipc*'; the default is all.
#
#   LIMIT     seconds for each job (90)
#   DEADLINE  seconds for each case (25)
#   LOGS      a folder for each configuration's output (gpu-logs)
set -uo pipefail

here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
logs=${LOGS:-gpu-logs}

# Ranks that take turns on a GPU pay for every call, and NCCL's most of all, so those sweeps are thinned.
# An extra is --mps, an option of the suite, or a variable.
configurations='
ipc2                2        ipc          1  --large
ipc8                8        ipc          3
ipc2-mps            2        ipc          1  --large --mps
ipc8-mps            8        ipc          2  --mps
nccl1               1        nccl         1  GPUCOLL_BACKENDS=nccl,shm,mpi
nccl2               a,b      nccl         3
nccl4               a,b,c,d  nccl         12 --few-setups
nccl4-mps           a,b,c,d  nccl         2  --few-setups --mps
ipc+nccl            a,a,b,b  ipc+nccl     6  --few-setups
staged              2        staged(shm)  1  GPUCOLL_BACKENDS=nccl,shm,mpi GPUCOLL_NCCL_LIBRARY=/nonexistent
staged-mpi          3        staged(mpi)  3  GPUCOLL_BACKENDS=mpi
ipc-one-queue       2        ipc          4  CUDA_DEVICE_MAX_CONNECTIONS=1
ipc-blocking        2        ipc          4  CUDA_LAUNCH_BLOCKING=1
nccl-one-queue      a,b      nccl         12 --few-setups CUDA_DEVICE_MAX_CONNECTIONS=1
nccl-nonblocking    a,b      nccl         6  --few-setups NCCL_COMM_BLOCKING=0
nccl-blocking       a,b      nccl         12 --few-setups CUDA_LAUNCH_BLOCKING=1
ipc+nccl-one-queue  a,a,b,b  ipc+nccl     12 --few-setups CUDA_DEVICE_MAX_CONNECTIONS=1
ipc+nccl-blocking   a,a,b,b  ipc+nccl     12 --few-setups CUDA_LAUNCH_BLOCKING=1
staged-one-queue    2        staged(shm)  4  GPUCOLL_BACKENDS=shm CUDA_DEVICE_MAX_CONNECTIONS=1
staged-blocking     2        staged(shm)  4  GPUCOLL_BACKENDS=shm CUDA_LAUNCH_BLOCKING=1
'

# run RANKS|HOSTS ROUTE THIN [EXTRA...]
run() {
    local ranks=$1 route=$2 launch=(gpurun) arguments=(--thin "$3") extra commas=${1//[^,]/} status=0
    local limit=(timeout -k 5 "${LIMIT:-90}")
    for extra in "${@:4}"; do
        case $extra in
        --mps) launch+=("$extra") ;;
        --*) arguments+=("$extra") ;;
        *) launch+=(-x "$extra") ;;
        esac
    done
    # The first GPU alone, so that a machine with several takes the same routes.
    launch+=(--gpus 0)
    if [[ $commas ]]; then
        launch+=(-np $((${#commas} + 1)) "$here/pretend-hosts" "$ranks")
    else
        launch+=(-np "$ranks")
    fi
    "${limit[@]}" "${launch[@]}" "$here/suite" --only device --device-route "$route" --deadline "${DEADLINE:-25}" \
        "${arguments[@]}" "${suite_arguments[@]}" || status=$?
    ((status == 0 && ${#suite_arguments[@]} == 0)) || return $status
    "${limit[@]}" "${launch[@]}" "$here/suite" setup.device_reset | grep -v ' passed, ' || return
    "${limit[@]}" "${launch[@]}" gpucoll-bench all_reduce -b 16 -e 16M -f 32 -n 2 -w 1
}

is_chosen() {
    local pattern
    for pattern in "${patterns[@]}"; do
        # shellcheck disable=SC2053 # a pattern
        [[ $1 != $pattern ]] || return 0
    done
    return 1
}

patterns=()
while (($#)) && [[ $1 != -- ]]; do
    case $1 in
    --list) exec grep . <<<"$configurations" ;;
    -*) exec sed -n '2,/^set /s/^# \?//p' "$0" ;;
    esac
    patterns+=("$1")
    shift
done
suite_arguments=("${@:2}")
((${#patterns[@]})) || patterns=('*')

passed=0 failed=()
mkdir -p "$logs" || exit
while read -ra words -u 3; do
    if ((${#words[@]} == 0)) || ! is_chosen "${words[0]}"; then
        continue
    fi
    log=$logs/${words[0]//+/_}.log start=$SECONDS
    if run "${words[@]:1}" >"$log" 2>&1 </dev/null; then
        passed=$((passed + 1))
        echo "ok   ${words[0]} in $((SECONDS - start)) s: $(grep ' passed, ' "$log")"
    else
        echo "FAIL ${words[0]} with status $? in $((SECONDS - start)) s; $log has all of it"
        grep -v '^ok \|^skip ' "$log" | head -n 16 | cut -c 1-220
        failed+=("${words[0]}")
    fi
done 3<<<"$configurations"

if ((passed + ${#failed[@]} == 0)); then
    echo "gpu.sh: no configuration matches ${patterns[*]}. See --list." >&2
    exit 2
fi
echo "$passed passed, ${#failed[@]} failed${failed[*]:+: ${failed[*]}}"
((${#failed[@]} == 0))
