#!/bin/bash
# The suite on ranks that share mock GPUs.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
on_mock 1
suite 2 --gpus 1 --device-route ipc
suite 8 --only device --device-route ipc --thin 4
suite 8 --only device --draws 1 exact.any_ranks
MOCK_MPS=1 suite 3 --only device --device-route ipc --start mpi --thin 2
CUDA_DEVICE_MAX_CONNECTIONS=1 suite 3 --only device --device-route ipc --thin 3
CUDA_LAUNCH_BLOCKING=1 MOCK_DRIVER_VERSION=11080 suite 2 --only device --device-route ipc --thin 3

fails "$gpurun" -np 2 "$top_builddir/tests/suite/suite" --only device faults.abort
says 'ranks disagree'
never_says 'outlived'

suite a,a,b,b --only device --device-route ipc+nccl --thin 2
# The leaders carry an all-to-all, with a message for each of their ranks, and the blocks of an allgatherv.
MOCK_TRACE=1 suite a,b,b,a --only device --device-route ipc+nccl groups.one_launch
says 'launches together: 0 broadcasts, 0 reduces, 0 other collectives, 2 sends' 4
never_says 'is NCCL rank . of 4'
# Where NCCL takes several ranks on a GPU, it carries all messages.
MOCK_TRACE=1 MOCK_NCCL_VERSION=23003 NCCL_MULTI_RANK_GPU_ENABLE=1 suite a,b,a --only device --device-route ipc+nccl \
    --thin 3 groups.ring groups.halo groups.collectives graphs.replay faults.wrong_message
says 'rank 2 is NCCL rank 2 of 3'
says 'rank 2 launches together: 0 broadcasts, 0 reduces, 0 other collectives, [0-9]+ sends'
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
