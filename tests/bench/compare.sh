#!/bin/bash
# --compare and --overlap on the host: the peers, and ratios that follow from the times.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

leak_checked bench 2 all_reduce --compare -e 64K -f 64 --budget 0.01 -J "$json"
says '^# fresh_input: all_reduce float sum on '
says '^# +size +gpucoll +iqr +alloc +iqr +mpi +iqr +limit +iqr +mpi/gpucoll +mpi/alloc +limit/gpucoll +limit/alloc +#wrong$'
says '^# mpi/gpucoll +: geometric mean [0-9.]+, minimum [0-9.]+'
column_is 1 16 1024 65536
json_agrees

for collective in reduce_scatter all_gather broadcast barrier; do
    bench 3 "$collective" --compare -b 4 -e 40K -f 100 -n 1 --modes fresh_input,back_to_back -J "$json"
    says "^# back_to_back: $collective "
    says ' mpi/gpucoll '
    json_agrees
done

# MPI's results are checked too, which shows that the two make the same call.
for collective in reduce gather scatter alltoall scan exscan allgatherv reduce_scatterv gatherv scatterv alltoallv sendrecv; do
    bench 3 "$collective" --compare --peers mpi -b 12 -e 120K -f 10000 -n 1 -r 1
    column_is 1 12 120000
    never_says 'elements wrong'
done

bench 2 all_reduce --compare -b 1K -e 1K -n 1 -m 5 --peers ungrouped,reproducible -J "$json"
says ' ungrouped/gpucoll +reproducible/gpucoll +#wrong$'
json_agrees

bench 2 all_reduce --compare -e 16 -n 1 -d half --peers mpi,nccl,limit
says '^# Leaving out mpi: MPI cannot reduce this type'
says '^# Leaving out nccl: it needs a GPU'
says '^# +size +gpucoll +iqr +limit +iqr +limit/gpucoll +#wrong$'

bench 2 all_reduce --overlap -b 64K -e 64K -n 1 -J "$json"
says '^# together/longer +: geometric mean'
json_agrees
