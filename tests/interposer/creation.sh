#!/bin/bash
# No set-up hangs beside a communicator that the program is making, and it takes place afterwards.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0

# Of each communicator's 40 calls, the 20 that follow the copy are taken, but for one or two before the next try.
accelerated 2 "$program" pending_idup
says 'MPI_Allreduce: (7[2-9]|[89][0-9]|1[0-9][0-9]) taken' 2
accelerated 2 "$program" creating_thread
says 'MPI_Allreduce: (1[89]|2[0-9]) taken' 2

on_mock 2
needs_kernels
accelerated 2 "$program" cuda pending_idup
says 'MPI_Allreduce: [0-9]+ taken \((7[2-9]|[89][0-9]|1[0-9][0-9]) on the GPU' 2

# Here the host's set-up is over when the copy begins, and only the device's is left.
accelerated 2 "$program" progress cuda pending_idup
says 'on the GPU'
