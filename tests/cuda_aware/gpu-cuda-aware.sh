#!/bin/bash
# Usage: gpu-cuda-aware.sh [STEP...]
# CUDA-aware MPI programs under gpurun --accelerate-mpi on one real GPU. It runs from the tree that
# "make install install-suite" fills. By default all steps run:
#
#   drawn    seeded calls on 2 ranks
#   fixed    the fixed cases on 2 ranks, with a late start of CUDA and a reset
#   threads  calls from several threads
#   three    fewer draws, and the fixed cases, on 3 ranks
#   mps      the same on 4 ranks under MPS
#   hosts    the same on 3 ranks that pose as two hosts
#   python   an mpi4py program, if PYTHON has mpi4py
#   fortran  a program for each of MPI's three interfaces, if MPIFORT can compile one
#
#   SEED, DRAWS      which calls are drawn (1), and how many of each kind on 2 ranks (200)
#   PYTHON, MPIFORT  the commands to use (python3, mpifort)
#   LIMIT            seconds for each step (120)
#   LOGS             a folder for each step's output (gpu-logs)
set -uo pipefail
[[ ${1-} != -* ]] || exec sed -n '2,/^set /s/^# \?//p' "$0"

here=$(cd "$(dirname "$0")" && pwd)
prefix=${here%/*/*}
draws=${DRAWS:-200} logs=$(realpath -m "${LOGS:-gpu-logs}")
program=("$here/cuda-aware" --seed "${SEED:-1}")
export PATH=$prefix/bin:$PATH LD_LIBRARY_PATH=$prefix/lib:$prefix/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
skipped=77

# passes RANKS ARGUMENT...
passes() {
    timeout -k 5 "${LIMIT:-120}" gpurun --accelerate-mpi --gpus 0 -np "$@" &&
        [[ $(grep -c '^rank [0-9] passed$' "$log") == "$1" ]]
}

passes_briefly() {
    passes "$@" "${program[@]}" --draws $(((draws + 3) / 4)) drawn fixed
}

step_drawn() {
    passes 2 "${program[@]}" --draws "$draws" drawn
}

step_fixed() {
    passes 2 "${program[@]}" late_cuda fixed reset
}

step_threads() {
    passes 2 "${program[@]}" threads
}

step_three() {
    passes_briefly 3
}

step_mps() {
    command -v nvidia-cuda-mps-control || return $skipped
    passes_briefly 4 --mps
}

step_hosts() {
    passes_briefly 3 "$here/pretend-hosts" a,a,b
}

step_python() {
    "${PYTHON:-python3}" -c 'import mpi4py' || return $skipped
    passes 2 "${PYTHON:-python3}" -m mpi4py "$here/cuda_aware/program.py"
}

step_fortran() (
    local binding mpifort=${MPIFORT:-mpifort}
    mkdir -p "$logs/fortran" && cd "$logs/fortran" || return
    "$mpifort" -fsyntax-only -ffree-form -x f95 - <<<$'use mpi_f08\nend' || return $skipped
    for binding in 1 2 3; do
        "$mpifort" -w -fallow-argument-mismatch -DBINDING=$binding "$here/cuda_aware/program.F90" \
            "$(driver)" -o "rank$((binding - 1))" || return
    done
    # shellcheck disable=SC2016 # the rank's own variable
    passes 3 sh -c 'exec "./rank$RANK"'
)

# The linker does not search where the loader does.
driver() {
    LD_PRELOAD=libcuda.so.1 LD_TRACE_LOADED_OBJECTS=1 env | awk '$1 == "libcuda.so.1" { print $3 }'
}

mkdir -p "$logs" || exit
(($#)) || set -- drawn fixed threads three mps hosts python fortran
failed=()
for step; do
    [[ $(type -t "step_$step") ]] || { echo "gpu-cuda-aware.sh: there is no step $step. See --help." >&2 && exit 2; }
    log=$logs/cuda-aware-$step.log start=$SECONDS
    "step_$step" >"$log" 2>&1 </dev/null
    case $? in
    0) echo "ok   $step in $((SECONDS - start)) s" ;;
    "$skipped") echo "skip $step: this machine lacks what it needs" ;;
    *)
        echo "FAIL $step in $((SECONDS - start)) s; $log has all of it"
        grep -v '^ok ' "$log" | head -n 16 | cut -c 1-220
        failed+=("$step")
        ;;
    esac
done
echo "${#failed[@]} failed${failed[*]:+ (${failed[*]})}, in $SECONDS s"
((${#failed[@]} == 0))
