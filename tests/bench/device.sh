#!/bin/bash
# The benchmark's GPU paths, on the mock driver and NCCL: buffers, peers, modes, graphs and overlap.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

on_mock 2
bench 2 all_reduce -b 8 -e 8M -f 1024 -n 1 -w 0 -J "$json"
says '^#  Rank +1 .* device +1 \[[0-9a-fA-F:.]+\] Mock GPU$'
says '^#  nccl +2\.[0-9.]+ at /'
says '^#  nccl$'
json_agrees

for collective in all_reduce reduce_scatter all_gather broadcast barrier; do
    bench 2 "$collective" --compare -b 40K -e 40K -n 1 --modes fresh_input,back_to_back,kernel_between,enqueue -J "$json"
    says "^# kernel_between: $collective "
    says ' nccl/gpucoll .* fallback/gpucoll '
    json_agrees
done

for collective in reduce gather scatterv sendrecv; do
    bench 2 "$collective" --compare -b 40K -e 40K -n 1 -m 2 -r 1 --modes back_to_back --peers nccl,fallback
    says ' nccl/gpucoll .* fallback/gpucoll '
    never_says 'elements wrong'
done

bench 2 all_gather --host -e 1K
says 'host buffers'

on_mock 1
leak_checked bench 2 all_reduce --compare -b 40K -e 40K --budget 0.01 -G 2 -J "$json"
says '^# Leaving out nccl: NCCL refuses ranks that share'
says '^# Leaving out fallback: a graph'
json_agrees

for backends in ipc,shm shm mpi; do
    GPUCOLL_BACKENDS=$backends bench 2 reduce_scatter -e 40K -n 2 -G 2 -J "$json"
    json_agrees
done

GPUCOLL_BACKENDS=shm bench 2 all_reduce --overlap -b 40K -e 40K -n 1 -J "$json"
says '^# overlap: all_reduce float sum on staged\(shm\)'
json_agrees
