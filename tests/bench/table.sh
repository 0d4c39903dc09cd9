#!/bin/bash
# The table has the columns, sizes, bus factors, last lines and JSON of nccl-tests, for every collective, type and op.
# shellcheck source=tests/bench/common.sh
. "${top_srcdir:?}/tests/bench/common.sh"

leak_checked bench 3 all_reduce -g 1 -t 1 -b 10 -e 1M -f 300 -n 2 -w 1 -J "$json"
says '^# +size +count +type +redop +root( +time +algbw +busbw +#wrong){2}$'
says '^# Out of bounds values : 0 OK$'
says '^#  Rank +2 .* device -1 \[host\]'
says '^#  mpi +[A-Za-z]'
column_is 1 8 3000 900000
column_is 2 2 750 225000
column_is 3-5 'float sum -1'
json_agrees

bench 3 reduce_scatter --minbytes 40 --maxbytes 200 --stepbytes 80 -d float64 -o avg -n 1 -a 1 -z 1 -J "$json"
column_is 1 0 96 192
column_is 2 0 4 8
column_is 3-5 'double avg -1'
json_agrees

bench 3 all_gather -b 0.5K -e 64KiB -f 128 -d half -n 1 -a 0 -J "$json"
column_is 1 480 65520
column_is 3-5 'half none -1'
json_agrees

bench 3 broadcast -e 20K -r all -n 1 -a 2 -z 2 -J "$json"
column_is 4,5 'none 0' 'none 1' 'none 2'
json_agrees

bench 3 alltoall -e 20K -n 1 -m 2 -J "$json"
column_is 1,2 '20448 1704'
json_agrees

bench 3 gatherv -e 20K -n 1 -r 2 -J "$json"
json_agrees

bench 3 sendrecv -e 20K -n 1 -J "$json"
json_agrees

bench 2 barrier -n 1 -c 0
column_is 1,9,13 '0 N/A N/A'

bench 1 all_reduce -b 0 -e 4 -f 2 -d int8
column_is 1 0 1 2 4

for collective in all_reduce reduce_scatter scan; do
    bench 3 "$collective" -e 100K -d all -o all -n 1 -w 0 -J "$json"
    column_is 4 sum prod max min avg
    column_is 3 int8 uint8 int16 uint16 int32 uint32 int64 uint64 half float double bfloat16
    json_agrees
done
