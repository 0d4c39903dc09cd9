#!/bin/bash
# A reduction keeps a NaN, obeys the floating-point mode, and gives the same bits whoever serves it.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
apart=$top_srcdir/tests/suite/pretend-hosts

accelerated 3 "$program" nans same_bits
says 'MPI_Allreduce: [1-9][0-9]* taken, [1-9][0-9]* passed on' 3
accelerated 2 "$program" modes
says 'MPI_Allreduce: [1-9][0-9]* taken' 2
fails "$gpurun" -np 2 --accelerate-mpi "$program" trap
says 'the sum has trapped'

GPUCOLL_REPRODUCIBLE=1 accelerated 4 "$program" rank_order
GPUCOLL_REPRODUCIBLE=1 accelerated 4 "$apart" a,b,b,c "$program" rank_order nans
never_says '[1-9][0-9]* taken'

accelerated 4 "$apart" a,b,a,b "$program" across
if [[ $GC_MPI_FAMILY == openmpi ]]; then
    says 'MPI_(Allreduce|Reduce|Reduce_scatter_block): [1-9][0-9]* taken' 12
else
    never_says '[1-9][0-9]* taken'
fi
GPUCOLL_REPRODUCIBLE=1 accelerated 4 "$apart" a,b,a,b "$program" across

on_mock 3
needs_kernels
accelerated 3 "$program" cuda nans same_bits
says 'MPI_Allreduce: .* on the GPU' 3
accelerated 3 "$apart" a,a,b "$program" cuda nans same_bits
says 'MPI_Allreduce: .* on the GPU' 3
GPUCOLL_REPRODUCIBLE=1 accelerated 3 "$apart" a,a,b "$program" cuda rank_order
says 'MPI_Allreduce: .* on the GPU' 3

on_mock 1
accelerated 2 "$program" cuda modes nans
says 'device buffers go by ipc'
