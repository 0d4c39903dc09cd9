#!/bin/bash
# The same on mock GPUs: which rank gets which, a missing one, and the flags that only device buffers have.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"
needs_kernels

# devices_are ORDINAL...: one for each rank.
devices_are() {
    [[ $(awk '$2 == "Rank" { print $11 }' <<<"$output" | xargs) == "$*" ]] || fail "the devices are not $*"
}

on_mock 4
perf 2 all_reduce -g 2 -e 1K -n 3 -I 1 -K 1 -C 1 -S 1 -y 1 -T 600 -J "$json"
devices_are 0 1 2 3
says ' nccl-library=22809$'
says '^#  Rank  0 .* \[0000:1a:00\] Mock GPU$'
python3 "$top_srcdir/tests/bench/check_perf_json.py" "$json" <<<"$output" || fail 'the JSON is not that of nccl-tests'

export GPUCOLL_MPI_LIBRARY=none

NCCL_TESTS_DEVICE=1 perf 0 all_reduce -t 3 -e 256 -d all -o all -n 1 -w 0
devices_are 1 2 3
says '^ +256 ' 72

MOCK_TRACE=1 perf 0 reduce_scatter -g 2 -e 1M -n 1 -R 1 -M 1 -o mulsum -G 1
says '^# GPU memory usage     : Initialization .* \| User-Allocated [.0-9]+ MB \| Collective .* \| Total  '
says '^mock: .* registers 1048576 bytes' 4
MOCK_TRACE=1 perf 0 alltoallv -g 2 -e 1K -n 1 -R 2
says '^mock: .* makes a window ' 4

NCCL_TESTS_SPLIT='% 2' perf 2 hypercube -g 2 -e 1K -n 1 -G 1 -z 3
says '^gpucoll-bench: -z 3 .* is ignored: ' 1
column_is 1,2 '1024 128'

# A mock GPU has 8 GiB, of which nccl-tests keeps 2 and gives a third of the rest to each buffer.
perf 0 all_reduce -b 8 -e 64G -f 1000000000 -n 1
says "^# Reducing maxBytes to $((2 << 30)) due to memory limitation$"
column_is 1 8

# A health check fails where a GPU is missing or NCCL is broken, and gpurun shares on purpose.
expected_status=1 perf 0 all_reduce -g 8 -e 1K
says 'Invalid number of GPUs: 8 requested but only 4 were found' 1
NCCL_TESTS_DEVICE=4 expected_status=1 bench 1 all_reduce -e 1K
says 'NCCL_TESTS_DEVICE .* a lower ordinal'
MOCK_NCCL_LOSES=collectives expected_status=1 perf 0 all_reduce -g 2 -e 1K
says 'only through host memory, where nccl-tests would fail' 1
GPUCOLL_BACKENDS=shm,mpi perf 0 all_reduce -g 2 -e 1K -n 1
says '^#  staged\(shm\)$'
on_mock 0
expected_status=1 perf 0 all_reduce -e 1K
says 'CUDA sees no GPU'

on_mock 1
(rank_environment+=(env -u LOCAL_RANK) && expected_status=1 perf 2 all_reduce -e 1K -n 1 &&
    says 'several ranks are on the same one' 1) || exit
perf 1 all_reduce -g 2 -e 1K -n 1 -R 1
devices_are 0 0
says '^gpucoll-bench: -R .* is ignored: ranks of one process share' 1
expected_status=2 bench 1 all_reduce -g 2 -e 1K -G 1
says '-G cannot capture ranks that share' 1
