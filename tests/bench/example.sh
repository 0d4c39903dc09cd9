#!/bin/bash
# The portable example gets the right sums on the host, with each back end, and on the mock's GPUs.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

# sums_on ROUTE
sums_on() {
    succeeds "$gpurun" -np 8 "$top_builddir/examples/portable"
    says "^rank [0-7] of 8: .* on $1, 0 wrong$" 8
}

GPUCOLL_BACKENDS=shm sums_on shm
GPUCOLL_BACKENDS=mpi sums_on mpi

on_mock 8
sums_on nccl
