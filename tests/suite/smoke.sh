#!/bin/bash
# The suite once on each route, for builds that are too slow for every variation. It runs only when TESTS names it.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
suite 2 --host-route shm --thin 2
suite a,b,b --host-route shm+mpi --thin 4
GPUCOLL_BACKENDS=mpi suite 2 --host-route mpi --thin 4

on_mock 1
suite 2 --only device --device-route ipc --thin 4
MOCK_MPS=1 suite a,a,b --only device --device-route ipc+nccl --thin 6 --few-setups

on_mock 2
suite 2 --only device --device-route nccl --thin 4
GPUCOLL_BACKENDS=shm suite 2 --only device --device-route 'staged(shm)' --thin 4
