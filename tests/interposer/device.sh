#!/bin/bash
# Device buffers work with an MPI that knows no CUDA, even where the ranks differ in their kind of memory.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
on_standin 3
accelerated 3 "$program" device
says 'device buffers go by nccl'
says 'all MPI collectives: 19 taken \(3 on the GPU\), 6 passed on' 3

accelerated 3 "$top_srcdir/tests/suite/pretend-hosts" a,a,b "$program" device
says 'all MPI collectives: 3 taken \(3 on the GPU\), 22 passed on' 3

GPUCOLL_BACKENDS=ipc accelerated 2 "$program" device
counted all 0 25

needs_kernels
on_standin 1
accelerated 2 "$program" device
says 'device buffers go by ipc'
says 'all MPI collectives: 19 taken \(3 on the GPU\), 6 passed on' 2
