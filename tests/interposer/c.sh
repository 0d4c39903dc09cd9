#!/bin/bash
# An unchanged C program gets MPI's results and MPI's rules, and each call is served by whom the manual says.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

# Looking for leaks costs each rank a second, so the first job does it.
accelerated 2 "$program" large_gather collectives layouts communicators
counted 'MPI_Gatherv?' 2 12 2
export LSAN_OPTIONS=detect_leaks=0

# Of each collective's six calls, two are small, two middling and two large.
accelerated 3 "$program" collectives
counted 'MPI_(Allgather|Allreduce|Alltoall|Reduce_scatter_block)' 6 0 4
counted 'MPI_(Exscan|Reduce|Reduce_scatter|Scan)' 4 2 4
counted 'MPI_(Allgatherv|Alltoallv|Bcast|Gatherv?|Scatterv?)' 0 6 7
counted MPI_Barrier 1 0
counted all 41 50

accelerated 3 "$program" reductions spellings layouts short_counts
counted MPI_Allreduce 66 0
counted MPI_Allgather 7 2
counted MPI_Alltoall 4 2

accelerated 2 "$program" left_to_mpi
counted all 0 25
says 'communicator "MPI_COMM_WORLD"'
never_says "one of the program's"

accelerated 2 "$program" errors progress buffered_sends finalize
counted MPI_Allreduce 8 4
says 'the callback has run' 2

accelerated 3 "$program" communicators
counted MPI_Barrier 89 511
counted MPI_Reduce_scatter_block 1 1

accelerated 2 "$program" threads
counted MPI_Allreduce 300 0

accelerated 2 "$top_builddir/tests/interposer/direct"
counted all 10 0

GPUCOLL_ON_FAULT='return' accelerated 2 "$program" mismatch
says 'MPI_Allreduce: ranks disagree'

# Where gpucoll has nothing better, or cannot start, the program runs as it did.
accelerated 3 "$top_srcdir/tests/suite/pretend-hosts" a,a,b "$program" collectives
counted all 0 91
GPUCOLL_LOG=warn GPUCOLL_TIMEOUT=soon accelerated 2 "$program" collectives
says 'leaving the collectives to MPI: GPUCOLL_TIMEOUT' 1
never_says taken
