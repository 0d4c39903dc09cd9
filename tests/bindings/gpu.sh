#!/bin/bash
# Usage: tests/bindings/gpu.sh [cupy|torch|tensors|jax|poisson|residuals|nccl]...
# Run the checkout's Python package and its solver on one real GPU, with the gpurun in PATH. The default is all but nccl.
#
#   cupy, torch  every call on that framework's arrays: on its streams, in a graph and through DLPack
#   tensors      PyTorch's autograd, views and compiler
#   jax          JAX's arrays, read into CuPy's
#   poisson      the solver beside plain MPI, with and without MPS, and with MPI on device pointers
#   residuals    the solver with --exact: the same bits on 1, 2, 3 and 8 ranks of the GPU as on the CPU
#   nccl         both frameworks on NCCL, between pretend hosts
#
#   LIMIT        seconds for each job (120)
#   POISSON      the solver, built for the GPU; by default nvcc and pkg-config build it
#   POISSON_CPU  the solver, built for the CPU; by default cc and pkg-config build it
set -uo pipefail

here=$(cd "$(dirname "$0")" && pwd)
root=${here%/*/*}
export PYTHONPATH=$root/bindings/python${PYTHONPATH:+:$PYTHONPATH} PYTHONDONTWRITEBYTECODE=1
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT

# The first GPU alone, so that a machine with several takes the same routes.
job() {
    gpurun --timeout "${LIMIT:-120}" --gpus 0 "$@" </dev/null
}

check_cupy() {
    job -np 2 python3 "$here/calls.py" cupy cupy-dlpack
}

check_torch() {
    job -np 2 python3 "$here/calls.py" torch torch-dlpack torch-cpu
}

check_tensors() {
    job -np 2 python3 "$here/tensors.py" cuda
}

check_jax() {
    job -np 2 -x XLA_PYTHON_CLIENT_PREALLOCATE=false python3 "$here/jax_arrays.py" cupy
}

check_nccl() {
    job -np 2 "$root/tests/suite/pretend-hosts" a,b python3 "$here/calls.py" torch cupy
}

solver=${POISSON:-$work/poisson} cpu_solver=${POISSON_CPU:-$work/poisson-cpu}

# build_solver FILE COMPILER...
build_solver() {
    local flags
    read -ra flags < <(pkg-config --cflags --libs gpucoll) &&
        "${@:2}" -O2 "$root/examples/poisson/poisson.c" -o "$1" "${flags[@]}" -lm
}

need_gpu_solver() {
    [[ -n ${POISSON:-} || -x $solver ]] ||
        build_solver "$solver" nvcc -arch=native -forward-unknown-to-host-compiler -x cu
}

check_poisson() {
    local status=0
    need_gpu_solver || return
    job -np 2 "$solver" 128 2 || status=$?
    job -np 2 --accelerate-mpi "$solver" 128 2 | tee "$work/accelerated" || status=$?
    grep -q 'MPI was given device pointers' "$work/accelerated" || status=1
    echo 'Under MPS:'
    job -np 2 --mps "$solver" 128 || status=$?
    job -np 4 --mps "$solver" 128 || status=$?
    return $status
}

# residuals_on CPU|GPU ARGUMENT...: what that job prints of them, and of the error. A row is longer than a block.
residuals_on() {
    job "${@:2}" --exact 70 1 >"$work/output" && grep -q "ranks on the $1" "$work/output" &&
        grep -E '^(residual|error) ' "$work/output"
}

check_residuals() {
    local ranks status=0
    need_gpu_solver || return
    [[ -n ${POISSON_CPU:-} ]] || build_solver "$cpu_solver" cc || return
    residuals_on CPU -np 1 "$cpu_solver" >"$work/expected" || return
    tail -n 2 "$work/expected"
    for ranks in 1 2 3 8; do
        if residuals_on GPU -np "$ranks" --mps "$solver" | diff "$work/expected" -; then
            echo "The same on $ranks ranks of the GPU"
        else
            status=1
        fi
    done
    return $status
}

(($#)) || set -- cupy torch tensors jax poisson residuals
for name; do
    [[ $(type -t "check_$name") == function ]] || { sed -n '2,/^set /s/^# \?//p' "$0" && exit 2; }
done
failures=0
for name; do
    start=$SECONDS
    if "check_$name"; then
        echo "ok   $name in $((SECONDS - start)) s"
    else
        echo "FAIL $name with status $? in $((SECONDS - start)) s"
        failures=$((failures + 1))
    fi
done
((failures == 0))
