#!/bin/bash
# The suite on the mock NCCL, with a GPU for each rank.
# shellcheck source=tests/lib.sh
. "${top_srcdir:?}/tests/lib.sh"

needs_kernels
on_mock 8
two_ranks=("$gpurun" -np 2 "$top_builddir/tests/suite/suite" --only device)
MOCK_TRACE=1 suite 8 --gpus 8 --host-route shm --device-route nccl 'setup.*'
id=$(sed -n 's/^mock: rank 0 is NCCL rank .* with id //p' <<<"$output")
says ' is NCCL rank ' 8
for rank in {0..7}; do
    says "^mock: rank $rank is NCCL rank $rank of 8 on GPU $rank with id $id\$" 1
done
suite 8 --only device --device-route nccl --thin 3

suite 3 --only device --device-route nccl --start mpi --thin 2
CUDA_DEVICE_MAX_CONNECTIONS=1 NCCL_COMM_BLOCKING=0 suite 2 --only device --device-route nccl --thin 3 \
    --except 'symmetric.[cm]*' --except faults.in_group --except comms.split_in_use
CUDA_LAUNCH_BLOCKING=1 MOCK_DRIVER_VERSION=11080 MOCK_NCCL_VERSION=21801 suite 2 --only device --thin 3 \
    --except symmetric.mismatch
GPUCOLL_BACKENDS=nccl,mpi suite 1 --only device --device-route nccl --thin 2
suite 2 setup.device_reset

# Each of these is one launch. One block of the reduce_scatterv is empty.
MOCK_TRACE=1 suite 3 --only device groups.one_launch
says 'launches together: 3 broadcasts, 0 reduces, 0 other collectives, 0 sends' 3
says 'launches together: 0 broadcasts, 2 reduces, 0 other collectives, 0 sends' 3
says 'launches together: 1 broadcasts, 2 reduces, 2 other collectives, 2 sends' 3

# 8,000 dot products are one all-reduce of int64, on each rank.
MOCK_TRACE=1 suite 2 --only device exact.many_fields
says 'all-reduces 1080000 elements of type 4$' 2

# The parts need no id of their own, but for a part of one rank.
MOCK_TRACE=1 suite 3 --only device comms.split_in_use
says 'rank 0 splits with color -1$' 1
says 'rank [12] splits with color 7$' 2
says 'rank 0 is NCCL rank' 3
# A rank that never leaves NCCL's split does not hang the others.
GPUCOLL_TIMEOUT=1 MOCK_NCCL_STALLS=ncclCommSplit MOCK_FAIL_RANK=1 fails "${two_ranks[@]}" comms.split_in_use
says "NCCL's set-up has taken longer than GPUCOLL_TIMEOUT"

# NCCL gets buffers only from a program that has promised to pass them alike, and as far as its version goes.
MOCK_TRACE=1 suite 2 --only device memory.alloc memory.registered
never_says 'allocates|registers'
MOCK_TRACE=1 suite 2 --only device symmetric.registered
says 'allocates 1048576 bytes' 2
says 'makes a window with flags 1' 2
says 'registers' 8
MOCK_TRACE=1 MOCK_NCCL_VERSION=22605 suite 2 --only device symmetric.registered
says 'registers' 6
never_says 'window'
# All ranks do without a registration that one cannot make. A window that fails on one hangs none.
GPUCOLL_LOG=info MOCK_FAIL=ncclCommRegister MOCK_FAIL_RANK=1 suite 2 --only device symmetric.registered
says 'not registering a buffer with NCCL: rank 1 .*registering a buffer failed'
MOCK_FAIL=ncclCommWindowRegister MOCK_FAIL_RANK=1 fails "${two_ranks[@]}" symmetric.registered
says 'NCCL_WIN_ENABLE=0'

# Past the limit on connected pairs, messages go through the host.
GPUCOLL_NCCL_P2P_RANKS=2 suite 3 --only device --device-route nccl --thin 3 'groups.*' 'graphs.replay' 'handles.*'
