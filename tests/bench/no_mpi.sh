#!/bin/bash
# With no MPI, the same command times and checks the same calls, and so does gpucoll-info --check.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

export GPUCOLL_MPI_LIBRARY=none

leak_checked bench 3 all_reduce -b 1K -e 64K -f 64 -J "$json"
says '^#  mpi +not found$'
says '^#  Rank ' 3
says '^# Out of bounds values : 0 OK$'
column_is 1 1024 65536
json_agrees

bench 2 all_reduce --compare --peers mpi,alloc,reproducible -b 1K -e 1K -n 1 -a 0 -J "$json"
says '^# Leaving out mpi: this job has no MPI'
says ' reproducible/gpucoll '
json_agrees

succeeds "$gpurun" -np 2 "$top_builddir/launcher/gpucoll-info" --check
says '^shm +host '

expected_status=2 bench 3 all_reduce --no-such-flag
says '^gpucoll-bench: ' 1

GPUCOLL_MPI_LIBRARY=/no/such/libmpi.so fails "$top_builddir/bench/gpucoll-bench" all_reduce
says '^gpucoll-bench: GPUCOLL_MPI_LIBRARY is not an MPI library'

# The ranks' own talk must not depend on the back ends that are timed.
on_mock 2
GPUCOLL_BACKENDS=nccl bench 2 all_reduce --compare -b 1K -e 1K -n 1
says '^# Collective test starting: all_reduce, 2 ranks, device buffers$'
says '^# Leaving out fallback: this job has no MPI'
says ' nccl/gpucoll '

succeeds "$gpurun" -np 2 "$top_builddir/launcher/gpucoll-info" --check
says '^nccl +device '
