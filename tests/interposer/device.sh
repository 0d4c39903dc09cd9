#!/bin/bash
# Device buffers work with an MPI that knows no CUDA, even where the ranks differ in their kind of memory.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
on_mock 3

# Two of each collective's calls are large and all on the device, but a reduce-scatter in place goes through the host.
stayed_on_gpus() {
    says ': MPI_[A-Za-z]*: [0-9]* taken \(2 on the GPU\)' $((13 * ranks))
    says ': MPI_Reduce_scatter(_block)?: [0-9]* taken \(1 on the GPU\)' $((2 * ranks))
}

accelerated 3 "$program" device
says 'device buffers go by nccl'
stayed_on_gpus

accelerated 3 "$top_srcdir/tests/suite/pretend-hosts" a,a,b "$program" device
says 'all MPI collectives: 28 taken \(28 on the GPU\), 95 passed on' 3

accelerated 2 "$program" cuda rare_device_calls
says 'MPI_Allreduce: 160 taken \(9 on the GPU\)' 2

GPUCOLL_BACKENDS=ipc accelerated 2 "$program" device
counted all 0 123

# A CUDA-aware MPI gets the program's own buffers, and NCCL stays out of its way. It would not be believed with UCX.
# shellcheck disable=SC2016 # the rank's own variables
with_aware_mpi=(sh -c 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"' "$top_builddir/tests/interposer/.libs/libaware_mpi.so")
OMPI_MCA_pml=ob1 OMPI_MCA_osc=^ucx accelerated 3 "$top_srcdir/tests/suite/pretend-hosts" a,a,b "${with_aware_mpi[@]}" \
    "$program" cuda send_and_broadcast
says '^MPI has a device buffer in (Send|Recv|Bcast)' 5
never_says 'go by nccl|device messages sent'

needs_kernels
on_mock 1
MOCK_MPS=1 accelerated 2 "$program" device
says 'device buffers go by ipc'
stayed_on_gpus

# Without MPS, these calls are too small to wait for a turn on the GPU.
accelerated 2 "$program" device
never_says 'on the GPU'
