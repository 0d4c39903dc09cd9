#!/bin/bash
# With no GPU, the library runs on the CPU and says nothing. It starts CUDA only when a device is wanted.
# shellcheck source=tests/loaders/common.sh
. "${top_srcdir:?}/tests/loaders/common.sh"
ask=$top_builddir/tests/loaders/ask
on_the_cpu=("connect: no GPU" "route: shm" "sum: 1")

needed=$(readelf -d "$top_builddir/.libs/libgpucoll.so")
[[ $needed == *libc.so* && $needed != *libcuda* && $needed != *libnccl* ]] || fail "it is linked to: $needed"

run "$top_builddir/tests/loaders/probe" cuda
if [[ $output == *UNAVAILABLE* ]]; then
    run "$ask" connect route sum
    says_only "${on_the_cpu[@]}"
fi

skip_leak_checks

# The toolkit's own stub, where there is one.
for stub in /usr/local/cuda/lib64/stubs/libcuda.so /usr/lib/*/stubs/libcuda.so; do
    [[ -f $stub ]] || continue
    ln -sf "$stub" libcuda.so.1
    run "LD_LIBRARY_PATH=$work$mpi_path" "$ask" connect route sum
    says_only "${on_the_cpu[@]}"
done

fake_cuda "$work/driver"
fake_nccl "$work/driver" 22809 2.28.9+cuda12.9
export LD_LIBRARY_PATH=$work/driver$mpi_path FAKE_NCCL_TRACE=1 HWLOC_COMPONENTS=-cuda,-nvml,-opencl
for lack in FAKE_CUDA_VERSION=0 FAKE_CUDA_INIT=100; do
    run "$lack" "$ask" connect route sum
    says_only "${on_the_cpu[@]}"
done
run FAKE_CUDA_INIT=803 "$ask" connect sum
says "gpucoll: running without the GPUs" Reboot "sum: 1"

export FAKE_CUDA_TRACE=1
run "$ask" shm mpi connect-host prepare sum sum-host
says_only "shm: available" "mpi: available" "connect-host: no GPU" "prepare: done" "sum: 1" "sum-host: 1"
run GPUCOLL_DEVICE=none "$ask" connect route sum
says_only "${on_the_cpu[@]}"
# The traces do work.
run "$ask" nccl
says "cuInit(0)" "loaded 22809"
