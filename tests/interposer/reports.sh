#!/bin/bash
# A report names the program's own call, with its count and type.
# shellcheck source=tests/interposer/common.sh
. "${top_srcdir:?}/tests/interposer/common.sh"

export LSAN_OPTIONS=detect_leaks=0
export GPUCOLL_LOG=warn
cd "$scratch"

names_no_call_of_ours() {
    never_says '\<allreduce| allgather| gatherv| barrier|uint(8|32)| layout|call [0-9]|route|the communicator'
}

# reports CASE REGEX...
reports() {
    local line
    fails "$gpurun" -np 2 --accelerate-mpi "$program" "$1"
    for line in "${@:2}"; do
        says "$line"
    done
    names_no_call_of_ours
}

reports other_op 'ranks disagree' 'rank 0 .* MPI_Allreduce count=3 MPI_DOUBLE MPI_SUM at ' \
    'rank 1 .* MPI_Allreduce count=3 MPI_DOUBLE MPI_MAX at '
reports other_count 'rank 0 .* MPI_Iallreduce count=17000 MPI_INT MPI_SUM at ' \
    'rank 1 .* MPI_Iallreduce count=16999 MPI_INT MPI_SUM at '
reports other_layout 'rank 0 .* MPI_Allgather sendcount=1 of a derived type recvcount=5 MPI_INT at ' \
    'rank 1 .* MPI_Allgather sendcount=3 MPI_INT recvcount=3 MPI_INT at '
reports negotiation_or_call 'rank 0 .* MPI_Bcast count=70001 MPI_UNSIGNED root=0 at ' \
    'rank 1 .* MPI_Allreduce count=1 MPI_UNSIGNED MPI_BOR at '
reports other_gather 'rank 0 .* MPI_Gatherv .* sum\(recvcounts\)=2097159 MPI_DOUBLE root=0 at ' \
    'rank 1 .* MPI_Gatherv sendcount=8 MPI_DOUBLE root=0 at '
reports early_end 'rank 0 .* in MPI_Barrier at ' 'rank 1 .* in MPI_Finalize at '

scan='in MPI_Scan count=70001 MPI_LONG MPI_SUM at '
GPUCOLL_TIMEOUT=0.5 reports late 'has waited' "rank 0 .* $scan" 'rank 1 .* last made MPI_Barrier at '

"$gpurun" -np 2 --accelerate-mpi "$program" late &
job=$!
for _ in {1..600}; do
    attempt "$gpurun" --status $job
    ! grep -q 'MPI_Scan' <<<"$output" || break
    sleep 0.1
done
touch cue
wait $job
says "^ +0 .* $scan"
names_no_call_of_ours
