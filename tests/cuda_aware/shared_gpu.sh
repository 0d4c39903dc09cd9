#!/bin/bash
# A CUDA-aware program gets MPI's own results on ranks that share a GPU, where large messages stay on it.
# shellcheck source=tests/cuda_aware/common.sh
. "${top_srcdir:?}/tests/cuda_aware/common.sh"

on_mock 1
GPUCOLL_LOG=info passes 2 "$program" --draws 60 late_cuda drawn fixed reset
says 'rank 0: device messages sent: [1-9][0-9]+ on the GPU'
says ': MPI_Iallreduce: [1-9][0-9]* taken \([0-9]+ on the GPU' 2
passes 2 "$program" threads
passes 3 "$program" --seed 2 --draws 15 drawn
