#!/bin/bash
# The suite on ranks that share mock GPUs.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
on_mock 1
suite 2 --gpus 1 --device-route ipc
suite 8 --only device --device-route ipc --thin 4
MOCK_MPS=1 suite 3 --only device --device-route ipc --start mpi --thin 2
CUDA_DEVICE_MAX_CONNECTIONS=1 suite 3 --only device --device-route ipc --thin 3
CUDA_LAUNCH_BLOCKING=1 MOCK_DRIVER_VERSION=11080 suite 2 --only device --device-route ipc --thin 3

fails "$gpurun" -np 2 "$top_builddir/tests/suite/suite" --only device faults.abort
says 'ranks disagree'
never_says 'outlived'

suite a,a,b,b --only device --device-route ipc+nccl --thin 2
on_mock 2
MOCK_MPS=1 suite 3 --only device --device-route ipc+nccl --thin 2
suite 3 setup.device_reset

# A driver before 12.3 cannot say that it uses MPS.
pipes=$(mktemp -d) && trap 'rm -r "$pipes"' EXIT
export CUDA_MPS_PIPE_DIRECTORY=$pipes MOCK_DRIVER_VERSION=12020 GPUCOLL_LOG=info
suite 2 --only device setup.routes
never_says 'under MPS'
mkfifo "$pipes/control"
suite 2 --only device setup.routes
says 'GPU . at .* under MPS' 2
