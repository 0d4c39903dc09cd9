#!/bin/bash
# Under gpucoll's libnccl.so.2 a fault gets a report, and the untidy endings that NCCL allows get none.
# shellcheck source=tests/nccl/common.sh
. "${top_srcdir:?}/tests/nccl/common.sh"
needs_kernels

shared=(--ranks 3) own=(--ranks 3 --gpus 3)
define_fault_tests shared_gpu "${shared[@]}"
define_fault_tests own_gpus "${own[@]}"

test_a_rank_lingers_on_a_shared_gpu() {
    a_rank_may_linger "${shared[@]}"
}

test_a_rank_lingers_on_its_own_gpu() {
    a_rank_may_linger "${own[@]}"
}

test_exits_on_a_shared_gpu_are_silent() {
    endings_are_silent "${shared[@]}"
    MOCK_MPS=1 endings_are_silent "${shared[@]}"
}

test_exits_on_own_gpus_are_silent() {
    endings_are_silent "${own[@]}"
}

test_exits_of_processes_with_two_ranks_are_silent() {
    endings_are_silent --ranks 4 --gpus 2 --per-process 2 --one-thread
}

# PyTorch makes a communicator in its first collective, which may be the one that the others never make.
test_gpurun_ends_a_wait_for_ranks_that_have_exited() {
    run 1 -np 3 --accelerate-nccl python3 -c '
import ctypes, os
class Id(ctypes.Structure):
    _fields_ = [("bytes", ctypes.c_char * 128)]
if os.environ["RANK"] == "0":
    nccl, id, comm = ctypes.CDLL("libnccl.so.2"), Id(), ctypes.c_void_p()
    nccl.ncclGetUniqueId(ctypes.byref(id))
    nccl.ncclCommInitRank(ctypes.byref(comm), 3, id, 0)'
    said '^gpucoll: .*rank 0 .* waits for ranks 1-2 to make a communicator, and a rank of the job has exited'
}

run_tests 6
