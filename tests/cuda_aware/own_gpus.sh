#!/bin/bash
# A CUDA-aware program gets MPI's own results on ranks that have a GPU each.
# shellcheck source=tests/cuda_aware/common.sh
. "${top_srcdir:?}/tests/cuda_aware/common.sh"

on_mock 4
GPUCOLL_LOG=info passes 2 "$program" --seed 3 --draws 30 late_cuda drawn fixed reset
says 'device buffers go by nccl'
says ': MPI_Iallreduce: [0-9]+ taken \([0-9]+ on the GPU' 2
passes 2 "$program" threads
passes 4 "$program" --seed 4 --draws 15 messages collectives reductions
