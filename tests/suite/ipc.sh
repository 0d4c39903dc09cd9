#!/bin/bash
# The suite on ranks that share stand-in GPUs.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
on_standin 1
suite 2 --gpus 1 --device-route ipc
suite 8 --only device --device-route ipc --thin 4
STANDIN_MPS=1 suite 3 --only device --device-route ipc --start mpi --thin 2
CUDA_DEVICE_MAX_CONNECTIONS=1 suite 3 --only device --device-route ipc --thin 3
CUDA_LAUNCH_BLOCKING=1 STANDIN_DRIVER_VERSION=11080 suite 2 --only device --device-route ipc --thin 3

fails "$gpurun" -np 2 "$top_builddir/tests/suite/suite" --only device faults.abort
says 'ranks disagree'
never_says 'outlived'

suite a,a,b,b --only device --device-route ipc+nccl --thin 2
on_standin 2
STANDIN_MPS=1 suite 3 --only device --device-route ipc+nccl --thin 2
