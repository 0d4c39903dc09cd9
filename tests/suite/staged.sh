#!/bin/bash
# The suite on mock GPUs with no NCCL, so that device calls go through the host.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

on_mock 3
export GPUCOLL_NCCL_LIBRARY=/nonexistent
suite 3 --only device --device-route 'staged(shm)'
CUDA_DEVICE_MAX_CONNECTIONS=1 suite 2 --only device --device-route 'staged(shm)' --start mpi --thin 3
CUDA_LAUNCH_BLOCKING=1 suite a,b,a --only device --device-route 'staged(shm+mpi)' --thin 3

export GPUCOLL_BACKENDS=mpi
suite 2 --only device --device-route 'staged(mpi)' --thin 2
suite 3 --only device --device-route 'staged(mpi)' --start mpi --thin 3

GPUCOLL_BACKENDS=shm suite 8 --only device --device-route 'staged(shm)' --thin 6
suite 2 setup.device_reset
